"""Order, stopping, shutdown and accounting."""

import asyncio
from contextlib import AsyncExitStack, suppress

import httpx
import pytest

from agent.prompt import STOPPED
from bot.api import api_routes
from bot.background import running
from bot.core import open_core
from bot.playground.gateway import Hold
from bot.settings import load_settings
from bot.turns.direct import DirectTurns
from bot.turns.leases import Leases
from bot.web import serving
from tests.api.caller import KEY, open_caller, seen_by_model, text_of, user
from tests.waiting import eventually


@pytest.fixture
async def replica(team, database):
    """A second replica's API, with leases of its own, and its `direct` within reach."""
    settings = load_settings("gateway", environment=team.environment())
    async with AsyncExitStack() as stack:
        enter, leases = stack.enter_async_context, Leases(database)
        core = await enter(open_core(settings, database))
        await enter(running(leases.keep()))
        direct = DirectTurns(database, leases, core, settings.config)
        await enter(serving(api_routes(KEY, direct), "127.0.0.1", settings.port))
        stack.push_async_callback(direct.drain, 0)
        caller = await enter(open_caller(f"http://127.0.0.1:{settings.port}"))
        caller.direct = direct
        yield caller


async def until(events, kind):
    return await anext(event async for event in events if event["type"] == kind)


async def test_turns_in_one_conversation_never_overlap_across_replicas(team, api, replica):
    team.gateway.script(held := Hold("One", then="."), "Elsewhere.", "Two.")
    first = asyncio.create_task(api.kickoff(user("first")))
    await held.reached()

    async with replica.stream(user("second")) as second:
        await until(second, "text_start")
        assert text_of(await replica.kickoff(user("other"), thread_id="other")) == "Elsewhere."
        held.release()
        await until(second, "done")

    assert text_of(await first) == "One."
    assert seen_by_model(team) == ["first", "One.", "second"]


async def test_a_disconnect_stops_the_run_and_keeps_the_conversation(team, api):
    team.gateway.script(Hold("Once"), waited_for := Hold(), "Sure.")
    async with api.stream(user("a story")) as events:
        await until(events, "text_delta")
    await eventually(lambda: team.gateway.requests[0].closed_early)

    waiting = asyncio.create_task(api.chat("a poem", sessionId="thread"))
    await waited_for.reached()
    waiting.cancel()
    await eventually(lambda: team.gateway.requests[1].closed_early)

    await api.kickoff(user("go on"))
    assert seen_by_model(team)[:3] == ["a story", "Once", STOPPED]
    states = await team.query("SELECT state FROM turns ORDER BY asked_at")
    assert states == [("stopped",), ("stopped",), ("done",)]


async def test_a_shutdown_refuses_new_requests_and_lets_running_ones_finish(team, replica):
    team.gateway.script(held := Hold("Nearly", then=" there."))
    running_request = asyncio.create_task(replica.kickoff(user("hi")))
    await held.reached()
    draining = asyncio.create_task(replica.direct.drain())

    assert (await replica.chat("too late")).status_code == 503
    held.release()
    assert text_of(await running_request) == "Nearly there."
    await draining


async def test_a_shutdown_fails_a_slow_run_and_frees_its_conversation(team, replica):
    team.gateway.script(held := Hold("Slow"))
    slow = asyncio.create_task(replica.kickoff(user("hi")))
    await held.reached()
    await replica.direct.drain(seconds=0)

    assert "shutting down" in (await slow)[-1]["message"]
    assert await team.query("SELECT lease_until FROM conversations") == [(None,)]


async def test_a_run_whose_conversation_is_taken_over_ends_with_an_error(team, replica):
    team.gateway.script(held := Hold("Mine", then="."))
    request = asyncio.create_task(replica.kickoff(user("hi")))
    await held.reached()
    await team.query("UPDATE conversations SET ownership = ownership + 1")
    held.release()
    assert (await request)[-1]["type"] == "error"


async def test_a_crash_leaves_nothing_for_the_queue_and_a_retry_is_answered(team, replica):
    doomed = await team.spawn(BOBBIN_API_KEY=KEY)
    team.gateway.script(held := Hold("Half"), "Whole.")
    async with open_caller(doomed.url) as caller:
        request = asyncio.create_task(caller.kickoff(user("hi"), run_id="r"))
        await held.reached()
        await doomed.kill()
        with suppress(httpx.TransportError):
            await request

    assert await team.query("SELECT state FROM turns") == [("failed",)]
    assert not await team.query("SELECT 1 FROM conversations, next_turn(conversations.id)")
    await team.query("UPDATE conversations SET lease_until = now()")
    assert text_of(await replica.kickoff(user("hi"), run_id="r")) == "Whole."
    assert seen_by_model(team) == ["hi"]


async def test_a_turn_is_counted_without_its_words_and_the_cap_holds(team, start):
    api = await start("[caps]\noverall = 5")
    team.gateway.script("One two three.")
    await api.chat("hi", sessionId="s")
    ((*row, tokens),) = await team.query(
        "SELECT kind, state, content, input_tokens > 0 AND output_tokens > 0 FROM turns"
    )
    assert (row, tokens) == (["api", "done", None], True)

    await team.query("UPDATE conversations SET active_at = '2020-01-01'")
    refused = await api.chat("more", sessionId="s")
    assert refused.status_code == 429 and "allowance of 5 tokens" in refused.json()["error"]
    assert await team.query("SELECT active_at > '2021-01-01' FROM conversations") == [(True,)]
    metrics = (await api.http.get(f"{api.url}/metrics")).text
    assert 'bobbin_turns_total{kind="api",state="declined"}' in metrics


async def test_the_answer_does_not_wait_for_the_summary(team, start):
    api = await start("history_tokens = 100")
    summary = Hold(then="A summary.")
    team.gateway.respond = lambda request: "word " * 70 if request.tool_names else summary
    for question in ("one", "two"):
        assert (await api.chat(question, sessionId="s")).status_code == 200
    await summary.reached()
    summary.release()
