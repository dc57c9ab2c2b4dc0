"""Whether each MCP server starts, and each of the team's tool files loads."""

from collections.abc import AsyncIterator

from agent.mcp.server import START_TIMEOUT
from agent.toolbox import ToolFileError, load_tools
from bot.errors import BobbinError
from bot.integrations import IntegrationSettings, McpConfigError, open_integrations
from bot.integrations.installs import INSTALL_TIMEOUT
from bot.operating.checks.findings import Environment, Finding, only
from bot.settings import SettingsError, read_config, read_group


async def check_servers(environment: Environment) -> AsyncIterator[Finding]:
    settings = read_group(IntegrationSettings, environment)
    home = only(environment, "BOBBIN_HOME").bobbin_home
    try:
        async with open_integrations(settings, home, environment) as integrations:
            await integrations.ready(INSTALL_TIMEOUT + START_TIMEOUT)
            statuses = integrations.status()
    except McpConfigError as error:
        yield Finding("failed", "MCP_CONFIG", str(error))
        return
    for each in statuses:
        # A server's problem comes with its own fix.
        detail = each.problem or f"Started, with {_tools(each.tools)}."
        yield Finding("failed" if each.problem else "ok", f"Tools: {each.name}", detail)
    if not statuses:
        yield Finding("skipped", "MCP servers", "None is set up.")


async def check_tool_files(environment: Environment) -> AsyncIterator[Finding]:
    try:
        files = read_config(environment).tools.files
    except BobbinError as error:
        raise SettingsError(str(error).splitlines()) from None
    for path in files:
        subject = f"Tools: {path.name}"
        try:
            yield Finding("ok", subject, f"Loaded, with {_tools(len(load_tools(path)))}.")
        except ToolFileError as error:
            fix = "Correct the file, or take it out of tools.files."
            yield Finding("failed", subject, str(error), fix)


def _tools(count: int) -> str:
    return f"{count} tool" if count == 1 else f"{count} tools"
