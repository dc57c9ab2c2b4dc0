"""What models without native tools write."""

CALL = '{"tool_name": "f", "tool_input": {"x": "1"}}'
OTHER = '{"tool_name": "g", "tool_input": {}}'
HERMES = '{"name": "f", "arguments": {"x": "1"}}'
F, G = ("f", {"x": "1"}), ("g", {})


def fenced(text, language="json"):
    return f"```{language}\n{text}\n```"


CALLS = {
    "fenced": (fenced(CALL), "", [F]),
    "fenced without a language": (fenced(CALL, ""), "", [F]),
    "fenced with CRLF and capitals": (f"```JSON\r\n{CALL}\r\n```", "", [F]),
    "fence never closed": (f"```json\n{CALL}", "", [F]),
    "fence in mid-line": (f"Sure! {fenced(CALL)}", "Sure!", [F]),
    "bare": (CALL, "", [F]),
    "bare after words": (f"Let me see.\n  {CALL}\n", "Let me see.", [F]),
    "keys in another order": ('{\n "tool_input": {"x": "1"},\n "tool_name": "f"\n}', "", [F]),
    "an array": (fenced(f"[\n{CALL},\n{OTHER}\n]"), "", [F, G]),
    "two fences": (f"{fenced(CALL)}\nand\n{fenced(OTHER)}", "", [F, G]),
    "a made-up result after it": (f"{fenced(CALL)}\nTool Result [1]:\n42", "", [F]),
    "a fence and braces in an argument": (
        fenced(r'{"tool_name": "f", "tool_input": {"x": "```\n}} \" ```"}}'),
        "",
        [("f", {"x": '```\n}} " ```'})],
    ),
    "after other JSON": (f"{fenced('[1]')}\n{CALL}", fenced("[1]"), [F]),
    "drafted while thinking": (f"<think>\n{OTHER}\n</think>\n{CALL}", "", [F]),
    "Hermes": (f"<tool_call>\n{HERMES}\n</tool_call>", "", [F]),
    "Mistral": (f"[TOOL_CALLS][{HERMES}]", "", [F]),
    "Llama": ('<|python_tag|>{"name": "f", "parameters": {"x": "1"}}', "", [F]),
}

ANSWERS = [
    fenced('{"retries": 3}'),
    '{"name": "f", "version": "1.0"}',
    '{"name": "f", "description": "A tool.", "parameters": {}}',
    '[{"a": 1}, {"b": "}"}] and so on',
    '{"steps": [\n' + CALL + "\n]}",
    f"A call looks like `{CALL}` here.",
    "Elsewhere you might write:\n" + fenced('{"tool_name": "shell", "tool_input": {}}') + "\nOK?",
    'Broken:\n```json\n{"a": [1,\n```\nThat never closes.',
    fenced("def f():\n    return {\n        'a': 1}", "python"),
    "[1] A note\n{not JSON}\n<b>bold</b> and a last `",
]
