"""Plans for the two servers that a key alone turns on: Figma's and Jira's."""

from functools import partial
from pathlib import Path

from pydantic import SecretStr

from agent.mcp import figma, jira
from agent.mcp.server import ServerPlan
from agent.mcp.types import Program
from bot.integrations.installs import Installer, network_variables
from bot.integrations.settings import IntegrationSettings

FIGMA_SERVER = ("figma-developer-mcp", "0.13.2")
JIRA_SERVER = ("mcp-atlassian", "0.23.1")


def figma_plan(key: SecretStr, api_url: str | None, installer: Installer) -> ServerPlan:
    variables = network_variables(installer.environment) | {
        "FIGMA_API_KEY": key.get_secret_value(),
        "FIGMA_API_URL": api_url or "",
        "FRAMELINK_TELEMETRY": "off",
        "DO_NOT_TRACK": "1",
    }
    redirect = Path(figma.__file__).with_name("figma_api_url.mjs").as_uri()

    async def locate() -> Program:
        node = await installer.node()
        script = await installer.npm_package(*FIGMA_SERVER, node) / "dist" / "bin.js"
        options = ["--import", redirect] if api_url else []
        return Program([str(node), *options, str(script), "--stdio"], variables)

    allowed = (figma.READ, figma.DOWNLOAD)
    return ServerPlan("figma", locate, figma.figma_tool, allowed, [key.get_secret_value()])


def jira_plan(settings: IntegrationSettings, installer: Installer) -> ServerPlan:
    given = {
        "JIRA_API_TOKEN": settings.jira_api_token,
        "JIRA_PERSONAL_TOKEN": settings.jira_personal_token,
    }
    tokens = {name: token.get_secret_value() for name, token in given.items() if token}
    variables = {
        **network_variables(installer.environment),
        **tokens,
        "JIRA_URL": settings.jira_url or "",
        "JIRA_USERNAME": settings.jira_username or "",
        "JIRA_TIMEOUT": "30",
        "ENABLED_TOOLS": ",".join(jira.LABELS),
        "TOOLSETS": "all",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        # It would load any .env in a folder above its own, such as Bobbin's.
        "PYTHON_DOTENV_DISABLED": "1",
    }

    async def locate() -> Program:
        python = await installer.python_with(*JIRA_SERVER)
        return Program([str(python), "-I", str(python.with_name("mcp-atlassian"))], variables)

    make_tool = partial(jira.jira_tool, variables["JIRA_URL"])
    return ServerPlan("jira", locate, make_tool, list(jira.LABELS), list(tokens.values()))
