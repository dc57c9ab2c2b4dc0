import pytest
from aiohttp import web

from bot.playground.loopback import serve


@pytest.mark.parametrize("switch", [None, "true"])
async def test_langsmith_hears_nothing_unless_the_operator_turns_tracing_on(team, switch):
    heard = []

    async def listen(request):
        heard.append(request.method)
        return web.json_response({})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", listen)
    team.gateway.script("Hello.")
    async with serve(app) as langsmith:
        replica = await team.spawn(
            LANGSMITH_ENDPOINT=langsmith, LANGSMITH_API_KEY="key", LANGSMITH_TRACING=switch
        )
        await team.answer_to(await team.ask("Hello"))
        # Traces that are still queued are sent on the way out.
        await replica.terminate()

    assert ("POST" in heard) if switch else (heard == [])
