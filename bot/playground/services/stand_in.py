"""What the stand-ins share: a server on a free loopback port."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from aiohttp import web


class StandIn(ABC):
    url: str

    @abstractmethod
    def application(self) -> web.Application: ...

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        runner = web.AppRunner(self.application(), access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()
