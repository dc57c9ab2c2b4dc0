"""A loopback stand-in for Tavily's API."""

from aiohttp import web

from bot.playground.services.stand_in import StandIn


class TavilyStandIn(StandIn):
    key = "tvly-test-key"

    def __init__(self):
        self.pages = {}
        """(title, text) by address."""
        self.requests = []
        self.failure = None
        """While set, the HTTP status of every answer."""

    @property
    def settings(self):
        return {"tavily_api_key": self.key, "tavily_api_url": self.url}

    def application(self):
        application = web.Application(middlewares=[self._admit])
        application.router.add_post("/search", self._search)
        application.router.add_post("/extract", self._extract)
        return application

    @web.middleware
    async def _admit(self, request, handler):
        self.requests.append(await request.json())
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return _error(401, "Unauthorized: missing or invalid API key.")
        return _error(self.failure, "Refused.") if self.failure else await handler(request)

    async def _search(self, request):
        body = await request.json()
        if not 0 < len(body.get("query", "")) <= 400:
            return _error(400, "The query must have 1 to 400 characters.")
        results = [
            {"title": title, "url": url, "content": text[:300], "score": 0.9}
            for url, (title, text) in self.pages.items()
            if any(word in f"{title} {text}".lower() for word in body["query"].lower().split())
        ]
        return web.json_response({"results": results[: body.get("max_results", 5)]})

    async def _extract(self, request):
        urls = (await request.json())["urls"]
        read = [
            {"url": url, "raw_content": self.pages[url][1]} for url in urls if url in self.pages
        ]
        failed = [{"url": url, "error": "Failed to fetch"} for url in urls if url not in self.pages]
        return web.json_response({"results": read, "failed_results": failed})


def _error(status, text):
    return web.json_response({"detail": {"error": text}}, status=status)
