"""Everything an operator can set. Values may arrive as strings."""

import json
import re
import shlex
import ssl
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gateway_client import dialects
from gateway_client._presets import PRESETS

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CASELESS = ("preset", "dialect", "system_role", "max_tokens_field")


class GatewayOptions(BaseModel):
    """How to reach a gateway, and what its model can do."""

    model_config = ConfigDict(hide_input_in_errors=True, extra="forbid")

    preset: str | None = Field(
        default=None, description=f"Fills in the address and quirks: {', '.join(PRESETS)}"
    )
    dialect: str = Field(
        default="openai", description=f"The gateway's protocol: {' or '.join(dialects.names())}"
    )
    api_url: str = Field(
        default="",
        validate_default=True,
        repr=False,
        description="The base URL, such as https://llm.example.com/v1 (token: the full URL)",
    )
    api_key: SecretStr | None = Field(default=None, description="The key, if the gateway wants one")
    model: str = Field(
        default="", validate_default=True, description="The model's name (token: not needed)"
    )
    fallback_model: str | None = Field(
        default=None, description="A model on the same gateway that answers when the first is down"
    )
    temperature: float | None = Field(
        default=None, ge=0, le=2, description="Sampling temperature; unset, the gateway's own"
    )
    max_tokens: int | None = Field(
        default=None, gt=0, description="The most tokens in one reply; unset, the gateway's own"
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = Field(
        default="max_tokens", description="The limit's name: max_tokens or max_completion_tokens"
    )
    extra_body: dict[str, Any] = Field(
        default={}, description="More request fields, as a JSON object"
    )
    auth_header: str | None = Field(
        default=None, description="The header that carries the key; unset, the dialect's own"
    )
    auth_scheme: str | None = Field(
        default=None, description="The word before the key, or none; unset, Bearer in Authorization"
    )
    extra_headers: dict[str, SecretStr] = Field(
        default={}, description="More request headers, as a JSON object"
    )
    key_command: str | None = Field(
        default=None, repr=False, description="A command that prints a short-lived key"
    )
    key_lifetime: Seconds = Field(
        default=300, description="Seconds before the key command is run again"
    )
    proxy: SecretStr | None = Field(
        default=None, description="An HTTP proxy, such as http://proxy.example.com:3128"
    )
    ca_file: Path | None = Field(
        default=None, description="A PEM file of private certificate authorities to trust as well"
    )
    text_tool_calls: bool = Field(
        default=False, description="Have the model write tool calls as JSON in its text"
    )
    reasoning_closing_tag_only: bool = Field(
        default=False, description="The model's reasoning ends with </think> but has no opening tag"
    )
    reasoning_required: bool = Field(
        default=False, description="Send reasoning_content on every assistant turn, even if empty"
    )
    images: bool = Field(
        default=True, description="Send images; if false, the model gets a note in their place"
    )
    simple_schemas: bool = Field(
        default=False, description="Reduce tool schemas to the keywords that Gemini accepts"
    )
    system_role: Literal["system", "developer", "user"] = Field(
        default="system", description="The system prompt's role: system, developer or user"
    )
    stream_usage: bool = Field(
        default=True, description="Ask for token counts; turn off if stream_options is refused"
    )
    connect_timeout: Seconds = Field(default=10, description="Seconds to wait for a connection")
    idle_timeout: Seconds = Field(default=120, description="Seconds that the gateway may be silent")
    timeout: Seconds = Field(
        default=600, description="Seconds that one model has for a reply, retries included"
    )
    max_retries: int = Field(
        default=2, ge=0, le=20, description="Further tries after a failure that may pass"
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        tidied = {name: _tidy(name, value) for name, value in values.items()}
        given = {name: value for name, value in tidied.items() if value not in (None, "")}
        preset = dict(PRESETS.get(str(given.get("preset")), {}))
        if "api_key" in given:
            preset.pop("key_command", None)
        return preset | given

    @field_validator("preset")
    @classmethod
    def _known_preset(cls, name: str) -> str:
        return _one_of(name, PRESETS)

    @field_validator("dialect")
    @classmethod
    def _known_dialect(cls, name: str) -> str:
        return _one_of(name, dialects.names())

    @field_validator("api_url")
    @classmethod
    def _gateway_address(cls, url: str, info: ValidationInfo) -> str:
        if url:
            _check_url(url, "https://llm.example.com/v1")
        elif "preset" in info.data:  # A misspelt preset has been reported already.
            raise ValueError("is required: the gateway's URL, such as https://llm.example.com/v1")
        return url

    @field_validator("proxy")
    @classmethod
    def _proxy_address(cls, url: SecretStr) -> SecretStr:
        _check_url(url.get_secret_value(), "http://proxy.example.com:3128")
        return url

    @field_validator("model", "fallback_model")
    @classmethod
    def _model_name(cls, name: str, info: ValidationInfo) -> str:
        if "dialect" not in info.data:
            return name
        names_model = dialects.load(info.data["dialect"]).names_model
        if names_model and not name:
            raise ValueError("is required: the model's name, as the gateway lists it")
        if not names_model and info.field_name == "fallback_model":
            raise ValueError("can't be used with this dialect, whose requests name no model")
        return name

    @field_validator("extra_body", "extra_headers", mode="before")
    @classmethod
    def _json_object(cls, value: Any) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise ValueError('must be a JSON object, such as {"name": "value"}') from None

    @field_validator("api_key", "auth_scheme")
    @classmethod
    def _header_value(cls, value: SecretStr | str) -> SecretStr | str:
        check_header_value(value if isinstance(value, str) else value.get_secret_value())
        return value

    @field_validator("auth_header")
    @classmethod
    def _header_name(cls, name: str) -> str:
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name has no spaces or colons; an example is x-api-key")
        return name

    @field_validator("extra_headers")
    @classmethod
    def _headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            cls._header_name(name)
            cls._header_value(value)
        return headers

    @field_validator("key_command")
    @classmethod
    def _command(cls, command: str) -> str:
        shlex.split(command)
        return command

    @field_validator("ca_file")
    @classmethod
    def _certificates(cls, path: Path) -> Path:
        try:
            ssl.create_default_context(cafile=path.expanduser())
        except OSError:
            raise ValueError(f"{path} is not a readable file of PEM certificates") from None
        return path.expanduser()


def check_header_value(value: str) -> None:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("must be one line of plain ASCII; check it for stray characters")


def _tidy(name: str, value: Any) -> Any:
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if not isinstance(value, str):
        return value
    return value.strip().lower() if name in _CASELESS else value.strip()


def _one_of(name: str, known: Collection[str]) -> str:
    if name not in known:
        raise ValueError(f"must be one of: {', '.join(known)}")
    return name


def _check_url(url: str, example: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url or not url.isprintable():
        raise ValueError(f"must be an http:// or https:// URL, such as {example}")
