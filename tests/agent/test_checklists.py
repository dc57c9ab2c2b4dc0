from agent.events import Answered, ChecklistChanged, ChecklistItem
from bot.playground.gateway import Call, Calls


def tick(item, **arguments):
    return Call("complete_checklist_item", {"item": item, **arguments})


def states(reply):
    return [[item.state for item in event.items] for event in reply.all(ChecklistChanged)]


async def test_the_model_is_sent_back_until_each_item_is_ticked(chat, gateway):
    plan = Call("set_checklist", {"items": ["Count", "Price"]})
    gateway.script(plan, tick("count"), "Counted.", tick(2), "Priced.")

    reply = await chat.ask("Plan the launch")

    assert states(reply) == [["open", "open"], ["done", "open"], ["done", "done"]]
    assert gateway.requests[3].question.endswith("\n- Price")
    assert reply.ending == Answered("Counted.\n\nPriced.")


async def test_what_is_left_is_reported_as_left(chat, gateway):
    gateway.script(Calls(tick("Tag"), tick("Deploy", blocked_reason="no access")))

    reply = await chat.ask("Release", checklist=["Tag", "Deploy", "Announce"])

    assert len(gateway.requests) == 5
    assert reply.text.endswith("**Left undone**\n- Deploy (blocked: no access)\n- Announce")


async def test_the_model_cannot_drop_a_runbooks_items(chat, gateway):
    gateway.script(tick("Tag"), Call("set_checklist", {"items": ["Relax"]}))

    reply = await chat.ask("Release", checklist=["Tag", "Deploy"])

    expected = (ChecklistItem("Tag", "done"), ChecklistItem("Deploy"), ChecklistItem("Relax"))
    assert reply.all(ChecklistChanged)[-1].items == expected


async def test_a_checklist_survives_an_approval_with_any_specialist(chat, gateway):
    chat.configure(specialists={"clerk": {"prompt": "You file.", "tools": ["tracker"]}})
    gateway.script(tick("Look"), Call("create_ticket", {"title": "Bug"}), tick("File"), "Done.")

    waiting = await chat.ask("Triage", checklist=["Look", "File"], specialist="clerk")
    reply = await chat.decide(waiting, True)

    assert states(reply) == [["open", "open"], ["done", "open"], ["done", "done"]]
    assert reply.ending == Answered("Done.")
