# ruff: noqa: ASYNC240
import asyncio
import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pexpect
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.operating.env_file import EnvFile
from bot.playground.gateway import Call
from bot.settings import load_settings, read_environment
from bot.slack.manifest import manifest

ENV = Path(".env")
EXAMPLE = Path(__file__).parents[2] / ".env.example"


@pytest.fixture
def setup(team, bobbin):
    async def run(*answers, options=(), **environment):
        typed = "".join(f"{answer}\n" for answer in answers)
        return await bobbin(
            "setup", *options, typed=typed, SLACK_API_URL=team.slack.api_url, **environment
        )

    team.gateway.script("One two", Call("calculator"), "Done")
    return run


def gateway_answers(team):
    return team.gateway.url, "", team.gateway.api_key, "scripted"


def manifest_in(output):
    link = urlsplit(re.search(r"https://api\.slack\.com/apps\S+", output)[0])
    return json.loads(parse_qs(link.query)["manifest_json"][0])


async def test_a_newcomer_at_a_terminal_is_asked_again_until_each_answer_works(team, setup):
    slack, gateway = team.slack, team.gateway
    dialogue = [
        ("Bot token", slack.app_token),
        ("must start with xoxb-.*Bot token", "xoxb-mistyped"),
        ("invalid_auth.*Bot token", f" {slack.bot_token} "),
        ("Signed in to Playground.*App-level token", slack.app_token),
        ("URL or preset", gateway.url),
        ("Dialect", ""),
        ("Key", "mistyped-key"),
        ("Model", "scripted"),
        ("LLM_GATEWAY_API_KEY.*URL or preset", ""),
        ("Dialect", ""),
        ("Key", gateway.api_key),
        ("Model", ""),
    ]

    def talk():
        environment = os.environ | {"SLACK_API_URL": slack.api_url}
        with pexpect.spawn(
            sys.executable, ["-m", "bot", "setup"], env=environment, encoding="utf-8", timeout=60
        ) as terminal:
            screen = ""
            for prompt, answer in dialogue:
                terminal.expect(f"{prompt}[^\n]*: ?$")
                screen += terminal.before + terminal.after
                terminal.sendline(answer)
            return screen + terminal.read(), terminal.wait()

    screen, code = await asyncio.to_thread(talk)

    assert (code, manifest_in(screen)) == (0, manifest())
    assert not re.search("simulated|mistyped|gateway-key", screen)
    assert ENV.stat().st_mode & 0o777 == 0o600
    loaded = load_settings("slack", "listening", "gateway")
    assert loaded.slack_bot_token.get_secret_value() == slack.bot_token
    assert loaded.gateway.api_key.get_secret_value() == gateway.api_key


async def test_the_rest_of_an_existing_file_stays_as_it_was(team, setup):
    before = EXAMPLE.read_text().replace("\n", "\r\n") + "MINE='a # b'  # why\r\nnot a setting"
    ENV.write_bytes(before.encode())

    result = await setup(team.slack.bot_token, team.slack.app_token, *gateway_answers(team))

    after = ENV.read_bytes().decode()
    assert re.sub(r"(?m)^((?:SLACK|LLM)\w+=)[^\r]*", r"\1", after) == (
        before + "\r\nLLM_GATEWAY_DIALECT=\r\n"
    )
    assert ENV.stat().st_mode & 0o777 == 0o600
    assert f".env, line {len(before.splitlines())}: write NAME=value" in result.stdout


async def test_with_a_public_address_it_asks_for_the_signing_secret(team, setup):
    ENV.write_text(f"SLACK_BOT_TOKEN={team.slack.bot_token}\nSLACK_APP_TOKEN=xapp-old\n")
    url = "https://bobbin.example.com"

    result = await setup("", "", "secret", *gateway_answers(team), options=("--url", url))

    assert manifest_in(result.stdout) == manifest(url)
    loaded = load_settings("slack", "listening", "gateway")
    assert loaded.slack_signing_secret.get_secret_value() == "secret"
    assert loaded.slack_app_token is None


async def test_slack_can_wait_and_a_variable_in_the_shell_is_pointed_out(team, setup):
    result = await setup("not a token", "", *gateway_answers(team), LLM_GATEWAY_MODEL="other")

    assert "unset LLM_GATEWAY_MODEL" in result.stdout
    assert "Try `bobbin chat`" in result.stdout
    assert "SLACK" not in ENV.read_text()


async def test_a_token_that_fails_twice_can_be_kept_and_survives_stopping_early(team, setup):
    result = await setup("xoxb-unchecked", "", "y")

    assert result.exit_code == 1
    assert ENV.read_text() == "SLACK_BOT_TOKEN=xoxb-unchecked\n"


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text("a'\"\\#$ {}=\n\r\t“é") | st.text(), min_size=2, max_size=2))
def test_any_value_survives_the_round_trip(values):
    ENV.write_text("FIRST=old\nKEPT='$x'")

    EnvFile.read().save({"FIRST": values[0], "SECOND": values[1]})

    found = read_environment()
    assert [found.get(name, "") for name in ("FIRST", "SECOND", "KEPT")] == [
        *(values[0].strip(), values[1].strip(), "$x")
    ]
