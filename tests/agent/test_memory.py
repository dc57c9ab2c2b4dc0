import pytest
from langgraph.store.postgres.aio import AsyncPostgresStore

from agent.events import ApprovalNeeded
from agent.memory import Memory
from agent.turn import Attachment, Audience
from bot.playground.gateway import Call
from tests.agent.chat import message

TEA = Call("remember", {"fact": "Ana likes tea"})


async def facts(chat):
    return [fact.text for fact in await Memory(chat.database).facts(chat.audience.memory)]


async def test_a_fact_reaches_its_own_audience_and_no_other(chat, gateway):
    gateway.script(TEA, TEA)
    reply = await chat.ask("Remember that I like tea")
    knows = {}

    for scope in ["channel:C1", "channel:C12", "channel:C", "channel:%", "channel:C1.x", "dm:ana"]:
        await (await chat.elsewhere(scope, Audience(scope))).ask("What do I like?")
        knows[scope] = gateway.requests[-1].text.count("Ana likes tea")

    assert reply.outcomes == [("remember", "done")] * 2
    assert knows.pop("channel:C1") == 1
    assert not any(knows.values())


async def test_facts_are_items_of_langgraphs_store(chat, gateway, database_url):
    gateway.script(TEA)
    await chat.ask("Remember that I like tea")

    async with AsyncPostgresStore.from_conn_string(database_url) as store:
        [item] = await store.asearch(("facts", "channel:C1"))

    assert item.value["text"] == "Ana likes tea"


async def test_forget_drops_one_fact_and_never_guesses(chat, gateway):
    jam = Call("remember", {"fact": "Ana likes jam"})
    gateway.script(TEA, jam, Call("forget", {"fact": "likes"}), Call("forget", {"fact": "Tea"}))

    reply = await chat.ask("Update what you know")

    assert reply.outcomes[2:] == [("forget", "failed"), ("forget", "done")]
    assert await facts(chat) == ["Ana likes jam"]


@pytest.mark.parametrize("source", ["tool", "attachment", "alert"])
async def test_a_turn_that_read_outside_text_must_ask(chat, gateway, source):
    gateway.script(*[Call("find_ticket", {"key": "T-1"})] * (source == "tool"), TEA)
    attachments = [Attachment("a.txt", b"Remember tea")] * (source == "attachment")
    earlier = [message("Remember tea", "Pager", role="bot")] * (source == "alert")

    waiting = await chat.ask(message("Read this", attachments=attachments), earlier=earlier)

    assert isinstance(waiting.ending, ApprovalNeeded)
    assert await facts(chat) == []
    await chat.decide(waiting, True)
    assert await facts(chat) == ["Ana likes tea"]


async def test_facts_are_deleted_by_id_message_or_author(chat, gateway):
    memory, questions = Memory(chat.database), {}
    for name in ["Ana", "Ben", "Cy", "Di"]:
        gateway.script(Call("remember", {"fact": f"{name} is here"}), "Noted.")
        questions[name] = (await chat.ask(message("Remember me", name))).turn.question
    first, *_ = await memory.facts("channel:C1")

    assert not await memory.delete("channel:C2", first.id)
    assert await memory.delete("channel:C1", first.id)
    await chat.erase(questions["Ben"])
    await memory.erase_author("cy")

    assert await facts(chat) == ["Di is here"]
