"""LangChain's own tests for chat models, in both dialects, against a stand-in for the model."""

import json
import re

import httpx
import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from gateway_client import GatewayChatModel
from tests.gateway_client.streams import DONE, call, delta, token_says, usage


def chosen_call(tools, forced, question):
    """What an obliging model would call: the tool asked for, with arguments from its schema."""
    if not tools or question.startswith("Tool Result"):
        return None
    tool = next((tool for tool in tools if tool["name"] == forced), tools[0])
    quoted = re.search("'(.+?)'", question)
    values = {"integer": 3, "string": quoted[1] if quoted else "words"}
    fields = tool["parameters"]["properties"]
    return tool["name"], {name: values.get(field.get("type")) for name, field in fields.items()}


def openai_model(body):
    last, choice = body["messages"][-1], body.get("tool_choice")
    tools = [tool["function"] for tool in body.get("tools", []) if last["role"] == "user"]
    forced = choice["function"]["name"] if isinstance(choice, dict) else None
    if choice != "none" and (chosen := chosen_call(tools, forced, str(last["content"]))):
        text = json.dumps(chosen[1])
        reply = [call(chosen[0], text[:1], index=0, id="call_1"), call(None, text[1:], index=0)]
        return [*reply, delta("tool_calls"), usage(5, 7), DONE]
    return [delta(content="Hello "), delta("stop", content="there."), usage(5, 7), DONE]


def token_model(body):
    prompt, question = body["messages"][0]["content"], body["messages"][-1]["content"]
    tools = [json.loads(line) for line in prompt.splitlines() if '"parameters"' in line]
    forced = re.search(r"must use the tool (\w+)", prompt)
    if chosen := chosen_call(tools, forced and forced[1], question):
        written = json.dumps({"tool_name": chosen[0], "tool_input": chosen[1]})
        return token_says("```json\n", written, "\n```")
    return token_says("Hello ", "there.")


class TestUnit(ChatModelUnitTests):
    chat_model_class = GatewayChatModel

    @property
    def chat_model_params(self):
        return {"api_url": "http://127.0.0.1/v1", "model": "main"}


class AgainstStandIn:
    chat_model_class = GatewayChatModel
    model_override_value = "other"
    supports_anthropic_inputs = supports_image_inputs = supports_image_urls = True

    @pytest.fixture(autouse=True)
    def stand_in(self, gateway, monkeypatch):
        gateway.will({"openai": openai_model, "token": token_model}[self.dialect])
        self.url = gateway.url
        # The image tests would download their picture.
        monkeypatch.setattr(httpx, "get", lambda url, **_: httpx.Response(200, content=b"picture"))

    @pytest.fixture
    async def model(self, request, connect):
        return connect(**self.chat_model_params, **getattr(request, "param", {}))

    @property
    def chat_model_params(self):
        return {"api_url": self.url, "model": "main", "dialect": self.dialect}


class TestOpenAIDialect(AgainstStandIn, ChatModelIntegrationTests):
    dialect = "openai"


class TestTokenDialect(AgainstStandIn, ChatModelIntegrationTests):
    dialect = "token"
