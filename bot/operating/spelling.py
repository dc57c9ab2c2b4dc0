"""Finds the names in `.env` that were probably meant to be Bobbin's settings."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_OWN_PREFIXES = ("BOBBIN_", "LLM_GATEWAY_")
_NEAR = 0.84
"""SLACK_TOKEN is this near to SLACK_BOT_TOKEN; SLACK_USER_TOKEN is not."""


def misspelt(
    names: Iterable[str], known: Collection[str], environment: Mapping[str, str]
) -> Iterator[str]:
    """Other names are welcome, since MCP_CONFIG and other programs read the file too."""
    for_servers = _mcp_config_text(environment).upper()
    unset = [name for name in known if name not in environment]
    for name in dict.fromkeys(map(str.upper, names)):
        if name in known or (name + "}") in for_servers or (name + ":-") in for_servers:
            continue
        if name.startswith(_OWN_PREFIXES):
            yield f"{name} in .env is not a setting. {_hint(name, known)}"
        elif close := difflib.get_close_matches(name, unset, n=1, cutoff=_NEAR):
            yield (
                f"{name} in .env is not a setting. Did you mean {close[0]}? "
                "If it is for another program, set it outside .env."
            )


def _hint(name: str, known: Collection[str]) -> str:
    """A shared prefix alone does not make two names alike."""
    alike = [each for each in known if difflib.get_close_matches(_ending(name), [_ending(each)])]
    best = difflib.get_close_matches(name, alike, n=1, cutoff=0)
    return f"Did you mean {best[0]}?" if best else "docs/configuration.md lists them all."


def _ending(name: str) -> str:
    return name.removeprefix("BOBBIN_").removeprefix("LLM_GATEWAY_")


def _mcp_config_text(environment: Mapping[str, str]) -> str:
    with suppress(KeyError, OSError):
        return Path(environment["MCP_CONFIG"]).expanduser().read_text("utf-8", "replace")
    return ""
