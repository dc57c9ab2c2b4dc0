"""Wire protocols. Each module here is a dialect of its own name, and defines `DIALECT`."""

import pkgutil
from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from gateway_client._wire import Json, Reply, Request

if TYPE_CHECKING:
    from gateway_client._options import GatewayOptions


class Dialect(ABC):
    """One exchange in one protocol: writes the request, and reads events into `reply`."""

    auth_header: ClassVar[str] = "Authorization"
    names_model: ClassVar[bool] = True
    takes_tools: ClassVar[bool] = False
    takes_images: ClassVar[bool] = False

    def __init__(self, request: Request, options: "GatewayOptions") -> None:
        self.request = request
        self.options = options
        self.reply = Reply()

    def url(self) -> str:
        return self.options.api_url

    @abstractmethod
    def body(self) -> Json:
        """The request's JSON body."""

    @abstractmethod
    def read(self, event: Json) -> bool:
        """Take in one event, or a plain JSON reply, and say whether it was of this dialect."""

    def is_whole_without_done(self) -> bool:
        """Whether the reply is known to be complete although `[DONE]` never came."""
        return False


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def load(name: str) -> type[Dialect]:
    dialect: type[Dialect] = import_module(f"{__name__}.{name}").DIALECT
    return dialect
