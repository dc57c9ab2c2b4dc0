"""`bobbin.toml`: the agent's sections, with access, caps and runbooks beside them."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from agent.config import AgentConfig
from bot.errors import BobbinError


def _slack_id(prefixes: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        id = text.strip().upper()
        if not (id[:1] and id[0] in prefixes and id.isalnum() and any(map(str.isdigit, id))):
            raise ValueError(
                f"{text!r} is not an id such as {example}; Slack shows it in the details"
            )
        return id

    return AfterValidator(check)


PersonId = Annotated[str, _slack_id("UW", "U012AB3CD")]
ChannelId = Annotated[str, _slack_id("CG", "C012AB3CD")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Access(_Section):
    people: frozenset[PersonId] | None = None
    channels: frozenset[ChannelId] | None = None
    admins: frozenset[PersonId] = frozenset()
    approvers: frozenset[PersonId] = frozenset()
    guests: bool = False
    shared_channels: bool = False
    other_organisations: bool = False


class Caps(_Section):
    """Tokens a day."""

    person: int | None = Field(None, ge=0)
    channel: int | None = Field(None, ge=0)
    overall: int | None = Field(None, ge=0)


class Runbook(_Section):
    steps: list[str] = Field(min_length=1)
    prompt: str = ""
    specialist: str | None = None


class Config(AgentConfig):
    access: Access = Access()
    caps: Caps = Caps()
    runbooks: dict[str, Runbook] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_runbooks(self) -> Self:
        for name, runbook in self.runbooks.items():
            if name.split() != [name]:
                raise ValueError(f"runbooks.{name}: a runbook's name is one word")
            if runbook.specialist and runbook.specialist not in self.specialist_names:
                raise ValueError(f"runbooks.{name} names a specialist that is not declared")
        return self


def load_config(path: Path | None) -> Config:
    """Without a path, `bobbin.toml` in the working folder is read if it is there."""
    if path is None and not (path := Path("bobbin.toml")).exists():
        return Config()
    try:
        config = Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise BobbinError(f"BOBBIN_CONFIG: can't read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise BobbinError("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None
    except ValueError as error:
        raise BobbinError(f"{path} is not TOML in UTF-8: {error}.") from None
    config.tools.files = [path.parent / file for file in config.tools.files]
    return config


def _explain(error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{place}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    *section, key = error["loc"]
    known = _keys_of(section)
    close = difflib.get_close_matches(str(key).lower(), known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
    return f"{place} is not a known key. {hint}"


def _keys_of(section: list[int | str]) -> list[str]:
    kind: Any = Config
    for step in section:
        # A step that is no field is a name in a table of named sections.
        fields = getattr(kind, "model_fields", None)
        kind = fields[step].annotation if fields else get_args(kind)[-1]
    return list(kind.model_fields)
