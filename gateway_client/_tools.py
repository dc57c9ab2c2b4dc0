"""The tools of one request, under names and schemas that every backend accepts."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.json_schema import dereference_refs

from gateway_client._wire import Json

_LEGAL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_MODES: dict[object, str] = {
    None: "auto",
    False: "auto",
    "auto": "auto",
    "none": "none",
    True: "required",
    "any": "required",
    "required": "required",
}
_SIMPLE_KEYWORDS = {
    *("type", "description", "enum", "nullable", "required", "default", "pattern"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"),
}


class Toolbox:
    def __init__(self, tools: Sequence[Any], choice: object, simple_schemas: bool) -> None:
        functions = [as_openai_tool(tool)["function"] for tool in tools]
        self.real_names = {legal_name(function["name"]): function["name"] for function in functions}
        self.tools = [_acceptable(function, simple_schemas) for function in functions]
        self.choice = self._choice(choice)

    def _choice(self, choice: object) -> str:
        if isinstance(choice, dict):
            choice = choice["function"]["name"]
        if choice in _MODES:
            return _MODES[choice]
        if choice not in self.real_names.values():
            raise ValueError(f"tool_choice names {choice!r}, which is not among the tools")
        return legal_name(str(choice))


def as_openai_tool(tool: Any, strict: bool | None = None) -> Json:
    if isinstance(tool, dict) and tool.get("type") == "function" and "function" in tool:
        return tool
    return convert_to_openai_tool(tool, strict=strict)


def legal_name(name: str) -> str:
    """The same on every request, and different for names that differ only in what is replaced."""
    if _LEGAL_NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[-50:]
    return f"tool_{zlib.crc32(ascii(name).encode()):08x}_{stem}"


def placeholder(name: str) -> Json:
    return _acceptable({"name": name}, simple_schemas=False)


def _acceptable(function: Json, simple_schemas: bool) -> Json:
    schema = {"type": "object", "properties": {}, **(function.get("parameters") or {})}
    schema.pop("$schema", None)
    changes = {
        "name": legal_name(function["name"]),
        "description": function.get("description") or function["name"],  # Bedrock wants one.
        "parameters": _simplified(dereference_refs(schema)) if simple_schemas else schema,
    }
    return {"type": "function", "function": function | changes}


def _simplified(schema: object) -> Json:
    if not isinstance(schema, dict):
        return {}
    simple = {key: value for key, value in schema.items() if key in _SIMPLE_KEYWORDS}
    for part in schema.get("allOf", ()):
        simple = _simplified(part) | simple
    if isinstance(schema.get("const"), str):
        simple |= {"type": "string", "enum": [schema["const"]]}
    if "properties" in schema:
        simple["properties"] = {key: _simplified(sub) for key, sub in schema["properties"].items()}
    if "items" in schema:
        simple["items"] = _simplified(schema["items"])
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        simple["anyOf"] = [_simplified(alternative) for alternative in alternatives]
    if isinstance(simple.get("type"), list):
        simple["anyOf"] = [{"type": kind} for kind in simple.pop("type")]
    return simple
