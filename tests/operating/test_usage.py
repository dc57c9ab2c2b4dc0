import json

from bot.playground.gateway import Fail

COLUMNS = ("turns", "input_tokens", "output_tokens", "errors", "declined", "helpful", "not_helpful")


def figures(*values):
    return dict(zip(COLUMNS, values, strict=True))


async def test_it_counts_questions_with_their_tokens_errors_and_feedback(team, bobbin):
    team.gateway.respond = lambda request: "Noted."
    await team.start()
    answer = await team.answer_to(await team.ask("Hello"))
    await team.alice.click(answer, "Helpful")
    await team.bob.click(answer, "Not helpful")
    await team.bob.command(team.bob.dm, "Hello")
    await team.bob.command(team.general, "memory")
    await team.idle()
    team.gateway.script(Fail(400))
    await team.shown(await team.ask("Hello again"), "Retry")
    await team.idle()
    await team.query("UPDATE turns SET input_tokens = 1000, output_tokens = 10")

    result = await bobbin("usage", "--json", DATABASE_URL=team.database_url)

    report = json.loads(result.stdout)
    alice, bob = figures(2, 2000, 20, 1, 0, 1, 1), figures(1, 1000, 10, 0, 0, 0, 0)
    assert report["total"] == figures(3, 3000, 30, 1, 0, 1, 1)
    assert report["person"] == [{"person": team.alice.id} | alice, {"person": team.bob.id} | bob]
    assert report["channel"] == [{"channel": team.general.id} | alice, {"channel": "dm"} | bob]
    assert sum(day["turns"] for day in report["day"]) == 3


async def test_the_table_has_utc_days_and_leaves_out_older_ones(database, database_url, bobbin):
    assert "Nothing was asked" in (await bobbin("usage", DATABASE_URL=database_url)).stdout
    await database.execute(
        "INSERT INTO turns (id, kind, state, input_tokens, output_tokens, asked_at) VALUES"
        " ('1', 'api', 'done', 1234567, 5, '2020-03-01 23:30Z'),"
        " ('2', 'terminal', 'failed', 1, 0, '2020-03-02 00:30Z'),"
        " ('3', 'question', 'ignored', 0, 0, '2020-03-02 00:30Z')"
    )
    environment = {"DATABASE_URL": database_url, "PGTZ": "Asia/Tokyo"}

    assert "Nothing was asked" in (await bobbin("usage", **environment)).stdout
    assert (await bobbin("usage", "--by", "day", "--days", "30000", **environment)).stdout == (
        "Day         Turns  Tokens in  Tokens out  Errors  Declined  Helpful  Not helpful\n"
        "2020-03-01      1  1,234,567           5       0         0        0            0\n"
        "2020-03-02      1          1           0       1         0        0            0\n"
        "Total           2  1,234,568           5       1         0        0            0\n"
    )
