"""The embedding model. It is fetched and loaded on first use, away from the event loop."""

import asyncio
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import structlog

if TYPE_CHECKING:
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
RETRY_AFTER = 300

_FILES = (
    *("onnx/model.onnx", "config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
)

log = structlog.get_logger()


class ModelUnavailable(Exception):
    """The message names the cause."""


class Embedder:
    def __init__(self, home: Path) -> None:
        self._folder = home / "models" / MODEL
        self._model: Future[TextEmbedding] | None = None
        self._began = 0.0

    async def embed(self, texts: Sequence[str], patience: float | None) -> "list[NDArray[Any]]":
        """Unit vectors. `patience` bounds the wait for the model, which goes on loading."""
        loading = self._loading()
        if not loading.done():
            left = None if patience is None else self._began + patience - time.monotonic()
            try:
                await asyncio.wait_for(asyncio.wrap_future(loading), left)
            except TimeoutError as error:
                raise ModelUnavailable("it is still loading") from error
        model = loading.result()
        return await asyncio.to_thread(lambda: list(model.embed(texts)))

    def _loading(self) -> "Future[TextEmbedding]":
        failed = self._model and self._model.done() and self._model.exception()
        if not self._model or (failed and time.monotonic() - self._began > RETRY_AFTER):
            self._model, self._began = Future(), time.monotonic()
            self._model.set_running_or_notify_cancel()  # a waiter who gives up can't cancel it
            # A daemon, so that a stalled download does not hold up the process's exit.
            threading.Thread(target=self._load_into, args=[self._model], daemon=True).start()
        return self._model

    def _load_into(self, model: "Future[TextEmbedding]") -> None:
        try:
            model.set_result(_load(self._folder))
        except Exception as error:  # the hub, the disk and the runtime each have their own
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            log.warning("embedding_model_unavailable", model=MODEL, cause=cause)
            model.set_exception(ModelUnavailable(cause))


def _load(folder: Path) -> "TextEmbedding":
    # Both libraries report to their makers unless told otherwise before they are imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    _fetch(folder)
    with _registering:
        return _registered()(MODEL, cache_dir=str(folder), specific_model_path=str(folder))


def _fetch(folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    for name in _FILES:
        if not (folder / name).exists():
            hf_hub_download(MODEL, name, local_dir=folder)


_registering = threading.Lock()


@cache
def _registered() -> "type[TextEmbedding]":
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=DIMENSIONS
    )
    return TextEmbedding
