"""What goes wrong: kills, pauses, deploys, database restarts and Slack's errors."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from bot.turns.leases import LEASE
from tests.waiting import eventually

REPLICAS = 3


class Mayhem:
    def __init__(self, team, postgres, chance, without):
        self._team = team
        self._postgres = postgres
        self._chance = chance
        self._module = "tests.chaos.sabotage" if without == "ownership" else "bot"
        self._replicas = []
        self._calm = asyncio.Event()
        self.done = Counter()

    async def start_replicas(self):
        self._replicas = [await self._spawn() for _ in range(REPLICAS)]

    @asynccontextmanager
    async def raging(self):
        self._upset_slack()
        raging = asyncio.create_task(self._rage())
        yield
        self._calm.set()
        await raging
        self._team.slack.faults.clear()

    def _upset_slack(self):
        faults = self._team.slack.faults
        for method in ("chat.postMessage", "chat.update", "conversations.replies", "users.info"):
            faults.http(method, 503, rate=0.01)
            faults.error(method, "internal_error", rate=0.01, after_effect=True)
            faults.drop(method, rate=0.01, after_effect=True)
        for method in ("chat.postMessage", "chat.update"):
            faults.throttle(method, rate=0.003)

    async def _rage(self):
        kinds = [self._kill, self._kill, self._pause, self._pause, self._deploy, self._restart]
        while True:
            for trouble in self._chance.sample(kinds, len(kinds)):
                await asyncio.sleep(self._chance.uniform(1, 4))
                if self._calm.is_set():
                    return
                await trouble(self._chance.randrange(REPLICAS))

    async def _kill(self, which):
        self.done["kills"] += 1
        await self._replicas[which].kill()
        self._replicas[which] = await self._spawn()

    async def _pause(self, which):
        self.done["pauses"] += 1
        self._replicas[which].pause()
        await asyncio.sleep(LEASE.total_seconds() + self._chance.uniform(0, 6))
        self._replicas[which].resume()

    async def _deploy(self, which):
        self.done["deploys"] += 1
        assert await self._replicas[which].terminate() == 0, self._replicas[which].log
        self._replicas[which] = await self._spawn()

    async def _restart(self, _):
        self.done["database restarts"] += 1
        await self._postgres.stop(self._chance.choice(["fast", "immediate"]))
        await asyncio.sleep(self._chance.uniform(0, 4))
        await self._postgres.start()
        for replica in self._replicas:
            await eventually(replica.is_ready, timeout=60)

    async def _spawn(self):
        return await self._team.spawn(module=self._module, PYTHONPATH=Path(__file__).parents[2])
