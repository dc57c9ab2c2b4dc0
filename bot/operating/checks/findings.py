"""What a check reports."""

from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from bot.settings import Settings, read_group

Environment = Mapping[str, str]


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "failed", "skipped"]
    """After a warning, Bobbin still works."""
    subject: str
    detail: str
    fix: str = ""


Check = Callable[[Environment], AsyncIterator[Finding]]
"""It raises `SettingsError` if the settings that it needs are wrong."""


def only(environment: Environment, *names: str) -> Settings:
    """Just these settings, so that a mistake in another does not stop a check."""
    return read_group(Settings, {name: environment[name] for name in names if name in environment})
