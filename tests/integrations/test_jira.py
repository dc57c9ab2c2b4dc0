"""The real mcp-atlassian, against the Jira stand-in."""

import asyncio
import json

import pytest
import pytest_asyncio

from agent.tool import OutcomeUnknown, ToolError
from bot.playground.services import JiraStandIn
from tests.integrations.kit import call, connected, context_for, own_server
from tests.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

TICKET = {"project_key": "DEMO", "summary": "Darken the price", "issue_type": "Task"}
WRITES = {
    "jira_create_issue": TICKET,
    "jira_add_comment": {"issue_key": "DEMO-1", "body": "Looks good"},
    "jira_transition_issue": {"issue_key": "DEMO-1", "transition_id": "21"},
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def jira():
    async with JiraStandIn().running() as jira:
        yield jira


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bobbin(jira):
    async with connected(**jira.settings) as integrations:
        yield integrations


@pytest.fixture(autouse=True)
def healthy(jira):
    jira.writes.clear()
    jira.drop_answers = jira.refuse_reads = False


async def test_a_short_list_of_tools_is_offered_and_writes_need_approval(bobbin):
    asks = {tool.name: tool.needs_approval({}, context_for()) for tool in bobbin.tools()}

    reads = ["jira_search", "jira_get_issue", "jira_get_transitions"]
    assert asks == dict.fromkeys(reads, False) | dict.fromkeys(WRITES, True)
    assert [(each.name, each.tools, each.problem) for each in bobbin.status()] == [("jira", 6, "")]


async def test_an_issue_is_created_discussed_moved_and_found(bobbin, jira):
    key = f"DEMO-{len(jira.issues) + 1}"

    created = await call(
        bobbin, "jira_create_issue", **TICKET, description="Too pale", assignee=None
    )
    await call(bobbin, "jira_add_comment", issue_key=key, body="Fixed in the design")
    moves = json.loads((await call(bobbin, "jira_get_transitions", issue_key=key)).text)
    [done] = [move["id"] for move in moves if move["name"] == "Done"]
    moved = await call(bobbin, "jira_transition_issue", issue_key=key, transition_id=done)
    found = await call(bobbin, "jira_search", jql='project = DEMO AND status = "Done"')
    read = await call(bobbin, "jira_get_issue", issue_key=key, fields="*all")

    assert created.label == f"Created {key} in Jira"
    assert created.text.endswith(f"Link: {jira.url}/browse/{key}")
    assert moved.label == f"Moved {key} to Done in Jira"
    assert [issue["key"] for issue in json.loads(found.text)["issues"]] == [key]
    assert "Too pale" in read.text and "Fixed in the design" in read.text
    assert [write.action for write in jira.writes] == ["create", "comment", "transition"]


@pytest.mark.parametrize(
    ("tool", "wrong", "cause"),
    [
        ("jira_create_issue", {"issue_type": "Wish"}, "valid issue type"),
        ("jira_create_issue", {"project_key": "NOPE"}, "valid project"),
        ("jira_create_issue", {"summary": None}, "summary"),
        ("jira_add_comment", {"issue_key": "DEMO-504"}, "Does Not Exist"),
        ("jira_transition_issue", {"transition_id": "99"}, "not valid"),
    ],
)
async def test_a_refused_write_is_a_plain_error(bobbin, jira, tool, wrong, cause):
    with pytest.raises(ToolError, match=cause) as raised:
        await call(bobbin, tool, **WRITES[tool] | wrong)

    assert type(raised.value) is ToolError
    assert jira.writes == []


@pytest.mark.parametrize("tool", WRITES)
async def test_a_write_whose_answer_jira_drops_has_an_unknown_outcome(bobbin, jira, tool):
    jira.drop_answers = True

    with pytest.raises(OutcomeUnknown):
        await call(bobbin, tool, **WRITES[tool])

    assert len(jira.writes) == 1


@pytest.mark.parametrize("tool", ["jira_create_issue", "jira_transition_issue"])
async def test_a_write_that_cannot_be_read_back_is_not_called_a_failure(bobbin, jira, tool):
    with jira.holding_writes():
        writing = asyncio.create_task(call(bobbin, tool, **WRITES[tool]))
        await eventually(lambda: jira.writes)
        jira.refuse_reads = True

    with pytest.raises(OutcomeUnknown):
        await writing


async def test_a_wrong_token_is_named(bobbin, jira, monkeypatch):
    monkeypatch.setattr(jira, "token", "another")

    for tool, arguments in {**WRITES, "jira_get_issue": {"issue_key": "DEMO-1"}}.items():
        with pytest.raises(ToolError, match=r"(?i)authenticat|unauthorized") as raised:
            await call(bobbin, tool, **arguments)
        assert type(raised.value) is ToolError


async def test_a_server_killed_in_mid_write_writes_once_and_comes_back(bobbin, jira):
    with jira.holding_writes():
        writing = asyncio.create_task(call(bobbin, "jira_create_issue", **TICKET))
        await eventually(lambda: jira.writes)
        own_server("mcp-atlassian").kill()
        with pytest.raises(OutcomeUnknown):
            await writing

    read = await call(bobbin, "jira_get_issue", issue_key=jira.writes[0].issue)

    assert "Darken the price" in read.text
    assert len(jira.writes) == 1
