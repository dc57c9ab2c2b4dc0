import re

from tests.waiting import eventually


async def listing(team, who, channel, text="memory"):
    told = len(team.slack.ephemerals(who))
    await who.command(channel, text)
    return (await eventually(lambda: team.slack.ephemerals(who)[told:]))[0].visible_text


async def prompt_for(team, who, channel):
    await team.answer_to(await team.ask("What is 1 + 1?", who, channel))
    return team.gateway.requests[-1].text


async def test_a_fact_stays_with_the_audience_that_heard_it(team):
    await team.start()
    alice, bob, elsewhere = team.alice, team.bob, team.slack.add_channel("elsewhere")

    in_dm = await alice.say(alice.dm, "Remember that I am job hunting")
    await team.shown(in_dm, "job hunting", "activity")
    await team.answer_to(await team.ask("Remember that we deploy on Tuesdays"))

    for who, channel, known in [
        (alice, alice.dm, {"job hunting"}),
        (bob, bob.dm, set()),
        (bob, team.general, {"Tuesdays"}),
        (alice, elsewhere, set()),
    ]:
        for text in (await prompt_for(team, who, channel), await listing(team, who, channel)):
            assert {fact for fact in ("job hunting", "Tuesdays") if fact in text} == known


async def test_bobbin_memory_deletes_a_fact_by_its_code(team):
    await team.start()
    await team.answer_to(await team.ask("Remember that we deploy on Tuesdays"))
    await team.answer_to(await team.ask("Remember that we like tea"))
    (code,) = re.findall(r"`(\w+)` we deploy", await listing(team, team.bob, team.general))

    assert "no such fact" in await listing(team, team.bob, team.bob.dm, f"memory forget {code}")
    assert "Tuesdays" in await listing(team, team.bob, team.general, f"memory forget {code}")

    prompt = await prompt_for(team, team.bob, team.general)
    assert "Tuesdays" not in prompt
    assert "we like tea" in prompt
