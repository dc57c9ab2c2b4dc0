"""Make Web API calls go wrong on purpose."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypedDict, Unpack

from bot.playground.slack.calls import ApiCall, Json


class Trigger(TypedDict, total=False):
    times: int | None
    """How many calls it meets; None is no end. The default is one, or no end with a `rate`."""
    when: Callable[[Json], object]
    """Only calls whose arguments pass this test."""
    rate: float
    """The share of matching calls that it meets, drawn from the simulator's seed."""
    after_effect: bool
    """The call takes effect first, so that only its reply goes wrong."""


@dataclass(eq=False)
class Fault:
    method: str
    kind: Literal["error", "http", "drop", "hold"]
    trigger: Trigger
    error: str = ""
    status: int = 200
    retry_after: int = 1
    calls: list[ApiCall] = field(default_factory=list)
    """The calls that it has met."""
    released: asyncio.Event = field(default_factory=asyncio.Event, repr=False)
    _met: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    async def reached(self) -> ApiCall:
        """Wait for the first call to meet this fault."""
        await self._met.wait()
        return self.calls[0]

    def release(self) -> None:
        """End the fault, and let the calls that it holds go on."""
        self.released.set()

    def meet(self, call: ApiCall) -> None:
        self.calls.append(call)
        self._met.set()

    def applies_to(self, call: ApiCall, chance: random.Random) -> bool:
        times = self.trigger.get("times", None if "rate" in self.trigger else 1)
        return (
            self.method in (call.method, "*")
            and not self.released.is_set()
            and (times is None or len(self.calls) < times)
            and bool(self.trigger.get("when", lambda _: True)(call.arguments))
            and chance.random() < self.trigger.get("rate", 1)
        )


class Faults:
    """Each takes a method's name, `download`, `upload`, `response_url`, or `*` for all."""

    def __init__(self, seed: int) -> None:
        self._chance = random.Random(seed)
        self._faults: list[Fault] = []

    def error(self, method: str, error: str, **trigger: Unpack[Trigger]) -> Fault:
        return self._add(Fault(method, "error", trigger, error=error))

    def http(self, method: str, status: int = 503, **trigger: Unpack[Trigger]) -> Fault:
        return self._add(Fault(method, "http", trigger, status=status))

    def throttle(self, method: str, retry_after: int = 1, **trigger: Unpack[Trigger]) -> Fault:
        return self._add(Fault(method, "http", trigger, status=429, retry_after=retry_after))

    def drop(self, method: str, **trigger: Unpack[Trigger]) -> Fault:
        return self._add(Fault(method, "drop", trigger))

    def hold(self, method: str, **trigger: Unpack[Trigger]) -> Fault:
        return self._add(Fault(method, "hold", trigger))

    def clear(self) -> None:
        while self._faults:
            self._faults.pop().release()

    def draw(self, call: ApiCall) -> Fault | None:
        fault = next((f for f in self._faults if f.applies_to(call, self._chance)), None)
        if fault:
            call.injected = True
            fault.meet(call)
        return fault

    def _add(self, fault: Fault) -> Fault:
        self._faults.append(fault)
        return fault
