"""The examples and tables in docs/gateway.md are true."""

import re
from pathlib import Path

from gateway_client import GatewayOptions, dialects
from gateway_client._presets import PRESETS
from tests.gateway_client.streams import DONE, KEY, TOOLS, calls_of, event
from tests.gateway_client.written import CALL

PAGE = (Path(__file__).parents[2] / "docs/gateway.md").read_text()
USAGE, NEW_DIALECT = re.findall(r"```python\n(.*?)```", PAGE, re.S)


def test_every_setting_and_preset_is_listed():
    assert [name for name in GatewayOptions.model_fields if f"`{name.upper()}`" not in PAGE] == []
    for name, preset in PRESETS.items():
        url = f"`{preset['api_url']}`" if "api_url" in preset else "yours"
        assert f"| `{name}` | {url}" in PAGE
        GatewayOptions(preset=name, model="main", api_url="http://127.0.0.1")


async def test_the_example(gateway):
    example = {}
    exec(USAGE, example)

    assert await example["ask"](gateway.url, "Hi") == "Hello"


async def test_a_third_dialect_is_one_module(gateway, connect, tmp_path, monkeypatch):
    (tmp_path / "plain.py").write_text(NEW_DIALECT)
    monkeypatch.setattr(dialects, "__path__", [*dialects.__path__, str(tmp_path)])
    gateway.is_strict = False
    gateway.will([event({"words": CALL}), DONE])

    message = await connect(dialect="plain").ainvoke("Go", tools=TOOLS)

    assert calls_of(message) == [("f", {"x": "1"})]
    assert (gateway.body["engine"], gateway.requests[0].headers["x-api-key"]) == ("main", KEY)
