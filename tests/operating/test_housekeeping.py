import asyncio

import pytest

from bot.core import open_core
from bot.operating.housekeeping import Housekeeping
from bot.playground.gateway import Call, Fail
from bot.settings import load_settings
from bot.turns.leases import Leases
from tests.operating.traces import tables_holding
from tests.slack.tools import TEAM_TOOLS


@pytest.fixture
def days_later(team, database):
    """Moves everything so far into the past, then has three replicas keep house at once."""
    team.gateway.respond = lambda request: "Noted."

    async def keep_house(days, retention=None):
        await team.query("UPDATE conversations SET active_at = active_at - %s::interval", [days])
        await team.query("UPDATE turns SET asked_at = asked_at - %s::interval", [days])
        settings = load_settings(environment=team.environment(BOBBIN_RETENTION_DAYS=retention))
        async with open_core(settings, database) as core:
            replicas = [
                Housekeeping(database, Leases(database), core.agent, settings) for _ in "abc"
            ]
            await asyncio.gather(*(each.run_once() for each in replicas))

    return lambda days, **how: keep_house(f"{days} days", **how)


async def test_by_default_only_spent_rows_go(team, days_later):
    await team.start()
    await team.alice.command(team.general, "My quokka")
    await team.alice.command(team.general, "memory")
    await team.alice.say(team.alice.dm, "x" * 32_001)
    await team.alice.delete(await team.alice.say(team.general, "Oops"))
    await team.idle()
    team.gateway.script(Fail(400))
    failed = await team.ask("Try this")
    failure = await team.shown(failed, "Retry")
    await team.idle()
    await team.query("INSERT INTO slack_calls VALUES ('old', now() - interval '1 hour', 1)")
    await team.query("INSERT INTO slack_calls VALUES ('new', now() + interval '1 hour', 1)")
    kinds = "SELECT DISTINCT kind FROM turns ORDER BY 1"

    await days_later(6)
    assert await team.query(kinds) == [
        ("key",),
        ("memory",),
        ("notice",),
        ("opening",),
        ("question",),
    ]
    await days_later(3000)

    assert await team.query(kinds) == [("question",)]
    assert await team.query("SELECT count(*) FROM conversations") == [(2,)]
    assert await team.query("SELECT bucket FROM slack_calls WHERE length(bucket) = 3") == [("new",)]
    assert await team.query("SELECT DISTINCT part FROM slack_posts") == [("answer:0",)]
    assert await tables_holding(team, "quokka") == {"checkpoint_blobs"}
    await team.alice.click(failure, "Retry")
    assert await team.answer_to(failed) is failure


async def test_an_idle_conversation_expires_whole_and_a_late_retry_is_not_answered(
    team, days_later
):
    await team.start(TEAM_TOOLS)
    team.gateway.script(Call("send", {"path": "sent", "text": "quokka"}), "Not sent.", Fail(400))
    old = await team.ask("My quokka", files={"quokka.txt": "A quokka"})
    await team.alice.click(await team.shown(old, "Approve", "approval"), "Deny")
    await team.answer_to(old)
    await team.shown(await team.ask("A failing quokka", thread=old), "Retry")
    await team.idle()
    await days_later(29, retention=30)
    assert await tables_holding(team, "quokka") >= {"approvals", "checkpoint_blobs", "turns"}
    await team.answer_to(await team.ask("My walrus"))
    await team.idle()

    await days_later(2, retention=30)

    assert await tables_holding(team, "quokka") == set()
    assert await tables_holding(team, "walrus") == {"checkpoint_blobs"}
    assert await team.query("SELECT count(*) FROM conversations") == [(1,)]
    asked = len(team.gateway.requests)
    await team.slack.redeliver(old)
    await team.idle()
    assert len(team.gateway.requests) == asked
    await team.answer_to(await team.ask("Still there?", thread=old))


async def test_a_conversation_that_is_held_or_has_work_left_never_expires(team, days_later):
    await team.start(TEAM_TOOLS)
    for word in ("leased", "wanted", "idle"):
        await team.answer_to(question := await team.ask(f"The {word} quokka"))
    team.gateway.script(Call("send", {"path": "sent", "text": "it"}))
    await team.shown(await team.ask("The waiting quokka"), "Approve", "approval")
    await team.idle()
    await team.stop()
    leased, wanted, idle, waiting = await team.query("SELECT id FROM conversations ORDER BY id")
    await team.query(
        "UPDATE conversations SET lease_until = now() + interval '1 hour' WHERE id = %s", leased
    )
    await team.query("SELECT wake_conversation(%s)", wanted)

    await days_later(31, retention=30)

    assert idle[0].endswith(question.ts)
    assert await team.query("SELECT thread_id FROM checkpoints ORDER BY 1") == [
        *(leased, wanted, waiting)
    ]
