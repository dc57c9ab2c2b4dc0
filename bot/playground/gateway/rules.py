"""The playground's stand-in for a model: a few patterns, each of which drives real tools.

A rule is a generator. It yields a call, is sent that call's result, and returns the answer.
Every request replays the rule over the results so far, so a resumed turn carries on rightly.
"""

import re
from collections.abc import Callable, Generator
from importlib.resources import files

from bot.playground.gateway.excerpts import layers, passages, quote
from bot.playground.gateway.request import Request
from bot.playground.gateway.steps import Call, Fail, Say, Step
from bot.playground.services.card_demo import FILE_KEY

Plan = Generator[Call, str, str]
Rule = Callable[[re.Match[str], Request], Plan]

FIGMA_LINK = r"figma\.com/(?:design|file|proto|board)/(\w+)(?:\S*?node-id=(\d+)(?:-|:|%3A)(\d+))?"
ARITHMETIC = r"[-(]*\d[\d.]*\)*(?: *(?:\*\*|[+*/×÷^%]|(?<= )-) *[-(]*\d[\d.]*\)*)+"
LAUNCH_CHECKLIST = {"Count the seats": "12 * 8", "Price the tickets": "96 * 25"}
ABOUT_TOOLS = (
    "I worked that out with my calculator. Each tool that I use gets a small grey line here, so "
    "you can always see where an answer came from. Reply to carry on, or try another example."
)
NO_TOOL = "I have no `{}` tool here. It may be turned off, or its server may not have started."
OTHER_DESIGN = "The playground can't reach the real Figma, so I opened its own design instead."
OFFER_TICKET = "Next, try *Create a Jira ticket about it*."
SCRIPTED = (
    "I'm following a script, not a model, so I know only a few things. Try *What is 15 \\* 7?*, "
    "*Remember that I like tea*, *Write a file*, *Run a checklist* or *Show me some Markdown*."
)


def _calculate(match: re.Match[str], request: Request) -> Plan:
    expression = match[0].rstrip(".")
    result = yield Call("calculator", {"expression": expression})
    if not re.fullmatch(r"[-+\d.,eE]+", result):
        return f"The calculator says:\n\n{quote(result)}"
    answer = f"`{expression}` is **{result}**."
    return f"{answer}\n\n{ABOUT_TOOLS}" if len(request.questions) == 1 else answer


def _read_design(match: re.Match[str], request: Request) -> Plan:
    node = {"nodeId": f"{match[2]}:{match[3]}"} if match[2] else {}
    design = yield Call("get_figma_data", {"fileKey": match[1], **node})
    opening = "That is"
    if not layers(design):
        design = yield Call("get_figma_data", {"fileKey": FILE_KEY})
        opening = f"{OTHER_DESIGN} It is"
    if not (name := re.search(r'^NAME: "(.+)"', design, re.MULTILINE)):
        return f"I could not read the design:\n\n{quote(design)}"
    listed = "\n".join(layers(design))
    return f"{opening} **{name[1]}**, with these layers:\n\n{listed}\n\n{OFFER_TICKET}"


def _file_ticket(match: re.Match[str], request: Request) -> Plan:
    links = re.findall(r"https://(?:www\.)?figma\.com/[^\s)>|]+", "\n".join(request.questions))
    ticket = {
        "project_key": "DEMO",
        "issue_type": "Task",
        "summary": "Build the design" if links else "Follow up on a Slack thread",
        "description": f"Design: {links[-1]}" if links else request.question,
    }
    result = yield Call("jira_create_issue", ticket)
    if link := re.search(r"^Link: (\S+/(DEMO-\d+))$", result, re.MULTILINE):
        return f"I created [{link[2]}]({link[1]})."
    return f"I have no ticket to show:\n\n{quote(result)}"


def _keep_in_mind(match: re.Match[str], request: Request) -> Plan:
    return (yield Call(match[1].lower(), {"fact": match[2].strip(" .")}))


def _write(match: re.Match[str], request: Request) -> Plan:
    path = match[1] or "notes.md"
    written = yield Call("write_file", {"path": path, "content": "# Notes\n\n- Try Bobbin\n"})
    content = yield Call("read_file", {"path": path})
    return f"{written}\n\nReading it back gives:\n\n{quote(content)}"


def _read(match: re.Match[str], request: Request) -> Plan:
    content = yield Call("read_file", {"path": match[1]})
    return f"Reading `{match[1]}` gives:\n\n{quote(content)}"


def _work_through_checklist(match: re.Match[str], request: Request) -> Plan:
    yield Call("set_checklist", {"items": list(LAUNCH_CHECKLIST)})
    lines = []
    for item, expression in LAUNCH_CHECKLIST.items():
        result = yield Call("calculator", {"expression": expression})
        yield Call("complete_checklist_item", {"item": item})
        lines.append(f"- {item}: `{expression}` is **{result}**")
    return "The checklist is done.\n\n" + "\n".join(lines)


def _search_manual(match: re.Match[str], request: Request) -> Plan:
    found = yield Call("search_docs", {"query": match.string, "limit": 2})
    quotes = passages(found)
    return "\n\n".join(["The closest passages in my manual:", *quotes]) if quotes else SCRIPTED


_RULES: list[tuple[str, Rule]] = [
    (r'\[Attached file "([^"\n]+)"', _read),
    (r"\b(remember|forget)(?: that)?:? (.+)", _keep_in_mind),
    (r"\bjira (?:ticket|issue)\b", _file_ticket),
    (FIGMA_LINK, _read_design),
    (r"\bwrite (?:(?:an? |the )?file(?: called| named)? ?|(?=\S+\.\w))([\w/-]+\.\w+)?", _write),
    (r"\bread (?:the file )?([\w/-]+\.\w+)", _read),
    (r"\b(?:run|make|start|show me) a checklist", _work_through_checklist),
    (ARITHMETIC, _calculate),
    ("", _search_manual),
]


def _follow(plan: Plan, request: Request) -> Call | str:
    try:
        call = next(plan)
        for result in request.tool_results:
            call = plan.send(result)
    except StopIteration as end:
        return str(end.value)
    if name := request.tool(call.name):
        may_call = request.body.get("tool_choice") != "none"
        return Call(name, call.arguments) if may_call else "I ran out of steps before finishing."
    return SCRIPTED if call.name == "search_docs" else NO_TOOL.format(call.name)


def _tour() -> str:
    rows = (f"| {n} | {n**2} | {n**3} | {n:b} | {n:X} | {n**0.5:.12f} |" for n in range(1, 221))
    return files(__package__).joinpath("tour.md").read_text("utf-8") + "\n".join(rows)


def _summary(request: Request) -> str:
    lines = [line for text in request.questions for line in text.splitlines() if line.strip()]
    return "A scripted summary, made of the opening lines:\n" + quote("\n".join(lines[:8]))


def _words_of(question: str) -> str:
    """The person's own words, without the name before them."""
    return re.sub(r"^[^\n:]{1,40}: ", "", question).strip()


class Rules:
    def __init__(self, tokens_per_second: float | None) -> None:
        self._pace = tokens_per_second
        self._failed: set[str] = set()

    def __call__(self, request: Request) -> Step:
        words = _words_of(request.question)
        if not request.tool_names and re.search("summar", request.text, re.I):
            return _summary(request)
        if re.search(r"\b(?:some|long) markdown\b", words, re.I):
            return Say(_tour(), self._pace and self._pace * 8)
        if re.search(r"\bfail (?:once|on purpose)\b", words, re.I):
            return self._fail_once(request.question)
        matches = ((re.search(pattern, words, re.I), rule) for pattern, rule in _RULES)
        step = _follow(next(rule(match, request) for match, rule in matches if match), request)
        return Say(step, self._pace) if isinstance(step, str) else step

    def _fail_once(self, question: str) -> Step:
        self._failed ^= {question}
        if question in self._failed:
            # A status that no client retries by itself, so that the Retry button gets its turn.
            return Fail(400, "This failure was scripted. Press Retry.")
        return Say("That worked. Retry picked up the same turn where it had failed.", self._pace)
