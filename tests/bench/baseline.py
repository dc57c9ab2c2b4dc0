"""The usual wiring of a Slack agent, as the libraries' own guides suggest it.

It reads the same settings as Bobbin. Where a guide leaves a choice, it takes the kinder one: the
first token is shown at once, a preview that fails is let go, and a 429 is retried many times.
"""

import asyncio
import os
import time
from contextlib import suppress
from decimal import Decimal
from math import prod

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

EDIT_SECONDS = 1


@tool
async def calculator(expression: str) -> str:
    """Multiply numbers, as in `15 * 7`."""
    return str(prod(map(Decimal, expression.split("*"))))


def build_agent(checkpointer):
    model = ChatOpenAI(
        base_url=os.environ["LLM_GATEWAY_API_URL"],
        api_key=os.environ["LLM_GATEWAY_API_KEY"],
        model=os.environ["LLM_GATEWAY_MODEL"],
    )
    prompt = "You are a helpful assistant in a team's Slack."
    return create_agent(model, [calculator], system_prompt=prompt, checkpointer=checkpointer)


def build_app(agent):
    client = AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"])
    client.retry_handlers.append(AsyncRateLimitErrorRetryHandler(max_retry_count=10))
    app = AsyncApp(client=client)

    @app.event("app_mention")
    async def on_mention(event, client):
        await answer(agent, event, client)

    @app.event("message")
    async def on_message():
        """Acknowledges the copy of a mention that arrives as a message."""

    return app


async def answer(agent, event, client):
    channel, thread = event["channel"], event.get("thread_ts", event["ts"])
    placeholder = await client.chat_postMessage(channel=channel, thread_ts=thread, text="Thinking…")
    question = {"messages": [{"role": "user", "content": event["text"]}]}
    config = {"configurable": {"thread_id": f"{channel}:{thread}"}}
    text, edited_at = "", 0
    async for message, _ in agent.astream(question, config, stream_mode="messages"):
        if isinstance(message, ToolMessage):
            await post_tool_call(client, channel, thread, f"Used {message.name}")
        elif isinstance(message, AIMessageChunk) and message.content:
            text += message.content
            if time.monotonic() - edited_at >= EDIT_SECONDS:
                edited_at = time.monotonic()
                with suppress(SlackApiError):
                    await client.chat_update(channel=channel, ts=placeholder["ts"], text=text)
    await client.chat_update(channel=channel, ts=placeholder["ts"], text=text)


async def post_tool_call(client, channel, thread, line):
    blocks = [{"type": "context", "elements": [{"type": "mrkdwn", "text": line}]}]
    await client.chat_postMessage(channel=channel, thread_ts=thread, text=line, blocks=blocks)


async def main():
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    url = os.environ["DATABASE_URL"]
    async with AsyncConnectionPool(url, max_size=20, kwargs=options, open=False) as pool:
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        app = build_app(build_agent(checkpointer))
        await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start_async()


if __name__ == "__main__":
    asyncio.run(main())
