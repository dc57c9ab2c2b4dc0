"""A LangChain chat model for whichever LLM gateway a company has."""

from importlib import import_module
from typing import TYPE_CHECKING

from gateway_client._options import GatewayOptions

if TYPE_CHECKING:
    from gateway_client._chunks import is_restart
    from gateway_client._errors import explain
    from gateway_client._model import GatewayChatModel

__all__ = ["GatewayChatModel", "GatewayOptions", "explain", "is_restart"]

# These load LangChain, which a program that only checks its settings should not wait for.
_LAZY = {"GatewayChatModel": "_model", "explain": "_errors", "is_restart": "_chunks"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
