"""What each route takes, gives and refuses."""

import base64
import json

from bot.api.bodies import BODY_LIMIT
from bot.playground.gateway import Break, Call, Fail
from tests.api.caller import KEY, assistant, seen_by_model, text_of, user

ROUTES = ("/kickoff", "/api/agent/chat")
VALID = {"message": "hi", "messages": [user("hi")]}


async def test_only_the_bearer_key_gets_in(team, api):
    for header in ("", "Bearer", "Bearer wrong", f"Basic {KEY}", KEY, f"Bearer {KEY}x"):
        api.http.headers["Authorization"] = header
        for route in ROUTES:
            assert (await api.post(route, VALID)).status_code == 401
    assert not team.gateway.requests


async def test_without_a_key_the_routes_are_off(start):
    api = await start(BOBBIN_API_KEY=None)
    assert [(await api.post(route, VALID)).status_code for route in ROUTES] == [404, 404]


async def test_a_bad_body_is_refused_with_its_cause(team, api):
    cases = [
        *((route, body, "not valid JSON") for route in ROUTES for body in (b"", b"{", b"\xff")),
        ("/kickoff", b"[" * 100_000, "not valid JSON"),
        ("/kickoff", [], "JSON object"),
        ("/kickoff", {}, "messages: Field required"),
        ("/kickoff", {"messages": []}, "at least 1 item"),
        ("/kickoff", {"messages": [user("hi")] * 5001}, "at most 5000"),
        ("/kickoff", {"messages": [user(" ")]}, "must end with a user message"),
        ("/kickoff", {"messages": [user("a"), assistant("b")]}, "must end with a user message"),
        ("/kickoff", {"messages": ["hi"]}, "messages.0: Input should be an object."),
        ("/kickoff", {"messages": [user(7)]}, "messages.0.content"),
        ("/kickoff", {"messages": [{"role": "tool", "content": "x"}]}, "messages.0.role"),
        ("/kickoff", VALID | {"thread_id": {}}, "thread_id"),
        ("/api/agent/chat", {"message": " "}, "message: must not be empty"),
        ("/api/agent/chat", VALID | {"specialist": "chef"}, "Choose from general, researcher"),
        ("/api/agent/chat", VALID | {"runbook": "deploy"}, "None is declared"),
    ]
    for route, body, cause in cases:
        response = await api.post(route, body)
        assert (response.status_code, cause in response.json()["error"]) == (400, True), cause
    for route in ROUTES:
        assert (await api.post(route, b" " * (BODY_LIMIT + 1))).status_code == 413
    assert not team.gateway.requests


async def test_the_stream_is_ascii_lines_that_all_carry_the_ids(team, api):
    team.gateway.script(Call("calculator", {"expression": "1+1"}, text="Hm."), "Zwei\u2028二")
    response = await api.post("/kickoff", {"messages": [user("1+1?")], "namespace": "ignored"})

    assert response.headers["Content-Type"] == "application/x-ndjson"
    assert response.headers["Cache-Control"] == "no-cache"
    events = [json.loads(line) for line in response.content.decode("ascii").splitlines()]
    assert text_of(events) == "Hm.\n\nZwei\u2028二"
    assert len({(each["message_id"], each["thread_id"], each["run_id"]) for each in events}) == 1


async def test_a_session_goes_on_and_no_session_is_never_shared(team, api):
    team.gateway.script("One.", "Two.", "Three.")
    first = (await api.chat("first")).json()
    second = (await api.chat("second", sessionId="", checklist=None)).json()
    assert seen_by_model(team) == ["second"]
    assert first["sessionId"] != second["sessionId"]

    await api.chat("third", sessionId=first["sessionId"])
    assert seen_by_model(team) == ["first", "One.", "third"]


async def test_any_id_names_a_conversation_of_its_own_and_none_opens_slack(team, api):
    await team.answer_to(await team.ask("the plan is secret"))
    ((in_slack,),) = await team.query("SELECT id FROM conversations")
    team.gateway.respond = lambda _: "Fine."

    for id in (in_slack, "a\x00", "a\ud800", "a\ud801", "a\ufffd", "x" * 100_000):
        events = await api.kickoff(user("hi \x00\ud800"), thread_id=id, run_id=id)
        assert (events[-1]["type"], events[-1]["thread_id"], events[-1]["run_id"]) == (
            "done",
            id,
            id,
        )
        assert seen_by_model(team) == ["hi \ufffd\ufffd"]


async def test_a_failure_is_a_500_or_a_last_error_event(team, api):
    team.gateway.script(Fail(401), Break("Half an "), Break("Half an "), "A whole answer.")
    response = await api.chat("hi")
    assert (response.status_code, response.json()["success"]) == (500, False)
    assert "key" in response.json()["error"].lower()

    events = await api.kickoff(user("hi"))
    assert events[-1]["type"] == "error" and events[-1]["message"]
    assert not {"text_end", "done"} & {each["type"] for each in events}

    assert (await api.chat("hi")).json()["response"] == "A whole answer."


async def test_a_tool_that_needs_approval_is_refused_with_the_reason(team, start, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    api = await start(WORKSPACE_DIR=workspace)
    team.gateway.script(Call("write_file", {"path": "workspace/a.md", "content": "x"}), "I can't.")

    (result,) = [e for e in await api.kickoff(user("write")) if e["type"] == "tool_result"]
    assert result["outcome"] == "denied" and "needs a person's approval" in result["result"]
    assert not list(workspace.iterdir())


async def test_a_runbook_a_hand_off_and_a_file_arrive_with_done(team, start):
    api = await start('[runbooks.Report]\nsteps = ["Write it"]\nprompt = "Be brief."')
    team.gateway.script(
        Call("hand_off", {"specialist": "analyst"}),
        Call("write_file", {"path": "a.md", "content": "draft"}),
        Call("edit_file", {"path": "a.md", "old": "draft", "new": "final"}),
        Call("complete_checklist_item", {"item": "Write it"}),
        "Done.",
    )
    *_, done = await api.kickoff(user("For May."), runbook="report")

    assert team.gateway.requests[0].question == "Run the Report runbook. Be brief. For May."
    assert done["specialist"] == "analyst"
    assert done["checklist"] == [{"text": "Write it", "state": "done", "reason": ""}]
    assert [(f["name"], base64.b64decode(f["base64"])) for f in done["files"]] == [
        ("a.md", b"final")
    ]


async def test_a_remembered_fact_stays_in_its_conversation(team, api):
    team.gateway.script(Call("remember", {"fact": "Tea at four"}), "Noted.", "Four.", "No idea.")
    await api.chat("remember it", sessionId="mine")
    await api.chat("when?", sessionId="mine")
    assert "Tea at four" in team.gateway.requests[-1].system
    await api.chat("when?", sessionId="yours")
    assert "Tea at four" not in team.gateway.requests[-1].text
