"""The settings, read once from the environment and `.env`."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal, TypeVar

from dotenv import dotenv_values
from pydantic import (
    BaseModel,
    DirectoryPath,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
)

from bot.config import Config, load_config
from bot.embedded_postgres import default_home
from bot.errors import BobbinError
from bot.integrations import IntegrationSettings
from bot.integrations.mcp_config import is_web_address
from gateway_client import GatewayOptions

Need = Literal["slack", "listening", "gateway", "database_url"]
Model = TypeVar("Model", bound=BaseModel)

GATEWAY_PREFIX = "LLM_GATEWAY_"


class Settings(IntegrationSettings):
    """Each field is the environment variable of the same name, in capitals."""

    slack_bot_token: SecretStr | None = Field(None, description="The bot's token, xoxb-…")
    slack_app_token: SecretStr | None = Field(
        None, description="For Socket Mode: an app-level token, xapp-…"
    )
    slack_signing_secret: SecretStr | None = Field(
        None, description="For HTTP at /slack/events, instead of Socket Mode"
    )
    slack_api_url: str = Field("https://slack.com/api/", description="The Web API's base")
    slack_rate_scale: float = Field(1, gt=0, le=1e6, description="Multiplies every Slack budget")
    database_url: SecretStr | None = Field(
        None, description="Any Postgres 15+; unset, an embedded one under BOBBIN_HOME"
    )
    bobbin_home: Path = Field(default_factory=default_home, description="Local data and downloads")
    bobbin_config: Path | None = Field(
        None, description="The path of bobbin.toml; unset, the working folder's, if there is one"
    )
    bobbin_host: str = Field("0.0.0.0", description="The address that the HTTP server listens on")
    port: int = Field(3000, ge=0, le=65535, description="The HTTP server's port")
    bobbin_api_key: SecretStr | None = Field(
        None, description="The bearer key for /kickoff and /api/agent/chat; unset, they are off"
    )
    workspace_dir: DirectoryPath | None = Field(
        None, description="A team folder that the file tools see as workspace/"
    )

    _environment: Mapping[str, str] = PrivateAttr({})
    _gateway: GatewayOptions | None = PrivateAttr(None)
    _config: Config = PrivateAttr(Config())

    @property
    def environment(self) -> Mapping[str, str]:
        """All that was read, for the `${VAR}`s of MCP_CONFIG."""
        return self._environment

    @property
    def gateway(self) -> GatewayOptions:
        if self._gateway is None:
            raise BobbinError("No gateway is set. Set LLM_GATEWAY_API_URL, or run `bobbin setup`.")
        return self._gateway

    @property
    def config(self) -> Config:
        return self._config

    @field_validator("slack_bot_token")
    @classmethod
    def _is_bot_token(cls, token: SecretStr) -> SecretStr:
        return _starting(token, "xoxb-", "the Bot User OAuth Token under OAuth & Permissions")

    @field_validator("slack_app_token")
    @classmethod
    def _is_app_token(cls, token: SecretStr) -> SecretStr:
        return _starting(token, "xapp-", "an app-level token under Basic Information")

    @field_validator("slack_api_url")
    @classmethod
    def _is_api_base(cls, url: str) -> str:
        if not is_web_address(url):
            raise ValueError("must be an address such as https://slack.com/api/")
        return url.rstrip("/") + "/"

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value()
        is_keywords = "=" in text and "://" not in text
        if not (text.startswith(("postgres://", "postgresql://")) or is_keywords):
            raise ValueError("must look like postgresql://user:password@host/database")
        return url

    @field_validator("bobbin_home", "bobbin_config", "workspace_dir", mode="before")
    @classmethod
    def _absolute(cls, path: str) -> Path:
        return Path(path).expanduser().absolute()


def read_environment() -> dict[str, str]:
    """`.env` in the working folder, under the process's own variables. Empty means unset."""
    try:
        # A "$" in a password is just a character.
        in_file = dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError):
        raise BobbinError("Can't read .env. Check its permissions, and save it as UTF-8.") from None
    in_capitals = {name.upper(): value for name, value in in_file.items()}
    merged = in_capitals | in_file | dict(os.environ)
    return {name: value.strip() for name, value in merged.items() if value and value.strip()}


def has_gateway(environment: Mapping[str, str]) -> bool:
    return any(GATEWAY_PREFIX + name in environment for name in ("API_URL", "PRESET"))


def load_settings(*needs: Need, environment: Mapping[str, str] | None = None) -> Settings:
    """Raises one `BobbinError` that names everything missing or wrong."""
    environment = read_environment() if environment is None else environment
    problems = list(_missing(needs, environment))
    settings = _read(Settings, "", environment, problems)
    gateway = None
    if "gateway" in needs or has_gateway(environment):
        gateway = _read(GatewayOptions, GATEWAY_PREFIX, environment, problems)
    try:
        path = environment.get("BOBBIN_CONFIG")
        config = load_config(Path(path).expanduser() if path else None)
    except BobbinError as error:
        problems += str(error).splitlines()
    if problems or settings is None:
        listed = "".join(f"\n  - {problem}" for problem in problems)
        raise BobbinError(
            f"Some settings are missing or wrong:{listed}\n"
            "Set them in the environment or in .env; `bobbin setup` asks for the main ones."
        )
    settings._environment, settings._gateway, settings._config = environment, gateway, config
    return settings


def _missing(needs: Collection[Need], environment: Mapping[str, str]) -> Iterator[str]:
    if "slack" in needs and "SLACK_BOT_TOKEN" not in environment:
        yield "SLACK_BOT_TOKEN: is required: the app's Bot User OAuth Token, xoxb-…"
    if "listening" in needs and not environment.keys() & {
        "SLACK_APP_TOKEN",
        "SLACK_SIGNING_SECRET",
    }:
        yield "SLACK_APP_TOKEN (for Socket Mode) or SLACK_SIGNING_SECRET (for HTTP): set one"
    if "database_url" in needs and "DATABASE_URL" not in environment:
        yield "DATABASE_URL: is required here, where an embedded Postgres would be lost"


def _read(
    model: type[Model], prefix: str, environment: Mapping[str, str], problems: list[str]
) -> Model | None:
    names = {field: prefix + field.upper() for field in model.model_fields}
    try:
        return model.model_validate(
            {field: environment[name] for field, name in names.items() if name in environment}
        )
    except ValidationError as error:
        for each in error.errors():
            name = f"{names[str(each['loc'][0])]}: " if each["loc"] else ""
            problems.append(name + each["msg"].removeprefix("Value error, "))
        return None


def _starting(token: SecretStr, prefix: str, where: str) -> SecretStr:
    if not token.get_secret_value().startswith(prefix):
        raise ValueError(f"must start with {prefix}; it is {where} in the Slack app's settings")
    return token
