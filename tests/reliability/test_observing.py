import json

import httpx
from prometheus_client.parser import text_string_to_metric_families

from bot.playground.gateway import Call, Fail
from tests.waiting import eventually


async def test_metrics_and_logs_tell_what_happened_without_words_or_secrets(team):
    bobbin = await team.spawn(config='tools.policy = { calculater = "block", files = "ask" }')
    team.slack.faults.throttle("chat.postMessage", retry_after=0)
    team.gateway.script(Call("calculator", {"expression": "1+1"}), "Hush.", Fail(400, "Hush"))
    question = await team.ask("Hush")
    await team.answer_to(question)
    await team.shown(await team.ask("Hush again"), "Retry")
    await eventually(lambda: bobbin.log.count("turn_ended") == 2)

    async with httpx.AsyncClient() as client:
        families = text_string_to_metric_families((await client.get(f"{bobbin.url}/metrics")).text)

    values = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert values["bobbin_queue_depth",] == values["bobbin_queue_age_seconds",] == 0
    assert values["bobbin_first_words_seconds_count",] == 1
    assert values["bobbin_slack_calls_total", "chat.postMessage", "ratelimited"] == 1
    assert values["bobbin_slack_budget_used_ratio", "chat.postMessage"] > 0
    assert values["bobbin_tokens_total", "input"] > 0
    assert values["bobbin_tool_seconds_count", "calculator", "done"] == 1
    assert values["bobbin_turns_total", "failed", "question"] == 1
    records = [json.loads(line) for line in bobbin.log.splitlines()]
    assert [r["names"] for r in records if r["event"] == "rules_match_no_tool"] == [["calculater"]]
    assert any(record.get("turn", "").endswith(question.ts) for record in records)
    assert all(record["event"].isidentifier() for record in records), "a library's own words"
    for private in ("Hush", team.slack.bot_token, team.slack.app_token, team.gateway.api_key):
        assert private not in bobbin.log
