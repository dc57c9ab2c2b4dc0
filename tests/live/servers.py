"""Runs those servers on loopback, with everything that would call home turned off."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from tests.live.environments import LITELLM, TRANSFORMERS, installed

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LITELLM_KEY = "sk-live-test-3f9a1c7e5b2d4086a1c7e5b2"
START_TIMEOUT = 900

LITELLM_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it reads the nearest .env.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
}
TRANSFORMERS_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "OMP_NUM_THREADS": "1",
}


def transformers_serve(folder):
    program = installed("transformers", TRANSFORMERS) / "transformers"
    command = [program, "serve", SMOL, "--device", "cpu", "--dtype", "float32"]
    return _serving(command, os.environ | TRANSFORMERS_ENVIRONMENT, "/health", folder)


def litellm_proxy(folder, models):
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": rest} for name, rest in models.items()
        ],
        "general_settings": {"master_key": LITELLM_KEY},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [installed("litellm", LITELLM) / "litellm", "--config", "config.yaml"]
    # It gets none of the developer's environment, where it would find providers' keys.
    environment = {"PATH": os.defpath, "HOME": str(folder), **LITELLM_ENVIRONMENT}
    return _serving(command, environment, "/health/liveliness", folder)


@contextmanager
def _serving(command, environment, health_path, folder):
    port, log_path = _free_port(), folder / "server.log"
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with log_path.open("wb") as log:
        server = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
    try:
        _wait_until_up(server, f"http://127.0.0.1:{port}{health_path}", log_path)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _wait_until_up(server, url, log_path):
    deadline = time.monotonic() + START_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            httpx.get(url, trust_env=False).raise_for_status()
            return
        time.sleep(0.5)
    raise RuntimeError(f"{server.args[0]} did not start:\n{log_path.read_text()[-3000:]}")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
