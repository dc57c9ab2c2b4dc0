"""The settings that turn integrations on."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from bot.integrations.mcp_config import is_web_address, read_mcp_config

_JIRA_CLOUD = (".atlassian.net", ".atlassian.com", ".jira.com")


class IntegrationSettings(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    tavily_api_key: SecretStr | None = Field(None, description="Turns on web search and reading.")
    tavily_api_url: str | None = Field(None, description="Another address for Tavily's API.")
    figma_api_key: SecretStr | None = Field(
        None, description="Turns on Figma: a token with the scope file_content:read."
    )
    figma_api_url: str | None = Field(
        None, description="Another address for Figma's API, ending /v1."
    )
    jira_url: str | None = Field(
        None, description="Turns on Jira: the site, such as https://example.atlassian.net."
    )
    jira_username: str | None = Field(None, description="Jira Cloud: the account's email address.")
    jira_api_token: SecretStr | None = Field(None, description="Jira Cloud: the account's token.")
    jira_personal_token: SecretStr | None = Field(
        None, description="Jira Data Center: a personal access token."
    )
    mcp_config: Path | None = Field(None, description="A JSON file that lists `mcpServers`.")

    @field_validator(
        "tavily_api_key",
        "tavily_api_url",
        "figma_api_key",
        "figma_api_url",
        "jira_url",
        "jira_username",
        "jira_api_token",
        "jira_personal_token",
        "mcp_config",
        mode="before",
    )
    @classmethod
    def _blank_integration_is_off(cls, value: object) -> object:
        return value.strip() or None if isinstance(value, str) else value

    @field_validator("tavily_api_url", "figma_api_url", "jira_url")
    @classmethod
    def _check_integration_address(cls, url: str | None) -> str | None:
        if url and not is_web_address(url):
            raise ValueError("must be an address that starts with https:// or http://")
        return url and url.rstrip("/")

    @field_validator("mcp_config")
    @classmethod
    def _check_mcp_config(cls, path: Path | None) -> Path | None:
        if path:
            path = path.expanduser().absolute()
            read_mcp_config(path)
        return path

    @model_validator(mode="after")
    def _check_jira_credentials(self) -> Self:
        if not self.jira_url:
            if self.jira_api_token or self.jira_personal_token:
                raise ValueError("A Jira token is set but JIRA_URL is not. Set it to your site.")
            return self
        pair = {"JIRA_USERNAME": self.jira_username, "JIRA_API_TOKEN": self.jira_api_token}
        missing = " and ".join(name for name, value in pair.items() if not value)
        if missing and (urlsplit(self.jira_url).hostname or "").endswith(_JIRA_CLOUD):
            raise ValueError(f"JIRA_URL is a Jira Cloud site, so set {missing} too.")
        if missing and not self.jira_personal_token:
            raise ValueError(f"JIRA_URL needs credentials: set JIRA_PERSONAL_TOKEN, or {missing}.")
        return self
