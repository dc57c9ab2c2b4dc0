"""Postgres goes away, drops connections, or stands behind a pooler."""

import httpx
import pytest

from bot.playground.gateway import Hold
from tests.postgres import pgbouncer, private_postgres
from tests.team import open_team
from tests.waiting import eventually


@pytest.fixture
async def postgres(tmp_path):
    async with private_postgres(tmp_path) as server:
        yield server


async def readiness(replica):
    async with httpx.AsyncClient() as client:
        return (await client.get(f"{replica.url}/readyz")).json()


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_a_restart_of_postgres_loses_nothing_and_needs_no_restart(postgres, tmp_path, mode):
    async with open_team(postgres.url, tmp_path, retry_delays=(1, 3, 6)) as team:
        bobbin = await team.spawn()
        ending = Hold("Begun", then=" and finished.")
        team.gateway.respond = lambda request: ending if "Slow" in request.question else "Hello."
        running = await team.ask("Slow one")
        placeholder = await team.shown(running, "Begun")

        await postgres.stop(mode)
        ending.release()
        meanwhile = await team.ask("Anyone there?", team.bob, wait=False)
        await team.bob.command(team.general, "Anyone there?")

        assert "try again" in await team.told(team.bob)
        assert not any(delivery.acknowledged for delivery in meanwhile.deliveries)
        assert (await readiness(bobbin))["database"] is False
        await postgres.start()
        assert await team.answer_to(running, timeout=40) is placeholder
        assert placeholder.markdown == "Begun and finished."
        await team.answer_to(meanwhile, timeout=40)
        await team.idle()
        assert len(team.slack.thread(running)) == len(team.slack.thread(meanwhile)) == 1
        assert await bobbin.is_ready()


async def test_dropped_connections_go_unnoticed(team):
    await team.start()
    await team.answer_to(await team.ask("What is 1 + 1?"))
    await team.idle()

    await team.query(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )

    await team.answer_to(await team.ask("What is 2 + 2?"))


async def test_two_replicas_start_together_and_work_behind_pgbouncer(postgres, tmp_path):
    async with pgbouncer(postgres.url, tmp_path) as url, open_team(url, tmp_path) as team:
        replicas = [await team.spawn(command, wait=False) for command in ("serve", "worker")]
        for replica in replicas:
            await eventually(replica.is_ready, timeout=60)

        questions = [await team.ask(f"What is {number} * 7?") for number in range(12)]
        for number, question in enumerate(questions):
            assert f"**{number * 7}**" in (await team.answer_to(question)).markdown
        team.gateway.script(Hold("Going"))
        stopped = await team.ask("Go")
        await team.alice.click(await team.shown(stopped, "Going"), "Stop")

        await team.shown(stopped, "Stopped.")
        assert not any('"level": "error"' in replica.log for replica in replicas)
