import pytest

from bot.playground.gateway import Call, Hold
from bot.slack.manifest import SCOPES
from tests.waiting import eventually


async def opened_thread(team, channel):
    """The root that a slash command posted."""
    return (await eventually(lambda: channel.messages))[-1]


async def test_a_dm_is_one_conversation_answered_at_top_level(team):
    await team.start()
    team.gateway.script("Hello.", "Tea.")
    alice = team.alice

    await team.answer_to(await alice.say(alice.dm, "I like tea"))
    answer = await team.answer_to(await alice.say(alice.dm, "What do I like?"))

    assert answer.root is None
    assert team.gateway.requests[-1].questions == ["Alice: I like tea", "Alice: What do I like?"]


async def test_a_thread_in_a_dm_is_a_conversation_of_its_own_that_starts_from_its_root(team):
    await team.start()
    team.gateway.script("Try oolong.", "It is half oxidised.", "Goodbye.")
    alice = team.alice
    root = await team.answer_to(await alice.say(alice.dm, "I like tea"))

    answer = await team.answer_to(await alice.say(alice.dm, "Why that?", thread=root))
    await team.answer_to(await alice.say(alice.dm, "Bye"))

    _, in_thread, at_top = team.gateway.requests
    assert answer.root is root
    assert "Try oolong." in in_thread.text
    assert "I like tea" not in in_thread.text
    assert "Why that?" not in at_top.text


async def test_bobbin_new_starts_a_dm_afresh(team):
    await team.start()
    team.gateway.script("Hello.", "No idea.")
    alice = team.alice
    await team.answer_to(await alice.say(alice.dm, "I like tea"))

    await alice.command(alice.dm, "New")
    await team.answer_to(await alice.say(alice.dm, "What do I like?"))

    assert "new conversation" in await team.told(alice)
    assert team.gateway.requests[-1].questions == ["Alice: What do I like?"]


async def test_a_slash_command_opens_a_thread_that_goes_on_without_mentions(team):
    await team.start()
    team.gateway.script("Less.", "Yes.")

    await team.alice.command(team.general, f"Is 1 &lt; 2, {team.bob.mention}? <!channel>")

    root = await opened_thread(team, team.general)
    assert (await team.answer_to(root)).root is root
    assert root.visible_text.startswith("Alice asked: Is 1 < 2, @Bob?")
    await team.answer_to(await team.alice.say(team.general, "Sure?", thread=root))
    assert team.gateway.requests[-1].questions[0].startswith("Alice: Is 1 < 2, @Bob?")
    assert len(team.gateway.requests[-1].questions) == 2
    assert team.slack.pings == []


@pytest.mark.parametrize(
    "place",
    [{"joined": False}, {"joined": False, "private": True}, {"joined": False, "kind": "im"}],
)
async def test_where_bobbin_cannot_post_the_thread_opens_in_the_askers_dm(team, place):
    await team.start()
    elsewhere = team.slack.add_channel("elsewhere", **place)

    await team.alice.command(elsewhere, "What is 15 * 7?")

    root = await opened_thread(team, team.alice.dm)
    assert "105" in (await team.answer_to(root)).markdown
    assert "in our DM" in await team.told(team.alice)
    assert elsewhere.messages == []


@pytest.mark.parametrize("text", ["", "help", " HELP "])
async def test_bobbin_alone_explains_itself_in_private(team, text):
    await team.start()

    await team.alice.command(team.general, text)

    assert "/bobbin new" in await team.told(team.alice)
    assert team.general.messages == []


async def test_a_question_that_only_starts_like_a_subcommand_is_a_question(team):
    await team.start()
    team.gateway.script("Gladly.")

    await team.alice.command(team.general, "run me through the release")

    await team.answer_to(await opened_thread(team, team.general))


async def test_a_runbook_is_a_checklist_that_ticks_in_the_thread(team):
    await team.start('[runbooks.Release]\nsteps = ["Tag it", "Announce it"]')
    second = Hold(then=Call("complete_checklist_item", {"item": "Announce it"}))
    team.gateway.script(Call("complete_checklist_item", {"item": "Tag it"}), second, "Released.")

    await team.alice.command(team.general, "run release of v2")

    root = await opened_thread(team, team.general)
    checklist = await team.shown(root, "☑ Tag it", "checklist")
    assert checklist.context_lines == ["☑ Tag it", "☐ Announce it"]
    second.release()
    await team.shown(root, "☑ Announce it", "checklist")
    assert "of v2" in team.gateway.requests[0].question


async def test_an_unknown_runbook_is_answered_with_the_known_ones(team):
    await team.start('[runbooks.release]\nsteps = ["Tag it"]')

    await team.alice.command(team.general, "run relaese")

    assert await team.told(team.alice) == "I have no runbook called `relaese`. I have: release."


async def test_a_specialist_is_chosen_by_name_and_a_hand_off_is_shown(team):
    await team.start()
    team.gateway.script("Summed.", Call("hand_off", {"specialist": "researcher"}), "Found.")

    await team.answer_to(await team.ask("as Analyst: add these up"))
    handed = await team.ask("Look this up")

    assert "search_docs" not in team.gateway.requests[0].tool_names
    await team.shown(handed, "researcher specialist took over", "activity")


async def test_the_manifest_asks_for_just_the_scopes_in_use(team):
    await team.start()
    kinds = [{}, {"private": True}, {"kind": "mpim"}]
    places = [team.slack.add_channel(f"c{n}", **kind) for n, kind in enumerate(kinds)]

    for place in [*places, team.alice.dm, team.slack.add_channel("closed", joined=False)]:
        await team.alice.command(place, "Write a file")
    await team.ask("What is this?", files={"notes.txt": "Words"})
    await team.idle()

    assert team.slack.scopes_needed == set(SCOPES)
    assert "missing_scope" not in {call.outcome for call in team.slack.calls}
