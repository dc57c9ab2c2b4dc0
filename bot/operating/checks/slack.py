"""Whether Slack accepts the tokens, and has granted every scope."""

from collections.abc import AsyncIterator

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.operating.checks.findings import Environment, Finding, only
from bot.slack.manifest import SCOPES

_FIXES = {
    "SLACK_BOT_TOKEN": "Copy the Bot User OAuth Token from the app's OAuth & Permissions page. "
    "If there is none, install the app there first.",
    "SLACK_APP_TOKEN": "On the app's Basic Information page, generate an app-level token with "
    "the scope connections:write.",
}
_CHECK_NETWORK = "Check the network, HTTPS_PROXY and SLACK_API_URL, then try again."


async def check_bot_token(environment: Environment) -> AsyncIterator[Finding]:
    answer = await _call("Slack", "auth.test", "SLACK_BOT_TOKEN", environment)
    if isinstance(answer, Finding):
        yield answer
    else:
        yield Finding("ok", "Slack", f"Signed in to {answer['team']} as @{answer['user']}.")
        yield _scopes(answer)


async def check_listening(environment: Environment) -> AsyncIterator[Finding]:
    if "SLACK_APP_TOKEN" not in environment and "SLACK_SIGNING_SECRET" in environment:
        why = "Only a request from Slack can prove the signing secret."
        yield Finding("skipped", "Slack events", why)
        return
    # This only asks for an address. Connecting to it would take events from a running Bobbin.
    answer = await _call("Socket Mode", "apps.connections.open", "SLACK_APP_TOKEN", environment)
    accepted = Finding("ok", "Socket Mode", "Slack accepts the app-level token.")
    yield answer if isinstance(answer, Finding) else accepted


async def _call(
    subject: str, method: str, token_name: str, environment: Environment
) -> AsyncSlackResponse | Finding:
    url = only(environment, "SLACK_API_URL", token_name).slack_api_url
    if token_name not in environment:
        return Finding("skipped", subject, f"{token_name} is not set.")
    client = AsyncWebClient(environment[token_name], url, timeout=10, retry_handlers=[])
    try:
        answer = await client.api_call(method)
    except SlackApiError as error:
        return _refusal(subject, token_name, error)
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = f"Slack did not answer ({type(error).__name__})."
        return Finding("failed", subject, cause, _CHECK_NETWORK)
    return answer if isinstance(answer.data, dict) else _not_slack(subject)


def _refusal(subject: str, token_name: str, error: SlackApiError) -> Finding:
    body = getattr(error.response, "data", None)
    if not (isinstance(body, dict) and error.response.status_code == 200 and "error" in body):
        return _not_slack(subject)
    cause = f"Slack refused {token_name} ({body['error']})."
    return Finding("failed", subject, cause, _FIXES[token_name])


def _not_slack(subject: str) -> Finding:
    cause = "Slack is busy or down, or something else answered in its place."
    return Finding("failed", subject, cause, _CHECK_NETWORK)


def _scopes(answer: AsyncSlackResponse) -> Finding:
    listed = answer.headers.get("x-oauth-scopes")
    if listed is None:
        return Finding("skipped", "Slack scopes", "Slack's answer did not list them.")
    granted = {scope.strip() for scope in listed.split(",")}
    if missing := [scope for scope in SCOPES if scope not in granted]:
        fix = "Add them under OAuth & Permissions, Bot Token Scopes, and reinstall the app."
        return Finding("failed", "Slack scopes", f"The app lacks {', '.join(missing)}.", fix)
    return Finding("ok", "Slack scopes", f"All {len(SCOPES)} are granted.")
