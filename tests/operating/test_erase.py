import asyncio

import pytest

from bot.playground.gateway import Call, Hold
from tests.operating.traces import tables_holding
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually


@pytest.fixture
def erase(team, bobbin):
    """Runs with the database as its only setting."""

    async def run(*arguments, typed=""):
        return await bobbin("erase", *arguments, typed=typed, DATABASE_URL=team.database_url)

    team.gateway.respond = lambda request: "Noted."
    return run


async def converse(team, text, *steps, who=None, **how):
    team.gateway.script(*steps)
    question = await team.ask(text, who, **how)
    answer = await team.answer_to(question)
    await team.idle()
    return question, answer


async def test_nothing_of_the_person_is_left_and_all_of_the_others_is(team, erase):
    alice, bob = team.alice, team.bob
    await team.start(TEAM_TOOLS + f"[access]\napprovers = ['{alice.id}']")
    root, answer = await converse(team, "Bob's walrus", who=bob)
    await alice.click(answer, "Helpful")
    await alice.say(team.general, "An aside on my quokka", thread=root)
    await converse(team, "Go on", who=bob, thread=root)
    await converse(team, "Keep this", Call("remember", {"fact": "A quokka fact"}), thread=root)
    await converse(team, "My quokka", "Your quokka", thread=root, files={"a.txt": "quokka file"})
    await converse(team, "A private quokka", channel=alice.dm)
    await alice.command(alice.dm, "new")
    await alice.command(team.general, "A slash quokka")
    await alice.say(alice.dm, "x" * 32_001)
    for who, text in ((alice, "quokka"), (bob, "parcel")):
        await team.idle()
        team.gateway.script(Call("send", {"path": str(team.folder / "sent"), "text": text}))
        request = await team.shown(await team.ask("Send it", who), "Approve", "approval")
    await alice.click(request, "Approve")
    await team.idle()
    await team.stop()
    assert await tables_holding(team, "quokka") >= {
        *("approvals", "checkpoint_blobs", "conversation_files", "store")
    }
    assert await tables_holding(team, alice.id) >= {
        *("approvals", "conversations", "feedback", "slack_fresh_starts", "slack_overheard")
    }

    result = await erase(alice.id, "--yes")

    assert f"Erased {alice.id} (questions: 5, conversations: 4)" in result.output
    assert await tables_holding(team, "quokka") == set()
    assert await tables_holding(team, alice.id) == set()
    await team.start(TEAM_TOOLS)
    await converse(team, "And now?", who=bob, thread=root)
    assert "Bob's walrus" in team.gateway.requests[-1].text
    assert await tables_holding(team, "quokka") == set()


async def test_what_was_overheard_is_not_fetched_from_slack_again(team, erase):
    await team.start()
    root, _ = await converse(team, "Hello", who=team.bob)
    await team.alice.say(team.general, "My quokka", thread=root)

    await erase(team.alice.id, "--yes")
    await converse(team, "And now?", who=team.bob, thread=root)

    assert "quokka" not in team.gateway.requests[-1].text


async def test_a_running_bobbin_stops_answering_them_and_finishes_for_others(team, erase):
    await team.start()
    root, _ = await converse(team, "My first quokka")
    for_alice, for_bob = Hold("About that quokka "), Hold("One ", then="moment.")
    for hold, who, thread in ((for_alice, team.alice, None), (for_bob, team.bob, root)):
        team.gateway.script(hold)
        question = await team.ask("Tell me", who, thread=thread)
        await hold.reached()

    erasing = asyncio.create_task(erase(team.alice.id, "--yes"))
    await eventually(lambda: team.gateway.requests[1].closed_early)
    assert not erasing.done()
    for_bob.release()

    assert (await erasing).exit_code == 0
    assert (await team.answer_to(question)).markdown == "One moment."
    await team.idle()
    assert await tables_holding(team, "quokka") == set()


async def test_a_summary_is_dropped_without_the_gateway_and_rebuilt_at_the_next_turn(team, erase):
    def echo_in_summaries(request):
        return "Noted." if request.tool_names else " ".join(sorted(set(request.question.split())))

    team.gateway.respond = echo_in_summaries
    await team.start("history_tokens = 100")
    root, _ = await converse(team, "quokka " * 60)
    await converse(team, "walrus " * 60, who=team.bob, thread=root)
    assert "folded_exchanges" in await tables_holding(team, "quokka")
    asked = len(team.gateway.requests)

    await erase(team.alice.id, "--yes")

    assert await tables_holding(team, "quokka") == set()
    assert len(team.gateway.requests) == asked
    await converse(team, "And now?", who=team.bob, thread=root)
    assert "walrus" in [each for each in team.gateway.requests if each.tool_names][-1].text


async def test_it_asks_first_and_wants_an_id(team, erase):
    await team.start()
    await converse(team, "My quokka")

    assert (await erase(team.alice.id, typed="n\n")).exit_code == 1
    assert "Copy member ID" in (await erase("@alice", "--yes")).output
    assert "Found no message" in (await erase("U0UNKNOWN", "--yes")).output
    assert await tables_holding(team, "quokka")

    assert (await erase(team.alice.id.lower(), typed="y\n")).exit_code == 0
    assert not await tables_holding(team, "quokka")
