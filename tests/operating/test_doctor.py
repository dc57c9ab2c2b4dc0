# ruff: noqa: ASYNC240
import json
import re
import sys
from pathlib import Path

import psycopg
import pytest

from bot.playground.gateway import Call, Fail, Say
from bot.slack.manifest import SCOPES
from tests.slack.tools import TEAM_TOOLS
from tests.team import free_port

COUNTING = Say("One two three four five six", tokens_per_second=50)
NOTEBOOK = Path(__file__).parent.parent / "integrations" / "notebook_server.py"


@pytest.fixture
def doctor(team, bobbin, bobbin_process):
    """Gives the exit code, and each subject's verdict with what was said about it."""

    async def run(config="", **settings):
        command = bobbin_process if "MCP_CONFIG" in settings else bobbin
        result = await command("doctor", **team.environment(config, **settings))
        found = re.findall(
            r"(?m)^(ok|warning|failed|skipped) +(.{15})(.*(?:\n .*)*)", result.stdout
        )
        report = {subject.strip(): f"{v}: {' '.join(text.split())}" for v, subject, text in found}
        return result.exit_code, report

    def able_model(request):
        wants_tool = request.tool_names and not request.tool_results
        return Call("calculator", {"expression": "1234 * 567"}) if wants_tool else COUNTING

    team.gateway.respond = able_model
    return run


def mcp_config(**servers):
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return "mcp.json"


def verdicts(report):
    return {subject: text.partition(":")[0] for subject, text in report.items()}


async def test_a_sound_installation_passes_and_is_left_untouched(team, doctor, empty_database_url):
    servers = mcp_config(notes={"command": sys.executable, "args": [str(NOTEBOOK)]})

    code, report = await doctor(TEAM_TOOLS, MCP_CONFIG=servers, DATABASE_URL=empty_database_url)

    assert verdicts(report) == dict.fromkeys(
        [
            *("Settings", "Slack", "Slack scopes", "Socket Mode", "Gateway", "Tool calls"),
            *("Postgres", "pgvector", "Tools: notes", "Tools: tools.py"),
        ],
        "ok",
    )
    assert (code, report["Tools: notes"]) == (0, "ok: Started, with 2 tools.")
    assert team.gateway.requests[-1].tool_results == ["699678"]
    assert team.slack.connections == 0
    with psycopg.connect(empty_database_url) as connection:
        made = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        assert connection.execute(made).fetchall() == []
        assert connection.execute("SELECT extname FROM pg_extension").fetchall() == [("plpgsql",)]


async def test_it_goes_on_after_each_failure_and_gives_each_fix_but_no_secret(team, doctor):
    Path("broken.py").write_text("import no_such_module")
    Path(".env").write_text("BOBBIN_RETENTION_DAY=3")
    Path(".env").chmod(0o644)

    code, report = await doctor(
        "[tools]\nfiles = ['broken.py']",
        SLACK_BOT_TOKEN="xoxb-hush",
        SLACK_APP_TOKEN="xapp-hush",
        LLM_GATEWAY_API_KEY="hush-hush",
        DATABASE_URL=f"postgresql://bobbin:hush@127.0.0.1:{free_port()}/bobbin",
        MCP_CONFIG=mcp_config(notes={"command": "no-such-program"}),
    )

    expected = {
        "Settings": "failed: .*Did you mean BOBBIN_RETENTION_DAYS",
        ".env": "warning: .*chmod 600",
        "Slack": "failed: .*invalid_auth.*Fix: Copy the Bot User OAuth Token",
        "Socket Mode": "failed: .*Fix: .*connections:write",
        "Gateway": "failed: .*401.*Fix: Check LLM_GATEWAY_API_KEY",
        "Tool calls": "skipped",
        "Postgres": "failed: .*Fix: Check that the server is running",
        "pgvector": "skipped",
        "Tools: notes": "failed: .*no-such-program",
        "Tools: broken.p": "failed: .*no_such_module.*Fix",
    }
    assert (code, list(report)) == (1, list(expected))
    assert [name for name in report if not re.match(expected[name], report[name])] == []
    assert "hush" not in str(report)


async def test_missing_scopes_are_named_and_a_wrong_setting_stops_only_its_own_check(team, doctor):
    team.slack.scopes = set(SCOPES) - {"files:read", "users:read"}

    _, report = await doctor(DATABASE_URL="mysql://x", LLM_GATEWAY_MODEL=None, PORT="eighty")

    assert "lacks files:read, users:read. Fix: " in report["Slack scopes"]
    assert [verdicts(report)[each] for each in ("Socket Mode", "Gateway", "Postgres")] == [
        *("ok", "skipped", "skipped")
    ]


@pytest.mark.parametrize(
    ("steps", "subject", "expected"),
    [
        (["One two", "I can't."], "Tool calls", "failed: .*LLM_GATEWAY_TEXT_TOOL_CALLS"),
        (["One two", Call("calculator"), Fail(400)], "Tool calls", "failed: .*TEXT_TOOL_CALLS"),
        (["Twelve"], "Gateway", "warning: .*one piece.*Fix: Turn on streaming"),
        ([Fail(404, "No such model")], "Gateway", "failed: .*No such model.*LLM_GATEWAY_MODEL"),
    ],
)
async def test_a_gateway_that_falls_short(team, doctor, steps, subject, expected):
    team.gateway.script(*steps)

    _, report = await doctor(LLM_GATEWAY_FALLBACK_MODEL="spare")

    assert re.match(expected, report[subject])
    assert "spare" in report["Fallback model"]
    assert [each.model for each in team.gateway.requests].count("spare") == 1


async def test_a_role_that_may_not_create_tables(team, doctor, empty_database_url):
    await team.query(f"CREATE ROLE {(role := f'guest_{free_port()}')}")

    _, report = await doctor(DATABASE_URL=f"{empty_database_url}&options=-crole%3D{role}")

    await team.query(f"DROP ROLE {role}")
    assert re.match("failed: .*Fix: Make the role the database's owner", report["Postgres"])
    assert re.match("warning: .*keyword only.*CREATE EXTENSION vector", report["pgvector"])


async def test_a_slack_that_is_down_is_not_blamed_on_the_token(team, doctor):
    team.slack.faults.http("auth.test", 503)
    team.slack.faults.drop("apps.connections.open")

    _, report = await doctor()

    assert "Fix: Check the network" in report["Slack"]
    assert "Fix: Check the network" in report["Socket Mode"]
