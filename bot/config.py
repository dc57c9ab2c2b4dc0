"""`bobbin.toml`: the agent's sections, with access, caps and runbooks beside them."""

import ast
import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from agent.config import AgentConfig
from bot.errors import BobbinError

_CAUSES = {
    "bool_parsing": "must be true or false",
    "dict_type": "must be a section, with a heading in single [brackets]",
    "model_type": "must be a section, with a heading in single [brackets]",
    "frozen_set_type": 'must be a list, such as ["one", "another"]',
    "list_type": 'must be a list, such as ["one", "another"]',
    "float_parsing": "must be a number, such as 1.5",
    "int_parsing": "must be a whole number, in digits alone",
    "int_type": "must be a whole number, without quotes",
    "missing": "is required",
    "path_not_directory": "must be a folder that exists",
    "string_type": "must be text, in quotes",
}


def person_id(text: str) -> str:
    where = "choose Copy member ID in the menu of their Slack profile"
    return _slack_id(text, "UW", f"a person's id such as U012AB3CD; {where}")


def channel_id(text: str) -> str:
    where = "Slack shows it at the foot of the channel's details"
    return _slack_id(text, "CG", f"a channel id such as C012AB3CD; {where}")


def _slack_id(text: str, first_letters: str, wanted: str) -> str:
    id = text.strip().upper()
    # Some older ids have no digit. Only their capitals and length tell them from a name.
    is_no_word = re.search(r"\d", id) or re.fullmatch("[A-Z]{9,11}", text)
    if not (re.fullmatch(f"[{first_letters}][A-Z0-9]+", id) and is_no_word):
        raise ValueError(f"{text!r} is not {wanted}")
    return id


PersonId = Annotated[str, AfterValidator(person_id)]
ChannelId = Annotated[str, AfterValidator(channel_id)]
Tokens = Annotated[int, Field(ge=0, strict=True)]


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

    person: Tokens | None = None
    channel: Tokens | None = None
    overall: Tokens | None = None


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

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        """A rule for a channel that can't exist would quietly never apply."""
        limited = [channel for channels in self.tools.channels.values() for channel in channels]
        for channel in (*self.channels, *limited):
            if channel_id(channel) != channel:
                raise ValueError(f"remove the space from the channel id {channel!r}")
        return self


def load_config(path: Path | None) -> Config:
    """Without a path, `bobbin.toml` in the working folder is read if it is there."""
    if path is None:
        path = Path("bobbin.toml")
        if not path.exists():
            return Config()
    try:
        config = Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise BobbinError(f"BOBBIN_CONFIG: can't read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise BobbinError("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None
    except UnicodeDecodeError:
        raise BobbinError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise BobbinError(f"{path} is not valid TOML: {error}.") from None
    config.tools.files = [path.parent / file for file in config.tools.files]
    if problems := [problem for file in config.tools.files if (problem := _unusable(file))]:
        raise BobbinError("\n".join(f"{path}: tools.files: {problem}" for problem in problems))
    return config


def plain_cause(error: ErrorDetails) -> str:
    """pydantic's message, in words for someone who doesn't write Python."""
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _CAUSES.get(error["type"], message)


def _unusable(tool_file: Path) -> str | None:
    """What can be found without running the file, which only the agent should do."""
    try:
        ast.parse(tool_file.read_bytes())
    except OSError as error:
        return f"can't read {tool_file}: {error.strerror}."
    except SyntaxError as error:
        return f"{tool_file}, line {error.lineno}: {error.msg}."
    return None


def _explain(error: ErrorDetails) -> str:
    place = ".".join(step for step in error["loc"] if isinstance(step, str) and step != "[key]")
    if error["type"] != "extra_forbidden":
        return f"{place}: {plain_cause(error)}".removeprefix(": ")
    *section, key = error["loc"]
    return f"{place} is not a known key. {_hint(str(key), _keys_of(section))}"


def _hint(key: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    if key in Config.model_fields:
        return "Move it to the top of the file, above every [section]."
    for section in ("access", "caps", "tools"):
        if key in _keys_of([section]):
            return f"It belongs under [{section}]."
    return f"The keys here are {', '.join(known)}."


def _keys_of(section: list[int | str]) -> list[str]:
    kind: Any = Config
    for step in section:
        # A step that is no field is a name in a table of named sections.
        fields = getattr(kind, "model_fields", None)
        kind = fields[step].annotation if fields else get_args(kind)[-1]
    return list(kind.model_fields)
