"""Runs every check, whatever becomes of the ones before."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from bot.operating.checks.findings import Check, Environment, Finding
from bot.operating.checks.gateway import check_gateway
from bot.operating.checks.postgres import check_postgres
from bot.operating.checks.slack import check_bot_token, check_listening
from bot.operating.checks.tools import check_servers, check_tool_files
from bot.settings import SettingsError, load_settings, survey_environment

_CHECKS: dict[str, Check] = {
    "Slack": check_bot_token,
    "Slack events": check_listening,
    "Gateway": check_gateway,
    "Postgres": check_postgres,
    "MCP servers": check_servers,
    "Tool files": check_tool_files,
}


async def examine() -> AsyncIterator[Finding]:
    for finding in (_settings(), *_privacy(Path(".env"))):
        yield finding
    environment, _ = survey_environment()
    for subject, check in _CHECKS.items():
        async for finding in _survived(subject, check, environment):
            yield finding


def _settings() -> Finding:
    try:
        load_settings("slack", "listening", "gateway")
    except SettingsError as error:
        fix = "Correct each of these. `bobbin setup` asks for Slack's tokens and the gateway."
        return Finding("failed", "Settings", "\n".join(error.problems), fix)
    return Finding("ok", "Settings", "Nothing is missing or misspelt.")


def _privacy(path: Path) -> Iterator[Finding]:
    if path.is_file() and path.stat().st_mode & 0o004:
        cause = "Every user of this machine can read it."
        yield Finding("warning", str(path), cause, f"chmod 600 {path}")


async def _survived(subject: str, check: Check, environment: Environment) -> AsyncIterator[Finding]:
    try:
        async for finding in check(environment):
            yield finding
    except SettingsError:
        yield Finding("skipped", subject, "Its settings have to be put right first.")
    except Exception as error:
        # The error's text could quote a secret.
        cause = f"The check broke off with {type(error).__name__}."
        yield Finding("failed", subject, cause, "Check its settings, and any proxy in between.")
