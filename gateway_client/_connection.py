"""The connections and credentials that every model on one gateway shares."""

import asyncio
import json
import ssl
from contextlib import AbstractAsyncContextManager
from functools import cached_property

import httpx

from gateway_client import dialects
from gateway_client._keys import KeyCommand
from gateway_client._options import GatewayOptions
from gateway_client._text import clean
from gateway_client._transport import Transport
from gateway_client._wire import Json

# A stream holds its connection throughout, so any cap would queue people behind each other.
# Idle ones are dropped before the minute after which load balancers forget them.
LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=30)


class Connection:
    def __init__(self, options: GatewayOptions, transport: httpx.AsyncBaseTransport | None) -> None:
        self._options = options
        self._transport = transport
        self._proxy = httpx.Proxy(options.proxy.get_secret_value()) if options.proxy else None
        self._headers = {
            name: value.get_secret_value() for name, value in options.extra_headers.items()
        }
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}
        command = options.key_command
        self.key_command = KeyCommand(command, options.key_lifetime) if command else None

    async def key(self) -> str:
        if self.key_command:
            return await self.key_command.key()
        return self._options.api_key.get_secret_value() if self._options.api_key else ""

    def post(self, url: str, body: Json, key: str) -> AbstractAsyncContextManager[httpx.Response]:
        content = clean(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()
        address = httpx.URL(url).copy_with(userinfo=b"")  # The client sends a login as a header.
        return self._client().stream("POST", address, content=content, headers=self._auth(key))

    def secrets(self, key: str) -> list[str]:
        """What must not appear in an error, even if the gateway quotes it."""
        url = httpx.URL(self._options.api_url)
        proxy_login = self._proxy.auth or () if self._proxy else ()
        words = [word for value in (key, *self._headers.values()) for word in value.split()]
        return [*words, url.username, url.password, *url.params.values(), *proxy_login]

    async def aclose(self) -> None:
        """Close the running event loop's connections."""
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()

    def _auth(self, key: str) -> dict[str, str]:
        if not key:
            return {}
        header = self._options.auth_header or dialects.load(self._options.dialect).auth_header
        usual_scheme = "Bearer" if header.lower() == "authorization" else "none"
        scheme = self._options.auth_scheme or usual_scheme
        return {header: key if scheme.lower() == "none" else f"{scheme} {key}"}

    def _client(self) -> httpx.AsyncClient:
        """Connections belong to the event loop that opened them, so each loop has a client."""
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for ended in [other for other in list(self._clients) if other.is_closed()]:
                self._clients.pop(ended, None)
            self._clients[loop] = self._new_client()
        return self._clients[loop]

    def _new_client(self) -> httpx.AsyncClient:
        headers = httpx.Headers({"Accept": "text/event-stream", "Content-Type": "application/json"})
        headers["Accept-Encoding"] = "identity"  # A compressing proxy would hold tokens back.
        headers.update(self._headers)
        url = httpx.URL(self._options.api_url)
        return httpx.AsyncClient(
            transport=self._transport
            or Transport(verify=self._tls, proxy=self._proxy, limits=LIMITS),
            headers=headers,
            auth=(url.username, url.password) if url.userinfo else None,
            # aiohttp's read timeout sets a new timer for every token. The exchange keeps its own.
            timeout=httpx.Timeout(None, connect=self._options.connect_timeout),
            trust_env=False,
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if httpx.URL(self._options.api_url).scheme == "http" and not self._proxy:
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, and certificates load slowly.
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        if self._options.ca_file:
            context.load_verify_locations(self._options.ca_file)
        return context
