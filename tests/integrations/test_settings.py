"""Settings and MCP_CONFIG."""

import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from agent.mcp.types import Remote
from bot.integrations import IntegrationSettings, McpConfigError
from bot.integrations.configured import configured_plans
from bot.integrations.mcp_config import read_mcp_config
from tests.integrations.kit import config_file, connected

CLOUD, OWN = "https://example.atlassian.net", "https://jira.example.com"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"jira_url": OWN}, "JIRA_PERSONAL_TOKEN, or JIRA_USERNAME and JIRA_API_TOKEN"),
        ({"jira_url": CLOUD, "jira_api_token": "hush"}, "set JIRA_USERNAME too"),
        ({"jira_url": CLOUD, "jira_personal_token": "hush"}, "JIRA_USERNAME and JIRA_API_TOKEN"),
        ({"jira_personal_token": "hush"}, "JIRA_URL is not"),
        ({"jira_url": "example.atlassian.net"}, "starts with https://"),
        ({"mcp_config": "absent.json"}, "absent.json.*No such file"),
    ],
)
def test_a_wrong_setting_is_named(given, message):
    with pytest.raises(ValidationError, match=message) as raised:
        IntegrationSettings(**given)

    assert "hush" not in str(raised.value)


def test_blank_settings_are_off():
    blank = dict.fromkeys(IntegrationSettings.model_fields, " ")

    assert set(IntegrationSettings(**blank).model_dump().values()) == {None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": {\n"a": {"command": "x"},\n}}', r"line \d, .*remove the comma"),
        ('{\n// ours\n"mcpServers": {}}', "line 2, column 1: JSON has no comments"),
        ("", "line 1, column 1: this is not valid JSON"),
        ('{"a": {"command": "x"}}', "must have the form"),
        ('{"mcpServers": {"a": {}, "a": {}}}', '"a" appears twice'),
        ('{"mcpServers": {"a": {}}}', 'a: give either "command" or "url"'),
        ('{"mcpServers": {"a": "x"}}', "a: must be an object"),
        ('{"mcpServers": {"a": {"command": "x", "tool": []}}}', "a.tool: unknown key"),
        ('{"mcpServers": {"a": {"command": "x", "args": "-y"}}}', "a.args: .*list"),
        ('{"mcpServers": {"a": {"command": "x", "type": "sse"}}}', 'type sse needs "url"'),
        ('{"mcpServers": {"a": {"command": "x", "timeout": 30000}}}', "a.timeout: .*seconds"),
    ],
)
def test_a_broken_file_is_refused_with_the_place_and_the_cause(tmp_path, text, message):
    (tmp_path / "mcp.json").write_text(text)

    with pytest.raises(ValidationError, match=message):
        IntegrationSettings(mcp_config=tmp_path / "mcp.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_another_client_or_from_windows_is_read(tmp_path, encoding):
    servers = {"café": {"command": "x", "autoApprove": []}, "old": {"url": OWN, "disabled": True}}
    text = json.dumps({"servers": servers}, indent=2, ensure_ascii=False)
    (tmp_path / "mcp.json").write_text(text, encoding, newline="\r\n")

    assert list(read_mcp_config(tmp_path / "mcp.json")) == ["café"]


async def test_every_unset_variable_is_named(tmp_path):
    config = config_file(tmp_path, a={"url": "${A_URL}"}, b={"command": "x", "args": ["${B_KEY}"]})

    with pytest.raises(McpConfigError, match=r"a: \$\{A_URL\} is not set.*\n.*b: \$\{B_KEY\}"):
        async with connected(mcp_config=config):
            pass


def test_a_header_pasted_with_a_no_break_space_is_named(tmp_path):
    config = config_file(tmp_path, a={"url": OWN, "headers": {"Authorization": "Bearer\xa0key"}})

    with pytest.raises(McpConfigError, match="a: header Authorization has a stray"):
        configured_plans(config, {})


async def test_a_server_cannot_take_the_name_of_a_pinned_one(tmp_path):
    config = config_file(tmp_path, figma={"command": "x"})

    with pytest.raises(McpConfigError, match="FIGMA_API_KEY starts a server of this name"):
        async with connected(mcp_config=config, figma_api_key="key"):
            pass


async def test_variables_are_filled_once_and_paths_start_at_the_file(tmp_path):
    config = config_file(
        tmp_path,
        near={"command": "bin/serve", "args": ["./data", "@scope/name", "$5"]},
        far={"url": OWN + "/sse", "headers": {"Authorization": "Bearer ${env:KEY}"}},
    )

    near, far = configured_plans(config, {"KEY": "with-${KEY}"})

    command = (await near.locate()).command
    assert command == [f"{tmp_path}/bin/serve", f"{tmp_path}/data", "@scope/name", "$5"]
    assert await far.locate() == Remote(
        OWN + "/sse", "sse", {"Authorization": "Bearer with-${KEY}"}
    )
    assert far.secrets == {"with-${KEY}"}


def test_a_setting_that_only_sounds_secret_is_not_hidden_in_results(tmp_path):
    plain = {"JIRA_PROJECT_KEY": "PLATFORM", "GIT_AUTHOR_NAME": "Release Bot"}
    secret = {"API_KEY_PROD": "first-secret", "Authorization": "second-secret"}
    config = config_file(tmp_path, tracker={"command": "x", "env": plain | secret})

    [plan] = configured_plans(config, {})

    assert plan.secrets == {*secret.values()}


NOTHING_CONFIGURED = """
import asyncio, sys
from bot.integrations import IntegrationSettings
assert "psycopg" not in sys.modules
from bot.integrations import open_integrations

async def main():
    async with open_integrations(IntegrationSettings(), None, {}) as integrations:
        print(await integrations.ready(0), integrations.tools(), {"mcp", "tavily"} & {*sys.modules})

asyncio.run(main())
"""


def test_with_nothing_configured_no_client_library_is_imported():
    output = subprocess.check_output([sys.executable, "-c", NOTHING_CONFIGURED], text=True)

    assert output == "True [] set()\n"
