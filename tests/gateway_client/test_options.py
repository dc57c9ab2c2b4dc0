import asyncio
import datetime
import ipaddress
import shlex
import ssl
import subprocess
import sys
from base64 import b64encode

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from langchain_core.exceptions import ModelAuthenticationError, ModelConnectionError
from pydantic import ValidationError

from gateway_client import GatewayChatModel, GatewayOptions, explain
from tests.gateway_client.server import Gateway, failure
from tests.gateway_client.streams import KEY, says

BASICS = {"api_url": "http://127.0.0.1/v1", "model": "main"}
LOGIN = f"Basic {b64encode(b'me:secret').decode()}"


def test_options_load_without_langchain():
    script = "import sys, gateway_client as g; g.GatewayOptions(preset='groq', model='m');"
    script += "print([name for name in ('langchain_core', 'httpx') if name in sys.modules])"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_strings_become_a_model():
    options = GatewayOptions(
        preset=" DeepSeek",
        model="main",
        api_key=f"{KEY}\n",
        images="true",
        max_tokens="100",
        temperature="",
        extra_headers='{"X-Team": "a"}',
    )

    model = GatewayChatModel(**dict(options))

    assert {name: getattr(model, name) for name in dict(options)} == dict(options)
    assert (model.api_url, model.images) == ("https://api.deepseek.com/v1", True)
    assert (model.max_tokens, model.temperature) == (100, None)
    assert model.api_key.get_secret_value() == KEY


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("api_url", "", "is required"),
        ("api_url", "llm.example.com/v1", "http:// or https://"),
        ("api_url", "http://host:port", "http:// or https://"),
        ("model", "", "is required"),
        ("preset", "open-ai", "one of: openai, azure"),
        ("dialect", "grpc", "one of: openai, token"),
        ("api_key", "sk-first\nsk-second", "one line"),
        ("auth_header", "api-key: 1", "no spaces or colons"),
        ("extra_headers", "X-Team: a", "JSON object"),
        ("extra_headers", '{"X-Team": "a\\r\\nX-Other: b"}', "one line"),
        ("proxy", "socks5://127.0.0.1", "http:// or https://"),
        ("ca_file", "missing.pem", "PEM certificates"),
        ("key_command", "echo 'unclosed", "closing quotation"),
        ("timeout", "0", "greater than 0"),
    ],
)
def test_a_wrong_value_is_named(field, value, message):
    with pytest.raises(ValidationError) as raised:
        GatewayOptions(**BASICS | {field: value})

    [error] = raised.value.errors()
    assert (error["loc"], message in error["msg"]) == ((field,), True)
    assert "sk-first" not in str(raised.value)


async def test_only_what_is_set_is_sent(gateway, connect):
    await connect(api_key=None, stream_usage=False).ainvoke("Hi")

    assert gateway.body.keys() == {"model", "messages", "stream"}
    assert gateway.requests[0].headers["Authorization"] is None


async def test_settings_reach_the_request(gateway, connect):
    await connect(
        preset="azure",
        api_url=f"{gateway.origin}/openai/deployments/main/?api-version=1",
        temperature=0,
        max_tokens=50,
        system_role="developer",
        extra_headers={"X-Team": "a"},
        extra_body='{"reasoning_effort": "low"}',
    ).ainvoke("Hi")

    [request] = gateway.requests
    assert request.path == "/openai/deployments/main/chat/completions?api-version=1"
    assert (request.headers["api-key"], request.headers["X-Team"]) == (KEY, "a")
    assert request.body.pop("messages")[0]["role"] == "developer"
    assert request.body == {
        "model": "main",
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": 0,
        "max_completion_tokens": 50,
        "reasoning_effort": "low",
    }


@pytest.mark.parametrize(
    ("scheme", "sent"), [(None, f"Bearer {KEY}"), ("Api-Key", f"Api-Key {KEY}"), ("none", KEY)]
)
async def test_the_auth_scheme(gateway, connect, scheme, sent):
    await connect(auth_scheme=scheme, api_url=f"{gateway.url}/chat/completions").ainvoke("Hi")

    [request] = gateway.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", sent)


async def test_a_login_in_the_url(gateway, connect):
    await connect(api_url=gateway.url.replace("//", "//me:secret@"), api_key=None).ainvoke("Hi")

    assert gateway.requests[0].headers["Authorization"] == LOGIN


async def test_a_proxy(gateway, connect):
    with Gateway() as proxy:
        proxy.will(says("Hello"))

        await connect(proxy=proxy.origin.replace("//", "//me:secret@")).ainvoke("Hi")

    [request] = proxy.requests
    assert (request.path, gateway.requests) == (f"{gateway.url}/chat/completions", [])
    assert request.headers["Proxy-Authorization"] == LOGIN


async def test_a_private_ca(connect, tmp_path):
    pem = self_signed(tmp_path / "gateway.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Gateway(tls) as gateway:
        gateway.will(says("Hello"))

        answer = await connect(api_url=gateway.url, ca_file=str(pem)).ainvoke("Hi")
        with pytest.raises(ModelConnectionError) as raised:
            await connect(api_url=gateway.url).ainvoke("Hi")

    assert answer.text == "Hello"
    assert "certificate isn't trusted" in explain(raised.value)


async def test_a_key_command_runs_once_for_all_and_again_when_refused(gateway, connect, tmp_path):
    runs = str(tmp_path / "runs")
    model = connect(key_command=python(f"f = open({runs!r}, 'a'); f.write('.'); print(f.tell())"))

    await asyncio.gather(*(model.ainvoke("Hi") for _ in range(3)))
    gateway.will(failure(401), says("Hello"))
    await model.ainvoke("Hi")

    keys = [request.headers["Authorization"] for request in gateway.requests]
    assert keys == ["Bearer 1"] * 4 + ["Bearer 2"]


@pytest.mark.parametrize(
    ("script", "problem"),
    [("print('hush'); exit(3)", "status 3"), ("print('hush\\nhush')", "one line"), ("", "alone")],
)
async def test_a_failing_key_command(connect, script, problem):
    with pytest.raises(ModelAuthenticationError, match=problem) as raised:
        await connect(key_command=python(script)).ainvoke("Hi")

    assert "hush" not in str(raised.value)
    assert "key command" in explain(raised.value)


def python(script):
    return shlex.join([sys.executable, "-c", script])


def self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Test gateway")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
