"""The Slack app's manifest."""

from typing import Any

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "users:read",
)
_EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim")


def manifest(public_url: str | None = None) -> dict[str, Any]:
    """For Socket Mode or, given the address at which Slack can reach Bobbin, for HTTP."""
    url = public_url and public_url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
    request_url = {"request_url": url} if url else {}
    command = {
        "command": "/bobbin",
        "description": "Ask Bobbin in a new thread",
        "usage_hint": "your question, or help",
        "should_escape": True,
    }
    return {
        "display_information": {"name": "Bobbin", "description": "Answers questions in threads"},
        "features": {
            "bot_user": {"display_name": "Bobbin", "always_online": True},
            "app_home": {
                "home_tab_enabled": False,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [command | ({"url": url} if url else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": not url,
            "event_subscriptions": {"bot_events": list(_EVENTS), **request_url},
            "interactivity": {"is_enabled": True, **request_url},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
