"""What follows when a message is deleted in Slack: its turn stops, and Bobbin's copies go."""

from bot.slack.requests import Deleted, time_of
from bot.slack.workspace import Workspace
from bot.turns.inbox import NewTurn


async def forget(workspace: Workspace, deleted: Deleted) -> None:
    message = workspace.ids.message(deleted.channel, deleted.ts)
    asked_in = await workspace.inbox.erase(message)
    thread = workspace.ids.thread(deleted.channel, deleted.thread_ts or deleted.ts)
    found = await workspace.database.rows(
        "SELECT id FROM conversations WHERE id IN (%s, %s)", [asked_in, thread]
    )
    copies = {known["id"]: [message] for known in found}
    # The agent keeps an answer together with its question, under the question's id.
    for answered in await workspace.database.rows(
        "SELECT turn, conversation FROM slack_posts JOIN turns ON id = turn"
        " WHERE ts = %s AND part LIKE 'answer:%%' AND address ->> 'channel' = %s"
        " AND conversation IS NOT NULL",
        [deleted.ts, deleted.channel],
    ):
        await workspace.inbox.stop(answered["turn"])
        copies.setdefault(answered["conversation"], []).append(answered["turn"])
    for conversation, messages in copies.items():
        # Dated like the message, it runs before any question that was asked later.
        key, time = f"erase:{conversation}:{deleted.ts}", time_of(deleted.ts)
        await workspace.inbox.accept(
            NewTurn(key, conversation, "erasure", time, {"messages": messages})
        )
