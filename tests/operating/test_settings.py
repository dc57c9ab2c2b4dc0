# ruff: noqa: ASYNC240
import re
import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel

from bot.config import Config
from bot.settings import (
    Settings,
    SettingsError,
    known_variables,
    load_settings,
    read_environment,
    variables,
)
from gateway_client import GatewayOptions

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / ".env.example").read_text()
REFERENCE = (ROOT / "docs" / "configuration.md").read_text()


def problems(env="", toml="", needs=()):
    Path(".env").write_bytes(env.encode())
    Path("bobbin.toml").write_bytes(toml.encode())
    with pytest.raises(SettingsError) as raised:
        load_settings(*needs)
    return raised.value.problems


def keys_of(model):
    for name, field in model.model_fields.items():
        yield name
        for kind in (field.annotation, *getattr(field.annotation, "__args__", ())):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind)


def test_every_setting_and_no_other_is_in_the_example_and_the_reference():
    assert sorted(re.findall(r"(?m)^(?:# )?([A-Z_]+)=", EXAMPLE)) == sorted(known_variables())
    assert sorted(re.findall(r"(?m)^\| `([A-Z_]+)` \|", REFERENCE)) == sorted(known_variables())


def test_the_reference_gives_the_true_defaults():
    stated = dict(re.findall(r"(?m)^\| `([A-Z_]+)` \| `([^`]+)` \|", REFERENCE))
    true = {
        name: str(default).lower()
        for model in (Settings, GatewayOptions)
        for field, name in variables(model).items()
        if isinstance(default := model.model_fields[field].default, str | int) and default != ""
    }
    assert stated == true
    assert [name for name, value in true.items() if f"# {name}={value}\n" not in EXAMPLE] == []


def test_the_examples_load_and_show_every_key():
    uncommented = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", EXAMPLE)
    Path(".env").write_text(uncommented + "LLM_GATEWAY_PRESET=ollama\nLLM_GATEWAY_MODEL=small")
    toml = (ROOT / "bobbin.example.toml").read_text()
    Path("bobbin.toml").write_text(toml)

    assert load_settings("gateway").config.caps.person == tomllib.loads(toml)["caps"]["person"]
    for text, pattern in ((toml, r"\b{}( =|[].])"), (REFERENCE, r"[`.[]{}[]`.]")):
        assert [key for key in keys_of(Config) if not re.search(pattern.format(key), text)] == []


async def test_serve_stops_with_one_message_that_names_each_problem(bobbin):
    Path(".env").write_text(
        "SLACK_BOT_TOKEN=xapp-hush\nLLM_GATEWAY_URL=http://127.0.0.1/v1\n\nJIRA_API_TOKEN hush\n"
        "PORT=eighty\nJIRA_URL=https://example.atlassian.net\nWORKSPACE_DIR=nowhere\n"
    )
    Path("bobbin.toml").write_text("[acess]\n")

    result = await bobbin("serve", "--no-embedded")

    assert (result.exit_code, result.stdout) == (1, "")
    assert [line.split()[1].strip(":,") for line in result.stderr.splitlines()[1:-1]] == [
        *(".env", "LLM_GATEWAY_URL", "SLACK_APP_TOKEN", "DATABASE_URL", "SLACK_BOT_TOKEN", "PORT"),
        *("WORKSPACE_DIR", "JIRA_URL", "LLM_GATEWAY_API_URL", "LLM_GATEWAY_MODEL", "bobbin.toml"),
    ]
    assert "hush" not in result.stderr


@pytest.mark.parametrize(
    "text",
    ["\ufeffPORT=81\r\n", "export PORT = '81' # why", 'port="81"', "\n\n  PORT=81  \rOTHER=${X}"],
)
def test_env_files_as_people_save_them(text):
    Path(".env").write_bytes(text.encode())
    assert load_settings().port == 81


def test_the_process_wins_over_the_file_and_a_folder_named_env_is_no_file(monkeypatch):
    Path(".env").mkdir()
    assert load_settings().port == 3000
    Path(".env").rmdir()
    Path(".env").write_text("PORT=81")
    monkeypatch.setenv("PORT", "82")
    assert load_settings().port == 82


@pytest.mark.parametrize(
    "line", ["KEY: hush", "KEY:hush", "hush", "KEY='hush", "set KEY=hush", "KEY=“hush”", "A:hush=b"]
)
def test_a_line_that_cannot_be_read_is_named_but_not_quoted(line):
    (problem,) = problems(f"# Notes\r\nPORT=81\r\n\r\n{line}\r\nOTHER=1\r\n")
    assert problem.startswith(".env, line 4: ")
    assert "hush" not in problem


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("LLM_GATEWAY_URL", "LLM_GATEWAY_API_URL"),
        ("LLM_GATEWAY_BASE_URL", "LLM_GATEWAY_API_URL"),
        ("LLM_GATEWAY_KEY", "LLM_GATEWAY_API_KEY"),
        ("LLM_GATEWY_MODEL", "LLM_GATEWAY_MODEL"),
        ("slack_token", "SLACK_BOT_TOKEN"),
        ("DATABASE_URI", "DATABASE_URL"),
        ("BOBBIN_PORT", "PORT"),
        ("BOBBIN_RETENTION", "BOBBIN_RETENTION_DAYS"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(wrong, right):
    (problem,) = problems(f"{wrong}=x")
    assert f"Did you mean {right}?" in problem


def test_names_for_other_programs_are_let_be():
    Path("mcp.json").write_text('{"mcpServers": {"a": {"command": "${SLACK_TOKEN}"}}}')
    names = ("SLACK_TOKEN", "SLACK_USER_TOKEN", "GITHUB_API_TOKEN", "OPENAI_API_KEY", "REPORT")
    Path(".env").write_text("MCP_CONFIG=mcp.json\n" + "".join(f"{name}=x\n" for name in names))
    assert read_environment().keys() >= set(names)


def test_a_variable_that_an_mcp_server_lacks_is_named_with_the_rest():
    Path("mcp.json").write_text('{"mcpServers": {"wiki": {"command": "${WIKI}"}}}')
    found = problems("MCP_CONFIG=mcp.json\nLLM_GATEWAY_PRESET=ollama", needs=["gateway"])
    assert "wiki: ${WIKI} is not set" in found[0]
    assert found[1].startswith("LLM_GATEWAY_MODEL")


@pytest.mark.parametrize("password", ["hu@hush", "hu/hush"])
def test_a_password_that_libpq_would_misread_and_quote_is_refused(password):
    assert problems(f"DATABASE_URL=postgresql://me:{password}@127.0.0.1/bobbin") == [
        "DATABASE_URL: in the user and password, write @ as %40 and / as %2F"
    ]


@pytest.mark.parametrize(
    "url", ["postgres://me:a%40b@db/x", "postgresql:///x?user=me@corp", "host=/run dbname=x"]
)
def test_sound_database_urls_pass(url):
    assert load_settings(environment={"DATABASE_URL": url}).database_url.get_secret_value() == url


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("[access]\naprovers = []", "access.aprovers is not a known key. Did you mean approvers?"),
        ("[Access]", "Did you mean access?"),
        ("[channels.C01AB]\ninstruction = ''", "Did you mean instructions?"),
        ("[caps]\nstep_limit = 3", "Move it to the top of the file"),
        ("admins = []", "It belongs under [access]."),
        ("[access]\nadmins = 'U01AB'", "access.admins: must be a list"),
        ("[access]\npeople = ['ursula']", "'ursula' is not a person's id"),
        ("[access]\nchannels = ['#general']", "'#general' is not a channel id"),
        ("[access]\nchannels = ['general']", "'general' is not a channel id"),
        ("[channels.'#general']", "'#general' is not a channel id"),
        ("[channels.GENERAL]", "'GENERAL' is not a channel id"),
        ("[tools.channels]\nfigma = ['#general']", "'#general' is not a channel id"),
        ("[tools.channels]\nfigma = ['2024']", "'2024' is not a channel id"),
        ("[caps]\nperson = true", "caps.person: must be a whole number"),
        ("[caps]\nperson = 100,000", "line 2"),
        ("[tools]\nfiles = ['gone.py']", "can't read gone.py"),
        ("[tools]\nfiles = ['broken.py']", "broken.py, line 2: "),
    ],
)
def test_a_mistake_in_bobbin_toml_is_explained(toml, expected):
    Path("broken.py").write_text("import os\ndef oops(:\n")
    (problem,) = problems(toml=toml)
    assert expected in problem


@pytest.mark.parametrize("host", ["0.0.0.0:3000", "http://localhost", "127..0.1"])
def test_a_host_is_only_an_address(host):
    assert problems(f"BOBBIN_HOST={host}")[0].startswith("BOBBIN_HOST: must be an address")
    assert load_settings(environment={"BOBBIN_HOST": "::"}).bobbin_host == "::"


def test_bobbin_toml_as_people_save_it():
    text = "\ufeff[access]\r\npeople = [' u01ab ', 'UDQMZRJKP']\r\n"
    Path("bobbin.toml").write_bytes(text.encode())
    assert load_settings().config.access.people == {"U01AB", "UDQMZRJKP"}


async def test_a_tool_file_that_fails_as_it_loads_stops_serve_with_its_cause(team, bobbin):
    Path("rota.py").write_text("import no_such_module")

    result = await bobbin("serve", **team.environment("[tools]\nfiles = ['rota.py']"))

    assert result.exit_code == 1
    assert re.search("rota.py failed to load.*no_such_module", result.stderr)
