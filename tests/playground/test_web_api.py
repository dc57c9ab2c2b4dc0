"""The simulator refuses what Slack refuses, as seen through the real SDK."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from bot.playground.slack import SlackSimulator

QUIET = {"unfurl_links": False, "unfurl_media": False}
TAG = {"event_type": "reply", "event_payload": {"turn": 7}}


def markdown(text):
    return {"type": "markdown", "text": text}


def context(text, kind="mrkdwn", **extra):
    return {"type": "context", "elements": [{"type": kind, "text": text, **extra}]}


def button(label, **extra):
    return {"type": "button", "text": {"type": "plain_text", "text": label}, **extra}


async def refusal(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


async def test_tokens_are_checked(slack, client):
    assert (await client.auth_test())["user_id"] == slack.bot.id
    assert await refusal(client.auth_test(token="xoxb-wrong")) == "invalid_auth"
    assert await refusal(client.auth_test(token=slack.app_token)) == "not_allowed_token_type"
    slack.revoke_token()
    assert await refusal(client.auth_test()) == "token_revoked"


async def test_scopes_are_enforced_and_noted():
    async with SlackSimulator(scopes=["chat:write"]) as slack:
        client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
        secret = slack.add_channel("secret", private=True)
        assert (await client.auth_test()).headers["x-oauth-scopes"] == "chat:write"
        assert await refusal(client.conversations_info(channel=secret.id)) == "missing_scope"
        assert slack.scopes_needed == {"groups:read"}


async def test_a_form_body_is_read_like_json(client, general):
    form = {"channel": general.id, "blocks": '[{"type": "markdown", "text": "a & b"}]'}
    await client.api_call("chat.postMessage", data=form)
    assert general.messages[0].markdown == "a & b"


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([markdown("x" * 6001)] * 2, "invalid_blocks"),
        ([markdown("word\n\n" * 50), context("one too many")], "invalid_blocks"),
        ([markdown(" ")], "invalid_blocks"),
        ([{**markdown("x"), "verbatim": True}], "invalid_blocks"),
        ([context("x")] * 51, "invalid_blocks"),
        ([context("x" * 3001)], "invalid_blocks"),
        ([context("x", "plain_text", verbatim=True)], "invalid_blocks"),
        ([{"type": "context", "elements": []}], "invalid_blocks"),
        ([{"type": "actions", "elements": [button("x" * 76)]}], "invalid_blocks"),
        ([{"type": "actions", "elements": [button("x", action_id="a")] * 2}], "invalid_blocks"),
        (
            [{"type": "context_actions", "elements": [{"type": "feedback_buttons"}]}],
            "invalid_blocks",
        ),
        ([markdown("x" * 12_000), context("x" * 1201)], "msg_blocks_too_long"),
    ],
)
async def test_bad_blocks_are_refused(client, general, blocks, error):
    assert (
        await refusal(client.chat_postMessage(channel=general.id, text="x", blocks=blocks)) == error
    )
    assert general.messages == []


@pytest.mark.parametrize("text", ["x" * 12_000, "word\n\n" * 50, "- item\n" * 200])
async def test_markdown_at_the_limits_is_accepted(client, general, text):
    await client.chat_postMessage(channel=general.id, text="x", blocks=[markdown(text)])
    assert general.messages[0].markdown == text


async def test_text_is_split_on_post_and_counted_in_bytes_on_update(client, general):
    posted = await client.chat_postMessage(channel=general.id, text="x" * 4001)
    assert [len(message.text) for message in general.messages] == [4000, 1]
    place = {"channel": general.id, "ts": posted["ts"]}
    await client.chat_update(**place, text="é" * 2000)
    assert await refusal(client.chat_update(**place, text="é" * 2001)) == "msg_too_long"


async def test_an_update_keeps_metadata_but_not_blocks(client, general):
    await client.chat_postMessage(
        channel=general.id, text="a", blocks=[markdown("b")], metadata=TAG
    )
    [message] = general.messages
    await client.chat_update(channel=general.id, ts=message.ts, text="c")
    assert [version.visible_text for version in message.versions] == ["b", "c"]
    assert message.tags == {"turn": 7}


async def test_only_the_apps_own_live_messages_can_change(client, alice, general):
    hers = await alice.say(general, "mine")
    place = {"channel": general.id, "ts": hers.ts}
    assert await refusal(client.chat_update(**place, text="x")) == "cant_update_message"
    assert await refusal(client.chat_delete(**place)) == "cant_delete_message"
    await alice.delete(hers)
    assert await refusal(client.chat_update(**place, text="x")) == "message_not_found"


async def test_a_reply_to_a_deleted_root_lands_at_channel_level(client, alice, general):
    question = await alice.say(general, "never mind")
    await alice.delete(question)
    reply = await client.chat_postMessage(channel=general.id, thread_ts=question.ts, text="stray")
    assert "thread_ts" not in reply["message"]
    assert [message.text for message in general.messages] == ["stray"]


async def test_closed_places_refuse_posts(slack, client, general):
    general.archived = True
    places = {
        general: "is_archived",
        slack.add_channel("public", joined=False): "not_in_channel",
        slack.add_channel("private", private=True, joined=False): "channel_not_found",
    }
    for channel, error in places.items():
        assert await refusal(client.chat_postMessage(channel=channel.id, text="x")) == error


async def test_a_user_id_opens_the_dm_and_nothing_is_deduplicated(client, alice):
    for _ in range(2):
        await client.chat_postMessage(channel=alice.id, text="hi", client_msg_id="same")
    assert len(alice.dm.messages) == 2
    assert (await client.conversations_open(users=[alice.id]))["channel"]["id"] == alice.dm.id


async def test_an_ephemeral_needs_its_thread_to_exist(slack, client, alice, general):
    root = await alice.say(general, "root")
    place = {"channel": general.id, "user": alice.id, "thread_ts": root.ts}
    await client.chat_postEphemeral(**place, text="unseen")
    await alice.say(general, "reply", thread=root)
    await client.chat_postEphemeral(**place, text="seen")
    assert [message.text for message in slack.ephemerals(alice)] == ["seen"]


async def test_reads_are_paged_and_bounded(client, alice, general):
    root = await alice.say(general, "root")
    one, _, three = [await alice.say(general, text, thread=root) for text in "123"]
    await alice.say(general, "later")

    async def pages(read, **arguments):
        first = await read(channel=general.id, **arguments)
        return [[message["text"] for message in page["messages"]] async for page in first]

    replies, bounds = client.conversations_replies, {"oldest": one.ts, "latest": three.ts}
    assert await pages(replies, ts=root.ts, limit=2) == [["root", "1", "2"], ["root", "3"]]
    assert await pages(replies, ts=root.ts, **bounds) == [["root", "2"]]
    assert await pages(replies, ts=root.ts, inclusive=True, **bounds) == [["root", "1", "2", "3"]]
    assert await pages(client.conversations_history, limit=1) == [["later"], ["root"]]


async def test_the_metadata_payload_must_be_asked_for(client, general):
    await client.chat_postMessage(channel=general.id, text="x", metadata=TAG)
    bare = await client.conversations_history(channel=general.id)
    full = await client.conversations_history(channel=general.id, include_all_metadata=True)
    assert bare["messages"][0]["metadata"] == {"event_type": "reply"}
    assert full["messages"][0]["metadata"] == TAG


async def test_files_go_up_and_come_down_only_with_the_token(slack, client, alice, general):
    root = await alice.say(general, "root")
    await client.files_upload_v2(
        channel=general.id, thread_ts=root.ts, filename="a.txt", content="hi"
    )
    [file] = slack.thread(root)[0].files
    url = (await client.files_info(file=file.id))["file"]["url_private_download"]
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        signed_in = await http.get(url, headers={"Authorization": f"Bearer {slack.bot_token}"})
        assert await signed_in.text() == "hi"
        assert "Sign in" in await (await http.get(url)).text()


@pytest.mark.parametrize(
    ("block", "pings"),
    [
        (markdown("`<!channel>` and <@U1>"), ["<!channel>", "<@U1>"]),
        (markdown("<\u200b!channel> @\u200bhere"), []),
        (context("@here"), ["@here"]),
        (context("@here", verbatim=True), []),
        (context("<!here>", "plain_text"), []),
    ],
)
async def test_pings_are_noted(slack, client, general, block, pings):
    await client.chat_postMessage(channel=general.id, text="&lt;!here&gt;", blocks=[block])
    assert slack.pings == pings


async def test_links_unfurl_unless_both_flags_are_off(slack, client, general):
    await client.chat_postMessage(channel=general.id, text="https://a.test", **QUIET)
    loud = await client.chat_postMessage(channel=general.id, text="…", unfurl_links=False)
    await client.chat_update(channel=general.id, ts=loud["ts"], text="https://b.test")
    assert slack.unfurls == ["https://b.test"]


async def test_rates_are_limited_per_channel_and_per_workspace(slack, client, general):
    slack.limits.scale = 1
    posts = [client.chat_postMessage(channel=general.id, text="x") for _ in range(4)]
    await asyncio.gather(*posts, return_exceptions=True)
    await client.chat_postMessage(channel=slack.add_channel("other").id, text="x")
    assert (len(general.messages), slack.rate_limited) == (3, 1)

    place = {"channel": general.id, "ts": general.messages[0].ts}
    for _ in range(50):
        await client.chat_update(**place, text="y")
    with pytest.raises(SlackApiError) as caught:
        await client.chat_update(**place, text="z")
    assert caught.value.response.status_code == 429
    assert 1 <= int(caught.value.response.headers["Retry-After"]) <= 60


async def test_faults_meet_the_calls_they_name(slack, client, general):
    def post(text):
        return client.chat_postMessage(channel=general.id, text=text)

    slack.faults.error("chat.postMessage", "fatal_error", when=lambda call: call["text"] == "b")
    await post("a")
    assert await refusal(post("b")) == "fatal_error"
    slack.faults.throttle("chat.postMessage")
    assert await refusal(post("c")) == "ratelimited"
    slack.faults.http("*", 503)
    with pytest.raises(SlackApiError):
        await post("d")
    slack.faults.drop("chat.postMessage", after_effect=True)
    with pytest.raises(aiohttp.ClientError):
        await post("e")

    assert [message.text for message in general.messages] == ["a", "e"]
    outcomes = ["ok", "fatal_error", "ratelimited", "http_503", "dropped"]
    assert [call.outcome for call in slack.calls] == outcomes
    assert slack.rate_limited == 0


async def test_a_held_call_takes_effect_on_release(slack, client, general):
    hold = slack.faults.hold("chat.postMessage")
    posting = asyncio.create_task(client.chat_postMessage(channel=general.id, text="late"))
    await hold.reached()
    assert general.messages == []
    hold.release()
    assert (await posting)["ts"] == general.messages[0].ts


async def test_a_seeded_fault_rate_repeats():
    async def outcomes():
        async with SlackSimulator(seed=3) as slack:
            slack.faults.error("auth.test", "internal_error", rate=0.5)
            client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
            await asyncio.gather(*(client.auth_test() for _ in range(12)), return_exceptions=True)
            return [call.outcome for call in slack.calls if call.injected]

    first = await outcomes()
    assert 1 < len(first) < 12
    assert await outcomes() == first
