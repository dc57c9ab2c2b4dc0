"""Request bodies: read within a size limit, and turned into typed values."""

import json
import secrets
from typing import Annotated, Literal, Self, TypeVar

from aiohttp import web
from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

BODY_LIMIT = 4 * 1024**2
MESSAGE_LIMIT = 5000

Body = TypeVar("Body", bound=BaseModel)
Id = Annotated[str | None, Field(coerce_numbers_to_str=True)]


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Words = Annotated[str, AfterValidator(_not_blank)]


class Options(BaseModel):
    specialist: str | None = None
    runbook: str | None = None
    checklist: list[Words] | None = Field(None, max_length=30)


class Said(BaseModel):
    role: Literal["user", "assistant", "system"]
    content: str


class KickoffBody(Options):
    messages: list[Said] = Field(min_length=1, max_length=MESSAGE_LIMIT)
    thread_id: Id = None
    run_id: Id = None

    @model_validator(mode="after")
    def _ends_with_a_question(self) -> Self:
        spoken = [each for each in self.messages if each.role != "system"]
        if not (spoken and spoken[-1].role == "user" and spoken[-1].content.strip()):
            raise ValueError("messages: must end with a user message that is not empty")
        return self


class ChatBody(Options):
    message: Words
    session_id: Id = Field(None, alias="sessionId")


def new_id(prefix: str) -> str:
    """Long enough that two callers never get the same one."""
    return f"{prefix}_{secrets.token_hex(16)}"


async def read_body(request: web.Request, shape: type[Body]) -> Body:
    fields = await _read_json(request)
    if not isinstance(fields, dict):
        raise Refusal(400, "The body must be a JSON object.")
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise Refusal(400, _explain(error.errors()[0])) from None


def _explain(problem: ErrorDetails) -> str:
    place = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ").replace(" after validation", "")
    if problem["type"] == "model_type":
        reason = "Input should be an object"
    return f"{place}: {reason}.".removeprefix(": ")


async def _read_json(request: web.Request) -> object:
    try:
        return json.loads(await request.clone(client_max_size=BODY_LIMIT).read())
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The body is over {BODY_LIMIT // 1024**2} MiB. Send less.") from None
    except (ValueError, RecursionError, web.RequestPayloadError):
        raise Refusal(400, "The body is not valid JSON.") from None
