"""A bot under test as real processes, with a simulator, a gateway and a database of its own."""

import asyncio
import gc
import itertools
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from bot.embedded_postgres import embedded_postgres, postgres_server
from tests.bench.measures import cpu_seconds, memory_mb, own_lag, percentile, sampling
from tests.bench.questions import TOKENS, Model
from tests.programs import home_with_programs
from tests.team import Replica, open_team
from tests.waiting import eventually

REPOSITORY = Path(__file__).parents[2]
BOTS = {"bobbin": ("-m", "bot", "serve"), "baseline": ("-m", "tests.bench.baseline")}
SLACK_LATENCY = 0.05
LIFTED = 10_000
"""Times Slack's limits, for the simulator and for Bobbin's budget alike."""

_SLACKS_RETRIES = (1, 60, 300)
_OUR_SETTINGS = ("SLACK_", "LLM_", "BOBBIN_", "MCP_", "WORKSPACE_", "JIRA_", "FIGMA_", "TAVILY_")
_LIBRARY_SETTINGS = ("LANGSMITH_", "LANGCHAIN_", "OPENAI_")


@dataclass
class Bench:
    """One run: its options, the Postgres that both bots use, and a folder for logs."""

    folder: Path
    postgres_home: Path
    postmaster: int
    quick: bool
    profile: bool
    workload: str = ""
    _stages: itertools.count = field(default_factory=itertools.count)

    def scaled(self, size):
        return max(2, size // 10) if self.quick else size

    @property
    def tokens(self):
        return self.scaled(TOKENS)

    @asynccontextmanager
    async def empty_stage(self, bot="bobbin", *, limits=False):
        name = f"{self.workload}_{bot}_{next(self._stages)}"
        (self.folder / name).mkdir()
        slack = dict(latency=SLACK_LATENCY, retry_delays=_SLACKS_RETRIES)
        slack["rate_scale"] = 1 if limits else LIFTED
        async with self._database(name) as url, open_team(url, self.folder / name, **slack) as team:
            try:
                yield Stage(self, bot, team)
            finally:
                if self.profile:
                    await asyncio.gather(*map(_let_finish, team.replicas))
        gc.collect()

    @asynccontextmanager
    async def stage(self, bot="bobbin", *, limits=False, replicas=1, **settings):
        """The bot, started and warm. Under limits the warm-up is short, since it spends them."""
        async with self.empty_stage(bot, limits=limits) as stage:
            for _ in range(replicas):
                await stage.start(**settings)
            await stage.warm_up(2 * replicas if limits else self.scaled(10))
            yield stage

    @asynccontextmanager
    async def _database(self, name):
        """Dropped afterwards, so that vacuuming it is not charged to the next bot."""
        async with embedded_postgres(self.postgres_home, name) as url:
            try:
                yield url
            finally:
                other = psycopg.AsyncConnection.connect(url, dbname="postgres", autocommit=True)
                async with await other as connection:
                    await connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def open_bench(folder, *, quick, profile):
    """Postgres is Bobbin's embedded one, with its usual durable settings."""
    with tempfile.TemporaryDirectory() as scratch:
        home = home_with_programs(Path(scratch, "home"))
        async with embedded_postgres(home):
            pid_file = (await postgres_server(home)).data / "postmaster.pid"
            yield Bench(folder, home, int(pid_file.read_text().split()[0]), quick, profile)


async def _let_finish(replica):
    """cProfile writes its file only if the process ends by itself."""
    with suppress(ProcessLookupError, TimeoutError):
        await asyncio.wait_for(replica.terminate(), 40)


class Stage:
    def __init__(self, bench, bot, team):
        self.bench = bench
        self.bot = bot
        self.team = team
        self.slack = team.slack
        self.model = team.gateway.respond = Model()

    @property
    def pids(self):
        return [each.process.pid for each in self.team.replicas if each.process.returncode is None]

    def environment(self, **settings):
        """Nothing of the caller's own Bobbin or tracing gets through."""
        private = _OUR_SETTINGS + _LIBRARY_SETTINGS
        inherited = {name: v for name, v in os.environ.items() if not name.startswith(private)}
        return inherited | {"PYTHONPATH": str(REPOSITORY)} | self.team.environment(**settings)

    async def run(self, arguments, environment, **streams):
        return await asyncio.create_subprocess_exec(
            sys.executable, *arguments, env=environment, cwd=self.team.folder, **streams
        )

    async def start(self, **settings):
        """One more replica, connected to Slack and ready."""
        environment, arguments = self.environment(**settings), BOTS[self.bot]
        log_file = self.team.folder / f"{len(self.team.replicas)}.log"
        if self.bench.profile and self.bot == "bobbin":
            arguments = ("-m", "cProfile", "-o", log_file.with_suffix(".prof"), *arguments)
        with log_file.open("w") as log:
            process = await self.run(arguments, environment, stdout=log, stderr=log)
        replica = Replica(process, f"http://127.0.0.1:{environment['PORT']}", log_file)
        self.team.replicas.append(replica)
        await eventually(lambda: self._is_listening(replica), timeout=120)
        if self.bot == "bobbin":
            await eventually(replica.is_ready, timeout=60)
        return replica

    def _is_listening(self, replica):
        assert replica.process.returncode is None, replica.log
        return self.slack.connections >= len(self.pids)

    async def warm_up(self, turns):
        asker = self.newcomer()
        questions = [self.model.new_question(tokens=20, pace=None) for _ in range(turns)]
        for question in questions:
            await self.ask(question, *asker)
        await self.answered(questions)
        await self.at_rest()

    def newcomer(self):
        """A person whom the bot has not met, and a channel of their own."""
        number = len(self.slack.users)
        return self.slack.add_user(f"Person {number}"), self.slack.add_channel(f"room-{number}")

    async def ask(self, question, *asker, **how):
        who, channel = asker or self.newcomer()
        question.message = await self.team.ask(question.text, who, channel, wait=False, **how)
        return question

    async def ask_evenly(self, questions, seconds):
        """By a timetable, however far behind the bot falls."""
        began = time.monotonic()
        for place, question in enumerate(questions):
            await asyncio.sleep(began + seconds * place / len(questions) - time.monotonic())
            await self.ask(question)

    async def wait_for(self, questions, patience):
        """Until all are complete, or patience runs out. Polls one at a time, to stay cheap."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                for question in questions:
                    await eventually(question.is_complete, timeout=patience + 1)

    async def answered(self, questions, patience=90):
        """For workloads whose figures mean nothing unless every answer is right."""
        await self.wait_for(questions, patience)
        for question in questions:
            assert question.is_right, f"Lost or wrong: {question.replies}. See {self.team.folder}."

    async def converse(self, turns, tokens):
        """One thread, in which each question follows the last answer."""
        asker, questions = self.newcomer(), []
        for _ in range(turns):
            question = self.model.new_question(tokens=tokens, pace=None)
            await self.ask(question, *asker, thread=questions[0].message if questions else None)
            await self.answered([question])
            questions.append(question)
        return questions

    async def at_rest(self):
        """Until the bot has all but stopped using the CPU, so that its tidying up is counted."""
        for _ in range(50):
            before = cpu_seconds(self.pids)
            await asyncio.sleep(0.3)
            if cpu_seconds(self.pids) - before < 0.025 * len(self.pids):
                return

    @asynccontextmanager
    async def metered(self):
        """A dict that, after the block, holds what the bot and the harness used during it."""
        used = {}

        async def memory():
            return memory_mb(self.pids)

        before = self._cpu()
        async with sampling(own_lag, 0) as lags, sampling(memory, 0.25) as sizes:
            yield used
            await self.at_rest()
        used |= {name: seconds - before[name] for name, seconds in self._cpu().items()}
        used["cpu_s"] = used["bot_cpu_s"] + used["postgres_cpu_s"]
        used["peak_memory_mb"] = max(sizes)
        used["harness_lag_p99_s"], used["harness_lag_max_s"] = percentile(lags, 99), max(lags)

    def _cpu(self):
        return {
            "bot_cpu_s": cpu_seconds(self.pids),
            "postgres_cpu_s": cpu_seconds([self.bench.postmaster]),
            "harness_cpu_s": time.process_time(),
        }

    def forget(self):
        """Drop the records so far, which in a long run would slow the harness."""
        self.model.questions.clear()
        self.team.gateway.requests.clear()
        self.slack.calls.clear()
        self.slack.deliveries.clear()
