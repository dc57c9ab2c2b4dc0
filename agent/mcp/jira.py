"""The tools of mcp-atlassian that Bobbin offers, with labels in Jira's words."""

import json
import re
from dataclasses import replace

from agent.mcp.server import Server
from agent.mcp.tools import server_tool, succeeded
from agent.mcp.types import Listing
from agent.tool import Arguments, Tool, ToolContext, ToolResult, label

LABELS = {
    "jira_search": ("Searching Jira", "Searched Jira"),
    "jira_get_issue": ("Reading {issue_key} in Jira", "Read {issue_key} in Jira"),
    "jira_get_transitions": (
        "Checking where {issue_key} can move in Jira",
        "Checked where {issue_key} can move in Jira",
    ),
    "jira_create_issue": ("Creating an issue in Jira", "Created an issue in Jira"),
    "jira_add_comment": ("Commenting on {issue_key} in Jira", "Commented on {issue_key} in Jira"),
    "jira_transition_issue": ("Moving {issue_key} in Jira", "Moved {issue_key} in Jira"),
}

# mcp-atlassian words every failure alike, even a lost answer or a failure to read back an issue
# that it has just made. So a failed write is in doubt unless it is plainly a refusal.
_REFUSED = re.compile(
    r"validation error|\b(required|invalid|not valid|cannot be set|must be)\b"
    r"|authenticat|unauthorized",
    re.IGNORECASE,
)
_NO_SUCH_ISSUE = re.compile(r"does not exist", re.IGNORECASE)
_BROKEN = re.compile(r"timed out|connection|server error|gateway|upstream", re.IGNORECASE)


def jira_tool(site: str, server: Server, listing: Listing) -> Tool:
    async def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        # jira_get_transitions gives ids as numbers, and jira_transition_issue refuses numbers.
        if isinstance(arguments.get("transition_id"), int):
            arguments = arguments | {"transition_id": str(arguments["transition_id"])}
        reply = await server.call(listing, arguments)
        if reply.failed and not listing.read_only and not _is_refusal(listing.name, reply.text):
            reply = replace(reply, may_have_run=True)
        return _result(site, listing.name, succeeded(reply).text)

    doing, done = LABELS[listing.name]
    return replace(
        server_tool(server, listing),
        name=listing.name,
        run=run,
        doing=label(doing),
        done=label(done),
    )


def _is_refusal(tool: str, failure: str) -> bool:
    if _NO_SUCH_ISSUE.search(failure):
        # An account may be allowed to create an issue that it is not allowed to see.
        return tool != "jira_create_issue" or "issue does not exist" not in failure.lower()
    return bool(_REFUSED.search(failure)) and not _BROKEN.search(failure)


def _result(site: str, tool: str, text: str) -> ToolResult:
    if tool not in ("jira_create_issue", "jira_transition_issue"):
        return ToolResult(text)
    match tool, json.loads(text):
        case "jira_create_issue", {"issue": {"key": key}}:
            return ToolResult(f"{text}\nLink: {site}/browse/{key}", label=f"Created {key} in Jira")
        case "jira_transition_issue", {"issue": {"key": key, "status": {"name": status}}}:
            return ToolResult(text, label=f"Moved {key} to {status} in Jira")
    return ToolResult(text)
