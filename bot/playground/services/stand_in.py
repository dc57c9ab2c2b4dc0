"""What the stand-ins share: a server on a free loopback port."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from aiohttp import web

from bot.playground.loopback import serve


class StandIn(ABC):
    url: str

    @abstractmethod
    def application(self) -> web.Application: ...

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        async with serve(self.application()) as self.url:
            yield self
