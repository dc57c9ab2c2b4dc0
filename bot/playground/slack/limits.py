"""Slack's guaranteed rates, as sliding windows with no allowance for bursts."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator

from bot.playground.slack.calls import ApiCall

PER_MINUTE = {
    "auth.test": 600,
    "apps.connections.open": 50,
    "chat.postMessage": 300,
    "chat.update": 50,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "conversations.replies": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.open": 50,
    "users.info": 100,
    "files.getUploadURLExternal": 100,
    "files.completeUploadExternal": 100,
    "files.info": 100,
}
PER_CHANNEL = {"chat.postMessage": (3, 3.0), "assistant.threads.setStatus": (60, 60.0)}


class RateLimits:
    def __init__(self, scale: float) -> None:
        self.scale = scale
        self._expiries: defaultdict[str, deque[float]] = defaultdict(deque)

    def admit(self, call: ApiCall) -> int:
        """Count the call and return 0, or return the seconds for `Retry-After`."""
        now = time.monotonic()
        windows = list(self._windows(call))
        wait = max((self._wait(key, calls, now) for key, calls, _ in windows), default=0)
        if not wait:
            for key, _, seconds in windows:
                self._expiries[key].append(now + seconds)
        return wait

    def _windows(self, call: ApiCall) -> Iterator[tuple[str, int, float]]:
        if call.method in PER_MINUTE:
            yield call.method, PER_MINUTE[call.method], 60.0
        if call.method in PER_CHANNEL:
            channel = call.arguments.get("channel") or call.arguments.get("channel_id")
            yield f"{call.method} {channel}", *PER_CHANNEL[call.method]

    def _wait(self, key: str, calls: int, now: float) -> int:
        expiries = self._expiries[key]
        while expiries and expiries[0] <= now:
            expiries.popleft()
        full = len(expiries) >= max(1, calls * self.scale)
        return math.ceil(expiries[0] - now) if full else 0
