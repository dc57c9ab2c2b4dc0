import psycopg
import pytest

from agent.database import is_pooled
from tests.database.queries import query
from tests.postgres import pgbouncer, private_postgres


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_a_private_server_comes_back_at_the_same_address_with_its_data(tmp_path, mode):
    async with private_postgres(tmp_path) as postgres:
        query(postgres.url, "CREATE TABLE kept AS SELECT 7")

        await postgres.stop(mode)
        with pytest.raises(psycopg.OperationalError):
            query(postgres.url, "SELECT 1")
        await postgres.start()

        assert query(postgres.url, "TABLE kept") == 7
        assert ("automatic recovery" in postgres.server.log.read_text()) == (mode == "immediate")


async def test_bobbin_can_tell_a_pooler_from_the_server(database_url, tmp_path):
    async with pgbouncer(database_url, tmp_path) as pooled_url:
        for url in (database_url, pooled_url):
            async with await psycopg.AsyncConnection.connect(url) as connection:
                assert await is_pooled(connection) == (url == pooled_url)
