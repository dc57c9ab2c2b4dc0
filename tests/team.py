"""A team with a Slack workspace, a gateway and a database, and the Bobbins that serve it."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg

from bot.playground.gateway import ScriptedGateway
from bot.playground.slack import SlackSimulator
from bot.runtime import open_bot
from bot.settings import load_settings
from bot.slack.manifest import SCOPES
from bot.storage import open_storage
from tests.waiting import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Replica:
    """Bobbin as a real process."""

    process: asyncio.subprocess.Process
    url: str
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    async def is_ready(self):
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient(verify=False) as client:
                return (await client.get(f"{self.url}/readyz")).status_code == 200
        assert self.process.returncode is None, self.log
        return False

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def terminate(self):
        self.process.terminate()
        return await self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


class Team:
    def __init__(self, slack, gateway, database_url, folder):
        self.slack = slack
        self.gateway = gateway
        self.database_url = database_url
        self.folder = folder
        self.alice = slack.add_user("Alice", tz="Europe/Paris")
        self.bob = slack.add_user("Bob")
        self.general = slack.add_channel("general")
        self.url = None
        self.replicas = []
        self._running = AsyncExitStack()

    def environment(self, config="", **settings):
        """Bobbin's settings for this team. `config` is the text of its bobbin.toml."""
        (self.folder / "bobbin.toml").write_text(config)
        values = {
            "SLACK_API_URL": self.slack.api_url,
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "SLACK_RATE_SCALE": self.slack.limits.scale,
            "LLM_GATEWAY_API_URL": self.gateway.url,
            "LLM_GATEWAY_API_KEY": self.gateway.api_key,
            "LLM_GATEWAY_MODEL": self.gateway.model,
            "DATABASE_URL": self.database_url,
            "BOBBIN_HOME": self.folder / "home",
            "BOBBIN_CONFIG": self.folder / "bobbin.toml",
            "BOBBIN_HOST": "127.0.0.1",
            "PORT": free_port(),
        }
        return {
            name: str(value) for name, value in (values | settings).items() if value is not None
        }

    async def start(self, config="", **settings):
        """Run Bobbin in this process, which is quicker than `spawn`."""
        loaded = load_settings("gateway", environment=self.environment(config, **settings))
        database = await self._running.enter_async_context(open_storage(loaded))
        core = await self._running.enter_async_context(open_bot(loaded, database, listen=True))
        self.url = f"http://127.0.0.1:{loaded.port}"
        if loaded.slack_app_token:
            await self.slack.connected()
        else:
            self.slack.deliver_to(f"{self.url}/slack/events")
        await core.integrations.ready(90)

    async def stop(self):
        """Stop what `start` began."""
        await self._running.aclose()
        await eventually(lambda: self.replicas or not self.slack.connections)

    async def spawn(self, command="serve", config="", wait=True, module="bot", **settings):
        environment = self.environment(config, **settings)
        log_file = self.folder / f"{command}-{len(self.replicas)}.log"
        with log_file.open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", module, command),
                env=os.environ | environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        replica = Replica(process, f"http://127.0.0.1:{environment['PORT']}", log_file)
        self.replicas.append(replica)
        if wait:
            await eventually(replica.is_ready, timeout=60)
        return replica

    async def ask(self, text, who=None, channel=None, **how):
        """Mention Bobbin: by default Alice, in #general."""
        who, channel = who or self.alice, channel or self.general
        return await who.say(channel, f"{self.slack.mention} {text}", **how)

    def parts(self, question, name):
        """The messages of the reply to this question: its "answer", "activity", "approval"…"""
        return [
            message
            for message in dict.fromkeys([*self.slack.replies_to(question), *question.replies])
            if message.tags.get("turn", "").endswith(question.ts)
            and message.tags["part"].startswith(f"{name}:")
        ]

    async def shown(self, question, words, name="answer", timeout=20):
        """Wait for a message of the reply that shows these words, a button's label included."""

        def message_with_the_words():
            return next((m for m in self.parts(question, name) if words in m.visible_text), None)

        return await eventually(message_with_the_words, timeout)

    async def answer_to(self, question, timeout=20):
        """Wait for the complete answer, and give its last message."""
        return await self.shown(question, "Not helpful", timeout=timeout)

    async def told(self, who):
        """Wait for a private notice, and give its text."""
        return (await eventually(lambda: self.slack.ephemerals(who)))[-1].visible_text

    async def idle(self, timeout=20):
        """Wait until every event has been taken and all the work it caused is done."""
        await self.slack.settled()

        async def nothing_outstanding():
            return not await self.query("SELECT FROM conversations WHERE wanted > served")

        await eventually(nothing_outstanding, timeout)

    async def query(self, sql, parameters=None):
        async with await psycopg.AsyncConnection.connect(self.database_url) as connection:
            cursor = await connection.execute(sql, parameters)
            return await cursor.fetchall() if cursor.rownumber is not None else []

    async def close(self):
        for replica in self.replicas:
            await replica.kill()
        await self._running.aclose()


@asynccontextmanager
async def open_team(database_url, folder, **simulator):
    """Slack grants just the manifest's scopes. Its limits are lifted unless `rate_scale=1`."""
    options = {"rate_scale": 100, "scopes": SCOPES, "retry_delays": (0.2, 1, 3)} | simulator
    async with SlackSimulator(**options) as slack, ScriptedGateway() as gateway:
        team = Team(slack, gateway, database_url, folder)
        try:
            yield team
        finally:
            await team.close()
