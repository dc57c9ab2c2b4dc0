"""Every failure becomes one of langchain-core's model errors here.

An error's own text is for the operator, and quotes the gateway. `explain` is for anyone.
"""

import json
import re
import time
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from langchain_core import exceptions as core

from gateway_client._text import clean

MAX_DETAIL = 500


class GatewayError(core.ModelError):
    status: int | None = None
    code: str | None = None
    """The gateway's own label for the failure. Unlike its message, it quotes no prompt."""
    retry_after: float | None = None
    blames_images = False


class KeyRefusedError(GatewayError, core.ModelAuthenticationError): ...


class KeyCommandError(GatewayError, core.ModelAuthenticationError): ...


class ForbiddenError(GatewayError, core.ModelPermissionDeniedError): ...


class NoCreditError(GatewayError, core.ModelPermissionDeniedError): ...


class BlockedError(GatewayError, core.ModelPermissionDeniedError): ...


class BadRequestError(GatewayError, core.ModelInvalidRequestError): ...


class TooLongError(GatewayError, core.ContextOverflowError): ...


class NotFoundError(GatewayError, core.ModelNotFoundError): ...


class WrongAddressError(NotFoundError): ...


class RateLimitedError(GatewayError, core.ModelRateLimitError): ...


class ServerError(GatewayError, core.ModelAPIError): ...


class UnreachableError(GatewayError, core.ModelConnectionError): ...


class UntrustedError(UnreachableError):
    is_retryable = False


class TimedOutError(GatewayError, core.ModelTimeoutError): ...


class CutOffError(GatewayError, core.IncompleteStreamError): ...


_RETRY = "Try again in a moment."
_ADVICE: dict[type, str] = {
    core.ModelAuthenticationError: "The model gateway refused my key. Ask an admin to renew it.",
    KeyCommandError: "I couldn't get a key for the model gateway. "
    "Ask an admin to check the key command.",
    core.ModelPermissionDeniedError: "The model gateway didn't permit the request. "
    "Ask an admin to check what my key may use.",
    NoCreditError: "The model gateway's credit or budget has run out. Ask an admin to raise it.",
    BlockedError: "The model gateway's content policy blocked the request. Try rewording it.",
    core.ModelInvalidRequestError: "The model gateway rejected the request. "
    "If it happens again, ask an admin to check the gateway settings.",
    core.ContextOverflowError: "This is more than the model can read at once. "
    "Send less, or start a new conversation.",
    core.ModelNotFoundError: "The gateway couldn't find the model. "
    "Ask an admin to check the model's name and the gateway's URL.",
    WrongAddressError: "The gateway's address answered, but not as a model. "
    "Ask an admin to check the gateway's URL and dialect.",
    core.ModelRateLimitError: "The model is over its rate limit. Try again in a minute.",
    core.ModelAPIError: f"The model gateway had an error. {_RETRY}",
    core.ModelConnectionError: f"I couldn't reach the model gateway. {_RETRY}",
    UntrustedError: "The model gateway's certificate isn't trusted. "
    "Ask an admin to check it, or to set the CA file.",
    core.ModelTimeoutError: f"The model took too long to answer. {_RETRY}",
    core.IncompleteStreamError: f"The model's answer broke off before its end. {_RETRY}",
    core.ModelRefusalError: "The model declined to answer. Try rewording the request.",
    BaseException: f"Something went wrong while asking the model. {_RETRY}",
}

_BY_STATUS: dict[int, type[GatewayError]] = {
    401: KeyRefusedError,
    402: NoCreditError,
    403: ForbiddenError,
    404: NotFoundError,
    405: WrongAddressError,
    407: UnreachableError,
    408: TimedOutError,
    409: ServerError,
    413: TooLongError,
    429: RateLimitedError,
    446: BlockedError,
    504: TimedOutError,
}
# The first match wins. Throttling comes before overflow, since it mentions tokens too.
_BY_WORDING: dict[str, type[GatewayError]] = {
    r"insufficient_quota|budget_exceeded|credit balance is too low": NoCreditError,
    r"\brate.?limit|too many requests|throttl|tokens per min": RateLimitedError,
    r"context_length_exceeded|maximum context length|exceeds the context window"
    r"|input tokens exceed the configured limit|(prompt|input) is too long|exceed context limit"
    r"|exceeds the maximum number of tokens allowed|exceeds the available context size"
    r"|ContextWindowExceededError|request_too_large|exceed_context_size_error"
    r"|context size has been exceeded": TooLongError,
    r"content_filter\b|content.?policy.?violation": BlockedError,
    r"model_not_found|invalid model name|not a valid model|model not exist": NotFoundError,
}
_BLAMES_IMAGES = re.compile(
    r"(support|accept|allow|process|invalid|required for|unknown variant).{0,40}\b(image|vision\b)"
    r"|\bimage.{0,60}(support|allow|valid|exceed)|not.{0,20}multi-?modal",
    re.I,
)
# For errors under HTTP 200, which may have a type but no status.
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


def explain(error: BaseException) -> str:
    """The cause and the next step in plain words. Quotes nothing, so anyone may see it."""
    return next(_ADVICE[kind] for kind in type(error).__mro__ if kind in _ADVICE)


def from_response(response: httpx.Response, body: object, secrets: Collection[str]) -> GatewayError:
    """The error for a failed status, or for a failure reported inside a successful response."""
    while isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    status = _status_in(body) if response.is_success else response.status_code
    wording = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    fields = body if isinstance(body, dict) else {}
    where = "during the reply" if response.is_success else f"with HTTP {status}"
    detail = _redact(str(fields.get("message") or wording), secrets)
    error = _kind(status, wording)(f"The gateway failed {where}: {detail}")
    error.status, error.retry_after = status, _retry_after(response.headers)
    error.code = _redact(_label(fields), secrets) or None
    error.blames_images = bool(_BLAMES_IMAGES.search(wording))
    if (should_retry := response.headers.get("x-should-retry")) in ("true", "false"):
        error.is_retryable = should_retry == "true"
    return error


def from_transport(cause: Exception, secrets: Collection[str]) -> GatewayError:
    detail = _redact(f"{type(cause).__name__}: {cause}", secrets)
    if isinstance(cause, httpx.TimeoutException):
        return TimedOutError(f"The connection to the gateway timed out ({detail})")
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return UntrustedError(f"The gateway's certificate is not trusted ({detail})")
    if isinstance(cause, httpx.ReadError):
        return CutOffError(f"The connection broke during the reply ({detail})")
    return UnreachableError(f"The connection to the gateway failed ({detail})")


def _kind(status: int, wording: str) -> type[GatewayError]:
    if status != 401:
        for pattern, kind in _BY_WORDING.items():
            if (status != 429 or kind is NoCreditError) and re.search(pattern, wording, re.I):
                return kind
    if status < 400:
        return WrongAddressError  # A redirect, which is not followed: the key would go with it.
    return _BY_STATUS.get(status, BadRequestError if status < 500 else ServerError)


def _label(fields: dict[str, object]) -> str:
    labels = [str(fields.get(name) or "") for name in ("type", "code", "param")]
    return " ".join(label for label in labels if re.fullmatch(r"[\w.\[\]-]{1,60}", label))


def _status_in(error: object) -> int:
    if not isinstance(error, dict):
        return 500
    code = str(error.get("code") or error.get("status"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return _STATUS_BY_TYPE.get(str(error.get("type")), 500)


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("x-ms-retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _redact(text: str, secrets: Collection[str]) -> str:
    text = clean(text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A value as short as a team's name is hidden only where it stands alone.
        pattern = re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text)
    return " ".join(text.split())[:MAX_DETAIL]
