"""Events, commands and clicks reach a real Bolt app, over Socket Mode and signed HTTP."""

from contextlib import asynccontextmanager

import pytest
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from bot.playground.loopback import serve
from tests.waiting import eventually

STOP = {"type": "button", "action_id": "stop", "text": {"type": "plain_text", "text": "Stop"}}


@asynccontextmanager
async def socket_to(slack, app):
    handler = AsyncSocketModeHandler(app, slack.app_token)
    expected = slack.connections + 1
    await handler.connect_async()
    await slack.connected(expected)
    try:
        yield
    finally:
        await handler.close_async()


def bolt_app(slack, client, heard):
    app = AsyncApp(
        client=client,
        signing_secret=slack.signing_secret,
        process_before_response=True,
        ignoring_self_events_enabled=False,
    )

    @app.event("message")
    @app.event("app_mention")
    async def hear(body):
        heard.append(body)
        if body["event"].get("text") == "crash":
            raise RuntimeError

    return app


@pytest.fixture
def heard():
    return []


@pytest.fixture(params=["socket", "http"])
async def app(request, slack, client, heard):
    app = bolt_app(slack, client, heard)
    if request.param == "socket":
        async with socket_to(slack, app):
            yield app
    else:
        async with serve(app.web_app()) as origin:
            slack.deliver_to(f"{origin}/slack/events")
            yield app


def kinds(heard):
    return [body["event"].get("subtype", body["event"]["type"]) for body in heard]


async def test_a_mention_arrives_twice_and_a_dm_once(app, slack, alice, general, heard):
    await alice.say(general, f"{slack.mention} hi")
    assert sorted(kinds(heard)) == ["app_mention", "message"]
    assert len({body["event"]["ts"] for body in heard}) == 1
    assert len({body["event_id"] for body in heard}) == len(slack.ack_latencies) == 2

    await alice.say(alice.dm, f"{slack.mention} hi")
    assert kinds(heard[2:]) == ["message"]


async def test_changes_are_announced(app, slack, client, alice, general, heard):
    root = await alice.say(general, "see", files={"a.txt": "hi"})
    await slack.add_link_preview(root, "https://a.test")
    await client.chat_postMessage(channel=general.id, thread_ts=root.ts, text="mine")
    await slack.settled()
    await alice.delete(root)
    await alice.delete(slack.thread(root)[0])

    changed = "message_changed"
    assert kinds(heard) == ["file_share", changed, "message", changed, "message_deleted"]
    assert heard[2]["event"]["bot_id"] == slack.bot.bot_id
    assert heard[3]["event"]["message"]["subtype"] == "tombstone"
    assert general.messages == []


async def test_an_edited_mention_is_raised_again(app, slack, alice, general, heard):
    question = await alice.say(general, "hi")
    await alice.edit(question, f"hi {slack.mention}")
    [mention] = [body["event"] for body in heard if body["event"]["type"] == "app_mention"]
    assert (mention["ts"], mention["edited"]["user"]) == (question.ts, alice.id)


async def test_an_unacknowledged_event_is_retried_three_times(app, slack, alice, heard):
    slack.courier.ack_deadline = 0.05
    [delivery] = (await alice.say(alice.dm, "crash")).deliveries
    await slack.settled()
    assert (delivery.attempts, delivery.acknowledged) == (4, False)
    await eventually(lambda: len(heard) > 1)
    assert len({body["event_id"] for body in heard}) == 1


async def test_events_can_be_lost_or_repeated(app, slack, alice, heard):
    await slack.redeliver(await alice.say(alice.dm, "twice"))
    slack.drop_events = True
    await alice.say(alice.dm, "lost")
    assert [body["event"]["text"] for body in heard] == ["twice", "twice"]


async def test_a_command_is_answered_by_ack_and_five_responses(app, slack, alice):
    statuses = []

    @app.command("/bobbin")
    async def command(ack, respond, command):
        statuses.extend([(await respond(str(n))).status_code for n in range(6)])
        await ack(command["text"])

    await alice.command(slack.add_channel("elsewhere", joined=False), "help")
    assert statuses == [200] * 5 + [404]
    assert [message.text for message in slack.ephemerals(alice)] == [*"01234", "help"]


async def test_a_response_to_a_click_replaces_the_message(app, client, alice, general):
    @app.action("stop")
    async def stop(ack, respond, body):
        await respond(f"Stopped by {body['user']['username']}")
        await ack()

    blocks = [{"type": "actions", "elements": [STOP]}]
    await client.chat_postMessage(channel=general.id, text="Working", blocks=blocks)
    [message] = general.messages
    assert (await alice.click(message, "Stop")).acknowledged
    assert (message.text, message.buttons) == ("Stopped by alice", [])


async def test_a_command_is_never_retried(slack, alice, general):
    delivery = await alice.command(general, "anyone?")
    await slack.settled()
    assert (delivery.attempts, delivery.acknowledged) == (1, False)


async def test_each_payload_goes_to_one_of_the_sockets(slack, client, alice):
    first, second = [], []
    async with (
        socket_to(slack, bolt_app(slack, client, first)),
        socket_to(slack, bolt_app(slack, client, second)),
    ):
        for _ in range(10):
            await alice.say(alice.dm, "hi")
    assert first and second and len(first + second) == 10


async def test_the_sdk_reconnects_when_told_to(slack, client, alice, heard):
    async with socket_to(slack, bolt_app(slack, client, heard)):
        await slack.disconnect()
        await slack.connected()
        await alice.say(alice.dm, "still there?")
    assert len(slack.calls_to("apps.connections.open")) == 2
    assert kinds(heard) == ["message"]
