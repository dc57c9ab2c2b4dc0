"""Events that Slack gave up on are found by reading."""

from datetime import timedelta

import httpx

from tests.waiting import eventually


async def pretend_time_passed(team):
    await team.query("UPDATE slack_listening SET heard_until = heard_until - interval '1 hour'")


async def test_what_was_missed_in_an_outage_is_answered_once_but_nothing_from_before_the_start(
    team,
):
    team.gateway.respond = lambda request: f"Re {request.question}"
    alice, bob, general = team.alice, team.bob, team.general
    team.slack.drop_events = True
    old = await team.ask("From before Bobbin was installed")
    team.slack.drop_events = False
    first_run = await team.spawn()
    thread = await team.ask("A thread")
    await alice.say(alice.dm, "A DM")
    await team.idle()
    await first_run.kill()

    team.slack.drop_events = True
    chatter = await bob.say(general, "Lunch?")
    missed = [
        await alice.say(alice.dm, "Missed DM"),
        await alice.say(general, "Missed follow-up", thread=thread),
        await team.ask("Missed mention", bob),
        await team.ask("Missed in a new thread", thread=chatter),
        await team.ask("Missed in an older thread", thread=old),
    ]
    team.slack.drop_events = False
    await pretend_time_passed(team)
    await team.start()
    await team.start()

    for question in missed:
        await team.answer_to(question)
    await eventually(
        lambda: team.query("SELECT FROM slack_listening WHERE catching_up_until IS NULL")
    )
    await team.idle()
    assert len(team.gateway.requests) == 2 + len(missed)
    reads = [call.arguments for call in team.slack.calls_to("conversations.history")]
    assert [read["channel"] for read in reads].count(general.id) == 1


async def test_over_http_what_a_broken_proxy_hid_is_answered_once_events_come_again(
    team, monkeypatch
):
    monkeypatch.setattr("bot.slack.catch_up._BEAT_SECONDS", 0.05)
    monkeypatch.setattr("bot.slack.catch_up.GAP", timedelta(seconds=0.5))
    monkeypatch.setattr("bot.slack.listening.LONGEST_LULL", timedelta(seconds=1))
    await team.start(SLACK_APP_TOKEN=None, SLACK_SIGNING_SECRET=team.slack.signing_secret)
    await team.answer_to(await team.ask("What is 1 + 1?"))

    team.slack.drop_events = True
    missed = await team.ask("What is 2 + 2?")
    gap = "SELECT true FROM slack_listening WHERE heard_until < now() - interval '0.5 s'"
    await eventually(lambda: team.query(gap))
    team.slack.drop_events = False
    await team.bob.say(team.general, "Lunch?")

    await team.answer_to(missed)


async def test_readyz_reflects_the_socket(team):
    await team.start()
    refused = team.slack.faults.error("apps.connections.open", "service_unavailable", times=None)

    async def socket_is(state):
        async with httpx.AsyncClient(verify=False) as client:
            response = await client.get(f"{team.url}/readyz")
        return (response.json()["slack"], response.status_code) == state

    await eventually(lambda: socket_is((True, 200)))
    await team.slack.disconnect(None)
    await eventually(lambda: socket_is((False, 503)))
    refused.release()
    await eventually(lambda: socket_is((True, 200)))
