import socket
import threading
import traceback
from email.utils import formatdate

import pytest
from langchain_core import exceptions as errors
from structlog.testing import capture_logs

from gateway_client import explain, is_restart
from tests.gateway_client.server import DROP, HANG, PING_FOREVER, Response, failure
from tests.gateway_client.streams import DONE, KEY, delta, event, says, summed, token_says

A = delta(content="A")
AT_ONCE = {"Retry-After": "0"}
FAILURES = {
    "401": (failure(401), errors.ModelAuthenticationError, "refused my key"),
    "402": (failure(402), errors.ModelPermissionDeniedError, "credit"),
    "403": (failure(403), errors.ModelPermissionDeniedError, "didn't permit"),
    "404": (failure(404), errors.ModelNotFoundError, "model's name"),
    "400": (failure(400), errors.ModelInvalidRequestError, "rejected"),
    "413": (failure(413), errors.ContextOverflowError, "more than the model can read"),
    "429": (failure(429, "Your prompt is too long for now"), errors.ModelRateLimitError, "limit"),
    "446": (failure(446), errors.ModelPermissionDeniedError, "content policy"),
    "529": (failure(529), errors.ModelAPIError, "had an error"),
    "quota": (failure(429, code="insufficient_quota"), errors.ModelPermissionDeniedError, "credit"),
    "overflow": (failure(400, "Prompt is too long"), errors.ContextOverflowError, "Send less"),
    "overflow as a 500": (
        failure(500, type="exceed_context_size_error"),
        errors.ContextOverflowError,
        "Send less",
    ),
    "throttling that mentions length": (
        failure(400, "ThrottlingException: input is too long this minute"),
        errors.ModelRateLimitError,
        "rate limit",
    ),
    "an unknown model as a 400": (
        failure(400, "Invalid model name passed in model=main."),
        errors.ModelNotFoundError,
        "model's name",
    ),
    "a proxy's page": (Response([b"<h1>Bad gateway</h1>"], 502), errors.ModelAPIError, "error"),
    "a redirect": (Response([], 302, {"Location": "/login"}), errors.ModelNotFoundError, "URL"),
    "a login page": (
        Response([b"<h1>Sign in</h1>"], 200, {"Content-Type": "text/html"}),
        errors.ModelNotFoundError,
        "URL",
    ),
    "the other dialect": (token_says("A"), errors.ModelNotFoundError, "dialect"),
    "JSON under 200": (failure(200, code=401), errors.ModelAuthenticationError, "key"),
    "OpenRouter": (
        [A, event({"error": {"code": "429"}, "choices": [{"finish_reason": "error"}]})],
        errors.ModelRateLimitError,
        "rate limit",
    ),
    "LiteLLM": ([A, event({"error": {"message": "No."}})], errors.ModelAPIError, "error"),
    "Portkey": ([A, delta("overloaded_error"), DONE], errors.ModelAPIError, "error"),
    "an error event": ([A, b"event: error\ndata: No.\n\n", DONE], errors.ModelAPIError, "error"),
    "llama.cpp": (
        [b'error: {"code": 400, "message": "exceeds the available context size"}\n\n', DONE],
        errors.ContextOverflowError,
        "Send less",
    ),
    "an odd shape": ([event({"choices": ["A"]}), DONE], errors.ModelAPIError, "error"),
    "it just ends": ([A], errors.IncompleteStreamError, "broke off"),
    "it ends, with stop on every chunk": (
        [delta("stop", content="A")] * 2,
        errors.IncompleteStreamError,
        "broke off",
    ),
    "the connection drops": ([A, DROP], errors.IncompleteStreamError, "broke off"),
    "a garbled event": ([A[:-9] + b"\n\n", *says("B")], errors.IncompleteStreamError, "broke off"),
    "nothing": ([], errors.IncompleteStreamError, "broke off"),
    "only [DONE]": ([DONE], errors.IncompleteStreamError, "broke off"),
}


def models_asked(gateway):
    return [request.body["model"] for request in gateway.requests]


@pytest.mark.parametrize(("response", "kind", "advice"), FAILURES.values(), ids=FAILURES)
async def test_failures_are_typed_and_explained(gateway, connect, response, kind, advice):
    gateway.will(response)

    with pytest.raises(kind) as raised:
        await connect(max_retries=0).ainvoke("Hi")

    assert advice in explain(raised.value)


async def test_a_token_stream_without_done_is_incomplete(gateway, connect):
    gateway.will(token_says("A")[:-1])

    with pytest.raises(errors.IncompleteStreamError):
        await connect(dialect="token", max_retries=0).ainvoke("Hi")


async def test_nothing_listening(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(errors.ModelConnectionError) as raised:
            await connect(api_url=url, max_retries=0).ainvoke("Hi")

    assert "couldn't reach" in explain(raised.value)


async def test_a_handshake_that_never_ends(connect):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(errors.ModelTimeoutError, match="connection"):
            await connect(api_url=url, connect_timeout=0.1, max_retries=0).ainvoke("Hi")


async def test_the_log_has_the_gateways_code_but_not_its_message(gateway, connect):
    gateway.will(failure(400, "I can't take 'Hi'.", code="unsupported_value", param="temperature"))

    with capture_logs() as logs, pytest.raises(errors.ModelInvalidRequestError):
        await connect().ainvoke("Hi")

    assert [entry["code"] for entry in logs] == ["unsupported_value temperature"]
    assert "Hi" not in str(logs)


async def test_errors_hold_no_secret_even_if_the_gateway_quotes_it(gateway, connect):
    gateway.will(failure(401, f"Neither {KEY} nor team-secret nor url-secret is right."))
    model = connect(api_url=f"{gateway.url}?key=url-secret", extra_headers={"X": "team-secret"})

    with pytest.raises(errors.ModelAuthenticationError) as raised:
        await model.ainvoke("Hi")

    assert str(raised.value).endswith("HTTP 401: Neither *** nor *** nor *** is right.")
    assert "Neither" not in explain(raised.value)
    everything = f"{traceback.format_exception_only(raised.value)}{model!r}{model.asdict()}"
    assert not any(secret in everything for secret in (KEY, "team-secret", "url-secret"))


@pytest.mark.parametrize(
    ("steps", "options", "problem"),
    [
        ([A, HANG], {"idle_timeout": 0.1}, "silent"),
        ([A, PING_FOREVER], {"timeout": 0.2}, "did not finish"),
    ],
)
async def test_deadlines(gateway, connect, steps, options, problem):
    gateway.will(steps)

    with pytest.raises(errors.ModelTimeoutError, match=problem):
        await connect(max_retries=0, **options).ainvoke("Hi")


async def test_a_passing_failure_is_retried(gateway, connect):
    gateway.will(failure(503), failure(429, headers=AT_ONCE), says("Hello"))

    assert summed([chunk async for chunk in connect().astream("Hi")]).text == "Hello"


@pytest.mark.parametrize(
    ("response", "tries"),
    [
        (failure(500, headers=AT_ONCE), 3),
        (failure(400), 1),
        (failure(429, code="insufficient_quota"), 1),
        (failure(429, headers={"Retry-After": "3600"}), 1),
        (failure(500, headers={"x-should-retry": "false"}), 1),
    ],
)
async def test_retries_are_bounded(gateway, connect, response, tries):
    gateway.will(response)

    with pytest.raises(errors.ModelError):
        await connect().ainvoke("Hi")

    assert len(gateway.requests) == tries


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "soon"}, None),
    ],
)
async def test_retry_after_is_read_in_each_form(gateway, connect, headers, seconds):
    gateway.will(failure(429, headers=headers))

    with pytest.raises(errors.ModelRateLimitError) as raised:
        await connect(max_retries=0).ainvoke("Hi")

    assert raised.value.retry_after == seconds


async def test_a_stream_that_fails_after_text_raises(gateway, connect):
    seen = threading.Event()
    gateway.will([A, seen, DROP], says("A", "B"))
    stream = connect().astream("Hi")
    assert (await anext(stream)).text == "A"
    seen.set()

    with pytest.raises(errors.IncompleteStreamError):
        await anext(stream)

    assert len(gateway.requests) == 1


async def test_a_restartable_stream_starts_again(gateway, connect):
    seen = threading.Event()
    gateway.will([A, seen, DROP], says("A", "B"))
    stream = connect().astream("Hi", restartable=True)
    first = await anext(stream)
    seen.set()

    restart, *rest = [chunk async for chunk in stream]

    assert is_restart(restart)
    assert not any(map(is_restart, [first, *rest]))
    assert summed(rest).text == "AB"
    assert "restartable" not in gateway.body


async def test_invoke_starts_again_silently(gateway, connect):
    gateway.will([A, HANG], says("A", "B"))

    message = await connect(idle_timeout=1, max_retries=5).ainvoke("Hi")

    assert message.text == "AB"
    assert not is_restart(message)


async def test_the_fallback_takes_over_and_is_asked_first_for_a_while(gateway, connect):
    down = failure(503, headers=AT_ONCE)
    gateway.will(down, down, says("Hello"), says("Hello"), failure(400), says("Hello"))
    model = connect(fallback_model="spare", max_retries=1)

    answers = [await model.ainvoke("Hi") for _ in range(3)]

    assert models_asked(gateway) == ["main", "main", "spare", "spare", "spare", "main"]
    assert [a.response_metadata["model_name"] for a in answers] == ["spare", "spare", "main"]


async def test_the_fallback_is_not_asked_what_the_first_model_refused(gateway, connect):
    gateway.will(failure(400))

    with pytest.raises(errors.ModelInvalidRequestError):
        await connect(fallback_model="spare").ainvoke("Hi")

    assert models_asked(gateway) == ["main"]
