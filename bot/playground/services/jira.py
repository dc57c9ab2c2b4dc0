"""The part of Jira Data Center's REST API that Bobbin's Jira tools use, with one project."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.playground.services.stand_in import StandIn

Json = dict[str, Any]

PROJECT = "DEMO"
_TYPES = ("Task", "Bug", "Story")
_STATUSES = {"11": "To Do", "21": "In Progress", "31": "Done"}
_CLAUSE = re.compile(r"""(\w+)\s*([=~])\s*(?:"([^"]*)"|'([^']*)'|([\w-]+))""")
_BACKLOG = (
    "Design the pricing card",
    "Price text has too little contrast",
    "Add a yearly billing switch",
    "Checkout button overlaps the footer on phones",
    "Write the trial welcome email",
    "Translate the pricing page",
)


@dataclass(frozen=True)
class Write:
    action: str
    """`create`, `comment` or `transition`."""
    issue: str
    body: Json


class JiraStandIn(StandIn):
    token = "demo-jira-token"

    def __init__(self) -> None:
        self.issues: dict[str, Json] = {}
        self.writes: list[Write] = []
        self.drop_answers = False
        """While set, a write takes effect and its connection is then cut."""
        self.refuse_reads = False
        self._may_answer = asyncio.Event()
        self._may_answer.set()
        for summary in _BACKLOG:
            self._add({"summary": summary, "issuetype": {"name": "Task"}})

    @property
    def settings(self) -> dict[str, str]:
        return {"jira_url": self.url, "jira_personal_token": self.token}

    @contextmanager
    def holding_writes(self) -> Iterator[None]:
        """Inside, a write takes effect and joins `writes`, but its answer is held back."""
        self._may_answer.clear()
        try:
            yield
        finally:
            self._may_answer.set()

    def application(self) -> web.Application:
        api = web.Application(middlewares=[self._admit])
        api.router.add_get("/field", self._fields)
        api.router.add_get("/search", self._search)
        api.router.add_post("/issue", self._create)
        api.router.add_get("/issue/{key}", self._read)
        api.router.add_get("/issue/{key}/comment", self._comments)
        api.router.add_post("/issue/{key}/comment", self._comment)
        api.router.add_get("/issue/{key}/transitions", self._transitions)
        api.router.add_post("/issue/{key}/transitions", self._transition)
        application = web.Application()
        application.add_subapp("/rest/api/2", api)
        application.router.add_get("/browse/{key}", self._page)
        return application

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise _refusal(web.HTTPUnauthorized, "You are not authenticated.")
        if request.method == "GET" and self.refuse_reads:
            raise _refusal(web.HTTPTooManyRequests, "Rate limit exceeded.")
        response = await handler(request)
        if request.method == "POST":
            await self._may_answer.wait()
            if self.drop_answers and request.transport:
                request.transport.abort()
        return response

    async def _fields(self, request: web.Request) -> web.Response:
        names = ("summary", "description", "labels", "priority")
        return web.json_response([{"id": name, "name": name.title()} for name in names])

    async def _search(self, request: web.Request) -> web.Response:
        """Understands `=` and `~` clauses, and takes them as joined by AND."""
        clauses = _CLAUSE.findall(request.query.get("jql", ""))
        found = [
            issue
            for issue in self.issues.values()
            if all(_matches(issue, name, sign, "".join(value)) for name, sign, *value in clauses)
        ]
        start, size = int(request.query.get("startAt", 0)), int(request.query.get("maxResults", 50))
        page = {"startAt": start, "maxResults": size, "issues": found[start : start + size]}
        return web.json_response(page | {"total": len(found)})

    async def _create(self, request: web.Request) -> web.Response:
        body = await request.json()
        fields = body.get("fields", {})
        if errors := _field_errors(fields):
            raise _refusal(web.HTTPBadRequest, **errors)
        issue = self._add(fields)
        self.writes.append(Write("create", issue["key"], body))
        return web.json_response({"id": issue["id"], "key": issue["key"]}, status=201)

    async def _read(self, request: web.Request) -> web.Response:
        return web.json_response(self._issue(request))

    async def _page(self, request: web.Request) -> web.Response:
        return web.Response(text=json.dumps(self._issue(request), indent=2, ensure_ascii=False))

    async def _comments(self, request: web.Request) -> web.Response:
        return web.json_response(self._issue(request)["fields"]["comment"])

    async def _comment(self, request: web.Request) -> web.Response:
        issue, body = self._issue(request), await request.json()
        if not body.get("body", "").strip():
            raise _refusal(web.HTTPBadRequest, comment="Comment body can not be empty!")
        self.writes.append(Write("comment", issue["key"], body))
        comment = {"id": str(len(self.writes)), "body": body["body"]}
        issue["fields"]["comment"]["comments"].append(comment)
        return web.json_response(comment, status=201)

    async def _transitions(self, request: web.Request) -> web.Response:
        self._issue(request)
        moves = [{"id": key, "name": name, "to": {"name": name}} for key, name in _STATUSES.items()]
        return web.json_response({"transitions": moves})

    async def _transition(self, request: web.Request) -> web.Response:
        issue, body = self._issue(request), await request.json()
        if not (status := _STATUSES.get(str(body.get("transition", {}).get("id")))):
            raise _refusal(web.HTTPBadRequest, "That transition is not valid for this issue.")
        issue["fields"]["status"] = {"name": status}
        self.writes.append(Write("transition", issue["key"], body))
        return web.Response(status=204)

    def _add(self, fields: Json) -> Json:
        number = len(self.issues) + 1
        key = f"{PROJECT}-{number}"
        own = {
            "project": {"key": PROJECT},
            "status": {"name": "To Do"},
            "comment": {"comments": []},
        }
        self.issues[key] = {"id": str(10_000 + number), "key": key, "fields": fields | own}
        return self.issues[key]

    def _issue(self, request: web.Request) -> Json:
        if request.match_info["key"] not in self.issues:
            raise _refusal(web.HTTPNotFound, "Issue Does Not Exist")
        return self.issues[request.match_info["key"]]


def _field_errors(fields: Json) -> dict[str, str]:
    errors = {}
    if fields.get("project", {}).get("key") != PROJECT:
        errors["project"] = "valid project is required"
    if fields.get("issuetype", {}).get("name") not in _TYPES:
        errors["issuetype"] = "valid issue type is required"
    if not re.fullmatch(r"[^\r\n]{1,255}", fields.get("summary", "").strip()):
        errors["summary"] = "The summary must be one line of 1 to 255 characters."
    return errors


def _matches(issue: Json, name: str, sign: str, wanted: str) -> bool:
    fields = issue["fields"]
    values = {
        "project": PROJECT,
        "key": issue["key"],
        "status": fields["status"]["name"],
        "issuetype": fields["issuetype"]["name"],
        "summary": fields["summary"],
        "text": f"{fields['summary']} {fields.get('description', '')}",
    }
    if name.lower() not in values:
        raise _refusal(web.HTTPBadRequest, f"Field '{name}' does not exist.")
    value = str(values[name.lower()]).lower()
    return wanted.lower() in value if sign == "~" else wanted.lower() == value


def _refusal(kind: type[web.HTTPError], *messages: str, **errors: str) -> web.HTTPError:
    body = json.dumps({"errorMessages": messages, "errors": errors})
    return kind(text=body, content_type="application/json")
