"""The part of Figma's REST API that figma-developer-mcp uses."""

from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.playground.services import card_demo
from bot.playground.services.stand_in import StandIn

CARD_DEMO_URL = f"https://www.figma.com/design/{card_demo.FILE_KEY}/Card-Demo?node-id=1-2"

_NODES = {node["id"]: node for node in card_demo.walk(card_demo.DOCUMENT)}
_LIBRARY: dict[str, Any] = {"components": {}, "componentSets": {}, "styles": {}}
_FORMATS = {"png": (card_demo.png, "image/png"), "svg": (card_demo.svg, "image/svg+xml")}


class FigmaStandIn(StandIn):
    token = "demo-figma-token"

    def __init__(self) -> None:
        self.files = {card_demo.FILE_KEY: "Card Demo"}
        """Names by file key. Every file holds the same design."""
        self.requests: list[str] = []
        self.retry_after: int | None = None
        """While set, the rate limit is used up."""

    @property
    def settings(self) -> dict[str, str]:
        return {"figma_api_key": self.token, "figma_api_url": f"{self.url}/v1"}

    def application(self) -> web.Application:
        api = web.Application(middlewares=[self._admit])
        api.router.add_get("/files/{key}", self._file)
        api.router.add_get("/files/{key}/nodes", self._nodes)
        api.router.add_get("/images/{key}", self._images)
        application = web.Application()
        application.add_subapp("/v1", api)
        application.router.add_get("/renders/{node}.{format}", self._render)
        return application

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self.requests.append(request.path_qs)
        if request.headers.get("X-Figma-Token") != self.token:
            return _error(403, "Invalid token")
        if self.retry_after is not None:
            return _error(429, "Rate limit exceeded", {"Retry-After": str(self.retry_after)})
        if request.match_info.get("key") not in self.files:
            return _error(404, "Not found")
        is_whole_file = request.path == f"/v1/files/{request.match_info['key']}"
        if not is_whole_file and not request.query.get("ids"):
            return _error(400, "Missing required parameter: ids")
        return await handler(request)

    async def _file(self, request: web.Request) -> web.Response:
        name = self.files[request.match_info["key"]]
        return web.json_response({"name": name, "document": card_demo.DOCUMENT, **_LIBRARY})

    async def _nodes(self, request: web.Request) -> web.Response:
        nodes = {
            wanted: {"document": _NODES[wanted], **_LIBRARY} if wanted in _NODES else None
            for wanted in request.query["ids"].split(",")
        }
        return web.json_response({"name": self.files[request.match_info["key"]], "nodes": nodes})

    async def _images(self, request: web.Request) -> web.Response:
        kind = request.query.get("format", "png")
        if kind not in _FORMATS:
            return _error(400, "Invalid parameter: format")
        images = {
            wanted: f"{self.url}/renders/{wanted}.{kind}" if wanted in _NODES else None
            for wanted in request.query["ids"].split(",")
        }
        return web.json_response({"err": None, "images": images})

    async def _render(self, request: web.Request) -> web.Response:
        draw, media_type = _FORMATS[request.match_info["format"]]
        return web.Response(body=draw(_NODES[request.match_info["node"]]), content_type=media_type)


def _error(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"status": status, "err": text}, status=status, headers=headers)
