"""The settings, read once from the environment and `.env`."""

import ipaddress
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import (
    BaseModel,
    DirectoryPath,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
)

from bot.config import Config, load_config, plain_cause
from bot.embedded_postgres import default_home
from bot.errors import BobbinError
from bot.integrations import IntegrationSettings, McpConfigError
from bot.integrations.mcp_config import is_web_address
from bot.operating.env_file import EnvFile
from bot.operating.spelling import misspelt
from gateway_client import GatewayOptions

Need = Literal["slack", "listening", "gateway", "database_url"]
Model = TypeVar("Model", bound=BaseModel)

GATEWAY_PREFIX = "LLM_GATEWAY_"

# libpq would take part of such a password for the host, and quote it in its error.
_UNENCODED_PASSWORD = re.compile(r"postgres(ql)?://[^@/]*[@/][^?]*@")


class SettingsError(BobbinError):
    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        listed = "".join(f"\n  - {problem}" for problem in self.problems)
        super().__init__(
            f"Some settings are missing or wrong:{listed}\n"
            "Settings come from the environment or .env; `bobbin setup` asks for the main ones."
        )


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
    bobbin_retention_days: int | None = Field(
        None, ge=1, le=36_500, description="Days after which an idle conversation is deleted"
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

    @field_validator("bobbin_host")
    @classmethod
    def _is_host(cls, host: str) -> str:
        if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host, re.ASCII):
            try:
                ipaddress.ip_address(host)
            except ValueError:
                raise ValueError("must be an address such as 127.0.0.1, with no port") from None
        return host

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value()
        is_keywords = "=" in text and "://" not in text
        if not (text.startswith(("postgres://", "postgresql://")) or is_keywords):
            raise ValueError("must look like postgresql://user:password@host/database")
        if _UNENCODED_PASSWORD.match(text):
            raise ValueError("in the user and password, write @ as %40 and / as %2F")
        return url

    @field_validator("bobbin_home", "bobbin_config", "workspace_dir", mode="before")
    @classmethod
    def _absolute(cls, path: str) -> Path:
        return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises)


def variables(model: type[BaseModel]) -> dict[str, str]:
    """The name of the environment variable for each of the model's fields."""
    prefix = GATEWAY_PREFIX if model is GatewayOptions else ""
    return {field: prefix + field.upper() for field in model.model_fields}


def known_variables() -> list[str]:
    return [*variables(Settings).values(), *variables(GatewayOptions).values()]


def read_environment() -> dict[str, str]:
    """`.env` in the working folder, under the process's own variables. Empty means unset."""
    environment, problems = survey_environment()
    if problems:
        raise SettingsError(problems)
    return environment


def survey_environment() -> tuple[dict[str, str], list[str]]:
    """As much as can be read, and what is wrong with `.env`."""
    try:
        file = EnvFile.read()
        in_file, problems = file.values, list(file.problems())
    except BobbinError as error:
        in_file, problems = {}, [str(error)]
    merged = in_file | dict(os.environ)
    environment = {name: value.strip() for name, value in merged.items() if value.strip()}
    return environment, [*problems, *misspelt(in_file, known_variables(), environment)]


def has_gateway(environment: Mapping[str, str]) -> bool:
    return any(GATEWAY_PREFIX + name in environment for name in ("API_URL", "PRESET"))


def load_settings(*needs: Need, environment: Mapping[str, str] | None = None) -> Settings:
    """Raises one `SettingsError` that names everything missing or wrong."""
    environment, problems = survey_environment() if environment is None else (environment, [])
    problems += _missing(needs, environment)
    with _noted(problems):
        settings = read_group(Settings, environment)
    with _noted(problems):
        # Rules that span these are skipped above if any other setting is wrong.
        integrations = read_group(IntegrationSettings, environment)
        if "gateway" in needs and integrations.mcp_config:
            _check_mcp_variables(integrations.mcp_config, environment)
    with _noted(problems):
        has_one = "gateway" in needs or has_gateway(environment)
        gateway = read_group(GatewayOptions, environment) if has_one else None
    with _noted(problems):
        config = read_config(environment)
    if problems:
        raise SettingsError(problems)
    settings._environment, settings._gateway, settings._config = environment, gateway, config
    return settings


def read_group(model: type[Model], environment: Mapping[str, str]) -> Model:
    """The settings that are fields of this model. Raises `SettingsError`."""
    names = variables(model)
    given = {field: environment[name] for field, name in names.items() if name in environment}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise SettingsError(_explain(error, names)) from None


def read_config(environment: Mapping[str, str]) -> Config:
    path = environment.get("BOBBIN_CONFIG")
    return load_config(Settings._absolute(path) if path else None)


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


def _check_mcp_variables(path: Path, environment: Mapping[str, str]) -> None:
    from bot.integrations.configured import configured_plans

    configured_plans(path, environment)


@contextmanager
def _noted(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        problems += error.problems
    except (BobbinError, McpConfigError) as error:
        problems += str(error).splitlines()


def _explain(error: ValidationError, names: Mapping[str, str]) -> Iterator[str]:
    for each in error.errors():
        name = names[str(each["loc"][0])] if each["loc"] else ""
        for cause in plain_cause(each).splitlines():
            yield cause if cause.startswith(name) else f"{name}: {cause}"


def _starting(token: SecretStr, prefix: str, where: str) -> SecretStr:
    if not token.get_secret_value().startswith(prefix):
        raise ValueError(f"must start with {prefix}; it is {where} in the Slack app's settings")
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("has a space or a stray character in it; copy it again")
    return token
