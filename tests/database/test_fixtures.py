import pytest

from tests.waiting import eventually


@pytest.mark.parametrize("attempt", range(2))
async def test_each_test_gets_a_migrated_database_of_its_own(database, attempt):
    await database.execute("CREATE TABLE only_mine ()")

    assert await database.value("SELECT count(*) FROM procrastinate_jobs") == 0


async def test_a_wait_that_fails_says_what_it_waited_for():
    replies = []

    with pytest.raises(AssertionError, match=r"Still \[\] after 0 s: .*lambda: replies"):
        await eventually(lambda: replies, timeout=0)
