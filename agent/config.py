"""The agent's part of `bobbin.toml`."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

Policy = Literal["allow", "ask", "block"]

GENERAL = "general"

_BUILT_IN_SPECIALISTS = {
    GENERAL: ("Anything, with every tool", ["*"]),
    "researcher": (
        "Finds and cites answers in the team's documents and on the web",
        ["docs", "web", "read_file", "checklist"],
    ),
    "analyst": (
        "Calculates, and works through data in files",
        ["calculator", "files", "checklist"],
    ),
    "coder": (
        "Carries out a requirements file in workspace/ by editing files",
        ["files", "checklist"],
    ),
    "reviewer": (
        "Reviews a diff or pull request against the requirements in its issue",
        ["list_files", "read_file", "jira", "github", "checklist"],
    ),
}


@cache
def read_prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text("utf-8").strip()


def _check_channel_id(channel: str) -> str:
    if channel.startswith("#") or channel != channel.upper():
        raise ValueError(
            f"{channel!r} is not a channel id such as C0123456789; "
            "Slack shows the id at the foot of the channel's details"
        )
    return channel


ChannelId = Annotated[str, AfterValidator(_check_channel_id)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ToolsConfig(_Section):
    """Wherever a tool is named, a group or a glob such as `jira_*` may stand."""

    files: list[Path] = []
    """Python files with the team's own tools."""
    policy: dict[str, Policy] = {}
    channels: dict[str, list[ChannelId]] = {}
    """Tools, or `workspace`, that work only in the listed channels."""

    @property
    def workspace_channels(self) -> list[str] | None:
        """For the file tools, which alone can tell whether a path leads into `workspace/`."""
        named = (name for name in self.channels if is_workspace(name))
        return next((self.channels[name] for name in named), None)


class Specialist(_Section):
    prompt: str = ""
    description: str = ""
    tools: list[str] = []
    model: str | None = None


class ChannelConfig(_Section):
    specialist: str = GENERAL
    instructions: str = ""
    tools: list[str] = ["*"]


class AgentConfig(_Section):
    instructions: str = ""
    history_tokens: int = Field(12_000, ge=100)
    step_limit: int = Field(20, ge=1)
    tools: ToolsConfig = ToolsConfig()
    specialists: dict[str, Specialist] = {}
    channels: dict[ChannelId, ChannelConfig] = {}

    @property
    def specialist_names(self) -> list[str]:
        return list(_BUILT_IN_SPECIALISTS | self.specialists)

    @cached_property
    def all_specialists(self) -> dict[str, Specialist]:
        """Declaring a built-in specialist changes just the fields that are given."""
        found = {
            name: Specialist(prompt=read_prompt(name), description=description, tools=tools)
            for name, (description, tools) in _BUILT_IN_SPECIALISTS.items()
        }
        for name, declared in self.specialists.items():
            changes = declared.model_dump(exclude_unset=True)
            found[name] = found.get(name, declared).model_copy(update=changes)
        return found

    def channel(self, channel_id: str | None) -> ChannelConfig:
        return self.channels.get(channel_id or "", _ANY_CHANNEL)

    @model_validator(mode="after")
    def _check_specialists(self) -> Self:
        for name, specialist in self.specialists.items():
            if not specialist.prompt and name not in _BUILT_IN_SPECIALISTS:
                raise ValueError(f"specialists.{name} needs a prompt")
        for channel_id, channel in self.channels.items():
            if channel.specialist not in self.specialist_names:
                raise ValueError(
                    f"channels.{channel_id} names the specialist {channel.specialist!r}; "
                    f"declare it, or choose from {', '.join(self.specialist_names)}"
                )
        return self


_ANY_CHANNEL = ChannelConfig()


def is_workspace(name: str) -> bool:
    return name.casefold().rstrip("/*") == "workspace"
