"""`bobbin playground`: the unchanged bot, against the simulator, behind a local page."""

import asyncio
import socket
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

from agent.database import Database
from agent.knowledge.base import KnowledgeBase
from bot.config import Access
from bot.errors import BobbinError
from bot.file_lock import try_lock
from bot.logs import configure_logs
from bot.playground.gateway import ScriptedGateway
from bot.playground.page import serve_page
from bot.playground.services import demo_services
from bot.playground.slack import SlackSimulator
from bot.runtime import open_bot, until_told_to_stop
from bot.settings import GATEWAY_PREFIX, Settings, has_gateway, load_settings, read_environment
from bot.storage import open_storage

_USUAL_PORT = 8765
# Without this wait, a first visitor would find Figma and Jira missing, and every answer held up.
_INSTALL_SECONDS = 60
# The page's people must reach none of the team's real data, nor meet its access lists.
_REAL = (
    "SLACK_",
    "DATABASE_URL",
    "BOBBIN_API_KEY",
    "FIGMA_",
    "JIRA_",
    "MCP_CONFIG",
    "WORKSPACE_DIR",
)


async def play(port: int | None, browser: bool) -> None:
    given = {
        name: value for name, value in read_environment().items() if not name.startswith(_REAL)
    }
    scripted = not has_gateway(given)
    configure_logs(quiet=True)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack = await enter(SlackSimulator())
        services = {name.upper(): value for name, value in (await enter(demo_services())).items()}
        environment = given | _slack_settings(slack) | services
        if scripted:
            environment = _scripted(environment, await enter(ScriptedGateway(tokens_per_second=25)))
        settings = load_settings("gateway", environment=environment)
        settings.config.access = Access()
        database = await enter(open_storage(settings, "playground"))
        stack.enter_context(_alone(settings.bobbin_home))
        url = await _open_page(stack, slack, port, scripted)
        await _start_afresh(database)
        await _load_manual(settings, database)
        core = await enter(open_bot(settings, database, listen=True))
        await slack.connected()
        await core.integrations.ready(_INSTALL_SECONDS)
        print(f"The playground is at {url} (Ctrl-C stops it)", flush=True)
        if browser:
            await asyncio.to_thread(webbrowser.open, url)
        await until_told_to_stop()


def _slack_settings(slack: SlackSimulator) -> dict[str, str]:
    return {
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "BOBBIN_HOST": "127.0.0.1",
        "PORT": "0",
    }


def _scripted(environment: Mapping[str, str], gateway: ScriptedGateway) -> dict[str, str]:
    rest = {name: value for name, value in environment.items() if GATEWAY_PREFIX not in name}
    return rest | {
        "LLM_GATEWAY_API_URL": gateway.url,
        "LLM_GATEWAY_API_KEY": gateway.api_key,
        "LLM_GATEWAY_MODEL": gateway.model,
    }


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    """Two playgrounds would share one database, and take each other's questions."""
    with (home / "playground.lock").open("a") as lock:
        if not try_lock(lock):
            raise BobbinError(
                "A playground is already running. Stop it, or give this one another BOBBIN_HOME."
            )
        yield


async def _start_afresh(database: Database) -> None:
    """The simulated workspace is new each time, so nothing from the last one should show."""
    await database.execute(
        "TRUNCATE conversations, turns, checkpoints, checkpoint_blobs, checkpoint_writes, store,"
        " slack_listening, slack_calls, slack_reservations CASCADE"
    )


async def _load_manual(settings: Settings, database: Database) -> None:
    package = Path(__file__).parent.parent
    # A wheel carries the manual inside the package; a clone has it beside.
    manual = package / "manual" if (package / "manual").is_dir() else package.parent / "docs"
    knowledge = KnowledgeBase(database, settings.bobbin_home)
    await knowledge.add([manual], "manual", keywords_only=True)


async def _open_page(
    stack: AsyncExitStack, slack: SlackSimulator, port: int | None, scripted: bool
) -> str:
    port = _free_port() if port is None else port
    try:
        return await stack.enter_async_context(serve_page(slack, port, scripted=scripted))
    except OSError:
        raise BobbinError(f"Can't listen on port {port}. Choose another with --port.") from None


def _free_port() -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", _USUAL_PORT)):
        return _USUAL_PORT
    return 0
