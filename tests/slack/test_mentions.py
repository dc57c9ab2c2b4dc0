import re
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
import pytest

from bot.playground.gateway import Hold
from tests.waiting import eventually


@pytest.mark.parametrize("transport", ["socket", "http"])
@pytest.mark.parametrize("dialect", ["openai", "token"])
async def test_a_mention_is_answered_in_its_thread_with_its_tool_activity(team, transport, dialect):
    settings = {"LLM_GATEWAY_DIALECT": dialect}
    if dialect == "token":
        settings["LLM_GATEWAY_API_URL"] = team.gateway.token_url
    if transport == "http":
        settings |= {"SLACK_APP_TOKEN": None, "SLACK_SIGNING_SECRET": team.slack.signing_secret}
    await team.start(**settings)

    question = await team.ask("What is 15 * 7?")

    answer = await team.answer_to(question)
    activity = await team.shown(question, "Calculated", "activity")
    assert "**105**" in answer.markdown
    assert re.fullmatch(r"✓ Calculated 15 \* 7 · <?\d\.\d s", *activity.context_lines)
    assert team.slack.thread(question) == [answer, activity]
    assert not any("tool_name" in version.markdown for version in answer.versions)


async def test_an_unsigned_request_is_refused(team):
    await team.start(SLACK_APP_TOKEN=None, SLACK_SIGNING_SECRET=team.slack.signing_secret)
    event = {"type": "app_mention", "channel": team.general.id, "user": team.alice.id, "ts": "1.0"}

    async with httpx.AsyncClient() as client:
        response = await client.post(
            f"{team.url}/slack/events", json={"type": "event_callback", "event": event}
        )

    assert response.status_code == 401
    assert await team.query("SELECT FROM turns") == []


async def test_socket_mode_opens_no_door_over_http(team):
    await team.start()

    async with httpx.AsyncClient() as client:
        assert (await client.post(f"{team.url}/slack/events", json={})).status_code == 404


async def test_a_thread_is_remembered_after_a_restart_and_kept_apart_from_others(team):
    await team.start()
    team.gateway.script("Noted.", "Hello.", "Heron.")
    first = await team.ask("The project is called Heron.")
    await team.answer_to(first)
    await team.answer_to(await team.ask("Something else entirely."))
    await team.stop()

    await team.start()
    await team.answer_to(await team.ask("What is it called?", thread=first))

    assert team.gateway.requests[-1].questions == [
        "Alice: The project is called Heron.",
        "Alice: What is it called?",
    ]
    assert len(await team.query("SELECT DISTINCT thread_id FROM checkpoints")) == 2


async def test_the_model_knows_who_asks_the_date_and_their_time_zone(team):
    await team.start()
    team.gateway.script("Hello.")
    dates = {f"{datetime.now(ZoneInfo('Europe/Paris')):%Y-%m-%d}"}

    await team.answer_to(await team.ask("Hello"))

    dates.add(f"{datetime.now(ZoneInfo('Europe/Paris')):%Y-%m-%d}")
    prompt = team.gateway.requests[0].system
    assert "Alice is asking" in prompt
    assert "Europe/Paris" in prompt
    assert any(date in prompt for date in dates)


async def test_retries_twins_edits_and_link_previews_give_one_answer(team):
    await team.start()
    team.gateway.script("Once.")
    question = await team.ask("See <https://example.com>")
    await team.slack.redeliver(question)
    answer = await team.answer_to(question)

    await team.slack.redeliver(question)
    await team.slack.add_link_preview(question, "https://example.com")
    await team.alice.edit(question, f"{team.slack.mention} Never mind")
    await team.idle()

    assert team.slack.thread(question) == [answer]
    assert len(team.gateway.requests) == 1


async def test_a_threads_messages_are_answered_in_order(team):
    await team.start()
    first_reply = Hold(then="Answer to 0")
    team.gateway.script(first_reply)
    team.gateway.respond = lambda request: f"Answer to {request.question[-1]}"
    root = await team.ask("Question 0")
    later = [await team.ask(f"Question {number}", thread=root) for number in (1, 2, 3)]

    first_reply.release()
    await team.answer_to(later[-1])

    assert [reply.markdown for reply in team.slack.thread(root) if reply.tags] == [
        f"Answer to {number}" for number in range(4)
    ]


async def test_a_question_is_stored_before_it_is_acknowledged(team):
    await team.start()
    team.gateway.script(Hold())

    question = await team.ask("Hello")

    assert all(delivery.acknowledged for delivery in question.deliveries)
    assert await team.query("SELECT content ->> 'text' FROM turns") == [(question.text,)]
    await team.alice.say(team.general, "stop", thread=question)


async def test_usage_is_stored_for_the_turn_and_feedback_costs_no_slack_call(team):
    await team.start()
    question = await team.ask("What is 15 * 7?")
    answer = await team.answer_to(question)
    await team.idle()
    calls_before = len(team.slack.calls)

    await team.alice.click(answer, "Not helpful")
    await team.alice.click(answer, "Helpful")
    await team.bob.click(answer, "Not helpful")

    ((used_in, used_out),) = await team.query("SELECT input_tokens, output_tokens FROM turns")
    assert used_in > used_out > 0
    assert await team.query("SELECT person, helpful FROM feedback ORDER BY helpful") == [
        (team.bob.id, False),
        (team.alice.id, True),
    ]
    assert len(team.slack.calls) == calls_before


async def test_bobbin_reconnects_when_slack_closes_the_socket(team):
    await team.start()

    await team.slack.disconnect()
    await eventually(lambda: len(team.slack.calls_to("apps.connections.open")) > 1)
    await team.slack.connected()

    await team.answer_to(await team.ask("What is 1 + 1?"))
