"""The questions of `bobbin setup`. Each answer is checked, and saved as soon as it passes."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

import typer

from bot.operating.checks.findings import Check, Finding
from bot.operating.checks.slack import check_bot_token, check_listening
from bot.operating.env_file import EnvFile
from bot.settings import SettingsError, survey_environment
from bot.slack.manifest import manifest

Answers = dict[str, str]

_URL, _PRESET, _DIALECT = "LLM_GATEWAY_API_URL", "LLM_GATEWAY_PRESET", "LLM_GATEWAY_DIALECT"
_KEY, _MODEL = "LLM_GATEWAY_API_KEY", "LLM_GATEWAY_MODEL"

_WELCOME = """\
This writes .env in the working folder, and keeps whatever else is in it.
Secrets don't show as you paste them. Ctrl-C stops; what has passed is saved."""
_CREATE = """\
Open this link, choose your workspace and create the app:

{link}

Then choose OAuth & Permissions, install the app, and copy its Bot User OAuth
Token. {or_else}"""
_WITHOUT_SLACK = "To use Bobbin without Slack for now, just press Enter."
_SAME_APP = "To keep the app that you have set up, just press Enter."
_APP_TOKEN = """\
Under Basic Information, App-Level Tokens, generate a token with the scope
connections:write."""
_SIGNING_SECRET = "Under Basic Information, App Credentials, copy the Signing Secret."
_GATEWAY = """\
Give the gateway's base URL, such as https://llm.example.com/v1, or the name of
a preset, such as openai, anthropic, gemini, openrouter or ollama."""


def creation_link(public_url: str | None) -> str:
    compact = json.dumps(manifest(public_url), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe=':,')}"


class Interview:
    def __init__(self, show: Callable[[Finding], None]) -> None:
        self._show = show
        self._known, _ = survey_environment()
        self._saved: Answers = {}

    def conduct(self, public_url: str | None) -> None:
        # A file that can't be read should stop this before anyone has typed anything.
        EnvFile.read()
        typer.echo(_WELCOME)
        or_else = _SAME_APP if "SLACK_BOT_TOKEN" in self._known else _WITHOUT_SLACK
        link = creation_link(public_url)
        _heading("1. The Slack app", _CREATE.format(link=link, or_else=or_else))
        self._settle(self._ask_bot_token, check_bot_token)
        if has_slack := "SLACK_BOT_TOKEN" in self._known:
            _heading("2. Slack's events", _SIGNING_SECRET if public_url else _APP_TOKEN)
            self._settle(partial(self._ask_listening, public_url), check_listening)
        _heading(f"{3 if has_slack else 2}. The gateway", _GATEWAY)
        self._settle(self._ask_gateway, _gateway_check())
        self._conclude(has_slack)

    def _settle(self, ask: Callable[[], Answers], check: Check) -> None:
        """Ask until the answers pass. Someone who is offline can insist on the same ones."""
        refused = None
        while True:
            answers, before = ask(), self._known
            self._known = _merged(before, answers)
            try:
                if asyncio.run(self._passes(check)) or (answers == refused and _insists()):
                    break
            except SettingsError as error:
                self._show(Finding("failed", "Settings", "\n".join(error.problems)))
                # Enter must not offer a malformed answer again.
                sound = {name: value for name, value in answers.items() if name not in str(error)}
                self._known = _merged(before, sound)
            refused = answers
        EnvFile.read().save(answers)
        self._saved |= answers

    async def _passes(self, check: Check) -> bool:
        typer.echo("Checking…")
        verdicts = set()
        async for finding in check(self._known):
            self._show(finding)
            verdicts.add(finding.verdict)
        return "failed" not in verdicts

    def _ask_bot_token(self) -> Answers:
        return {"SLACK_BOT_TOKEN": self._secret("Bot token, xoxb-…", "SLACK_BOT_TOKEN")}

    def _ask_listening(self, public_url: str | None) -> Answers:
        name = "SLACK_SIGNING_SECRET" if public_url else "SLACK_APP_TOKEN"
        question = "Signing secret" if public_url else "App-level token, xapp-…"
        while not (secret := self._secret(question, name)):
            pass
        # An app-level token that was left in place would turn Socket Mode on.
        return {"SLACK_APP_TOKEN": "", name: secret}

    def _ask_gateway(self) -> Answers:
        answers = self._ask_address()
        answers[_KEY] = self._secret("Key, if it needs one", _KEY)
        if answers.get(_DIALECT) != "token":
            answers[_MODEL] = _ask("Model", self._known.get(_MODEL))
        return answers

    def _ask_address(self) -> Answers:
        before = self._known.get(_URL) or self._known.get(_PRESET)
        place = _ask("URL or preset", before)
        if place.isalpha():
            return {_PRESET: place.lower(), _URL: "", _DIALECT: ""} | self._own_address(place)
        dialect = _ask("Dialect, openai or token", self._known.get(_DIALECT, "openai")).lower()
        preset = self._known.get(_PRESET, "") if place == before else ""
        return {_URL: place, _DIALECT: dialect, _PRESET: preset}

    def _own_address(self, preset: str) -> Answers:
        """These give each customer an address of their own."""
        return {_URL: _ask("URL", None)} if preset.lower() in ("azure", "vertex") else {}

    def _secret(self, question: str, name: str) -> str:
        before = self._known.get(name, "")
        hint = " (Enter keeps the last one)" if before else ""
        typed = typer.prompt(question + hint, default="", hide_input=True, show_default=False)
        return str(typed).strip() or before

    def _conclude(self, has_slack: bool) -> None:
        typer.echo("\nSaved in .env, which only you can read.")
        environment, problems = survey_environment()
        problems += [
            f"{name} is also set in your shell, which wins. Run: unset {name}"
            for name, value in self._saved.items()
            if environment.get(name, "") != value
        ]
        for problem in problems:
            self._show(Finding("warning", "Settings", problem))
        if has_slack:
            typer.echo("Run `bobbin serve`, invite @Bobbin to a channel, and mention it.")
        else:
            typer.echo("Try `bobbin chat` or `bobbin playground`. Run this again to add Slack.")


def _merged(known: Answers, answers: Answers) -> Answers:
    return {name: value for name, value in (known | answers).items() if value}


def _gateway_check() -> Check:
    """LangChain takes a while to load, which the first question need not wait for."""
    from bot.operating.checks.gateway import check_gateway

    return check_gateway


def _heading(title: str, instructions: str) -> None:
    typer.echo(f"\n{typer.style(title, bold=True)}\n{instructions}\n")


def _ask(question: str, default: str | None) -> str:
    return str(typer.prompt(question, default=default)).strip()


def _insists() -> bool:
    return typer.confirm("That failed twice. Save it anyway?")
