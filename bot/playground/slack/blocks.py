"""Slack's rules for blocks and metadata. Where reports differ, the stricter one holds."""

from collections.abc import Callable
from typing import Any

from markdown_it import MarkdownIt

from bot.playground.slack.calls import Json, Refusal
from bot.playground.slack.messages import objects_in

MAX_BLOCKS = 50
MAX_MARKDOWN = 12_000
MAX_ALL_TEXT = 13_200
MAX_OTHER_TEXT = 11_300

_structure = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def check_blocks(blocks: list[Any], too_long: str) -> None:
    for block in blocks:
        _check_block(block)
    _unique([block.get("block_id") for block in blocks if block["type"] != "markdown"], "block_id")
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    markdown_size = sum(map(len, markdown))
    _need(markdown_size <= MAX_MARKDOWN, f"over {MAX_MARKDOWN} characters of markdown")
    room = MAX_BLOCKS - (len(blocks) - len(markdown))
    _need(_expands_within(markdown, room), f"no more than {MAX_BLOCKS} items allowed")
    size = sum(len(o["text"]) for o in objects_in(blocks) if isinstance(o.get("text"), str))
    if size > MAX_ALL_TEXT or size - markdown_size > MAX_OTHER_TEXT:
        raise Refusal(too_long)


def check_metadata(metadata: Json) -> None:
    payload = metadata.get("event_payload")
    if not isinstance(metadata.get("event_type"), str) or not isinstance(payload, dict):
        raise Refusal("invalid_metadata_format", "needs event_type and event_payload")
    if any(len(list(objects_in(inner))) > 1 for inner in list(objects_in(payload))[1:]):
        raise Refusal("invalid_metadata_schema", "nested more than one level")


def _expands_within(markdown: list[str], room: int) -> bool:
    # No line makes more than one block, so most messages need no parsing.
    if sum(1 for text in markdown for line in text.splitlines() if line) <= room:
        return True
    tokens = (token for text in markdown for token in _structure.parse(text))
    return sum(token.level == 0 and token.nesting >= 0 for token in tokens) <= room


def _need(condition: object, rule: str) -> None:
    if not condition:
        raise Refusal("invalid_blocks", rule)


def _unique(values: list[str | None], name: str) -> None:
    given = [value for value in values if value]
    _need(len(set(given)) == len(given), f"{name} must be unique")


def _string(value: Any, limit: int, name: str) -> None:
    _need(isinstance(value, str) and 0 < len(value) <= limit, f"{name} needs 1-{limit} characters")


def _only(value: Any, name: str, *allowed: str) -> None:
    _need(isinstance(value, dict), f"{name} must be an object")
    _need(set(value) <= set(allowed), f"invalid additional property in {name}")


def _text(value: Any, limit: int, kinds: tuple[str, ...] = ("plain_text", "mrkdwn")) -> None:
    _need(isinstance(value, dict) and value.get("type") in kinds, f"text must be one of {kinds}")
    _only(value, "text", "type", "text", "verbatim" if value["type"] == "mrkdwn" else "emoji")
    _string(value.get("text"), limit, "text")


def _elements(block: Json, limit: int, key: str = "elements") -> list[Json]:
    elements = block.get(key)
    _need(isinstance(elements, list) and 0 < len(elements) <= limit, f"needs 1-{limit} {key}")
    _need(all(isinstance(element, dict) for element in block[key]), f"{key} must be objects")
    _unique([element.get("action_id") for element in block[key]], "action_id")
    return list(block[key])


def _button(button: Json) -> None:
    _text(button.get("text"), 75, ("plain_text",))
    _need(button.get("style", "primary") in ("primary", "danger"), "unknown button style")
    for name, limit in (("value", 2000), ("action_id", 255)):
        if name in button:
            _string(button[name], limit, name)


def _markdown(block: Json) -> None:
    _only(block, "markdown", "type", "text", "block_id")
    _string(block.get("text"), MAX_MARKDOWN, "markdown")
    _need(block["text"].strip(), "markdown is blank")


def _section(block: Json) -> None:
    if "fields" in block:
        for text in _elements(block, 10, "fields"):
            _text(text, 2000)
    if "text" in block or "fields" not in block:
        _text(block.get("text"), 3000)


def _image(image: Json) -> None:
    _need(image.get("image_url") or image.get("slack_file"), "an image needs a source")
    _string(image.get("alt_text"), 2000, "alt_text")


def _context(block: Json) -> None:
    for element in _elements(block, 10):
        if element.get("type") == "image":
            _image(element)
        else:
            _text(element, 3000)


def _actions(block: Json) -> None:
    for element in _elements(block, 25):
        _need(element.get("type") == "button", "only buttons are simulated in actions")
        _button(element)


def _context_actions(block: Json) -> None:
    for element in _elements(block, 5):
        _need(element.get("type") == "feedback_buttons", "only feedback_buttons are simulated")
        for side in ("positive_button", "negative_button"):
            _only(element.get(side), side, "text", "value", "accessibility_label")
            _need("value" in element[side], f"{side} needs a value")
            _button(element[side])


_RULES: dict[str, Callable[[Json], object]] = {
    "markdown": _markdown,
    "section": _section,
    "context": _context,
    "actions": _actions,
    "context_actions": _context_actions,
    "image": _image,
    "header": lambda block: _text(block.get("text"), 150, ("plain_text",)),
    "divider": lambda block: _only(block, "divider", "type", "block_id"),
    "rich_text": lambda block: _need(block.get("elements"), "rich_text needs elements"),
}


def _check_block(block: Any) -> None:
    _need(isinstance(block, dict) and block.get("type") in _RULES, "unsupported block type")
    if "block_id" in block:
        _string(block["block_id"], 255, "block_id")
    _RULES[block["type"]](block)
