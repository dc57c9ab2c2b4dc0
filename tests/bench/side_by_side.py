"""The workloads that both bots can run. Each takes the bench and a bot's name."""

from collections import Counter
from statistics import median

from tests.bench.measures import acknowledgements, bytes_by_table, memory_mb, percentile
from tests.bench.questions import TOKENS_PER_SECOND

MOST_DELAY_ADDED = 1
_FIRST_LOAD, _LIGHTEST_LOAD, _HEAVIEST_LOAD = 50, 6, 1600
_REFINEMENTS = 2


async def one(bench, bot):
    """A dozen newcomers ask one at a time, limits lifted."""
    questions = []
    async with bench.stage(bot) as stage, stage.metered() as used:
        for _ in range(bench.scaled(12)):
            # Only the start of the answer is timed, so a short one saves minutes.
            questions.append(await stage.ask(stage.model.new_question(tokens=bench.tokens // 4)))
            await stage.answered(questions[-1:])
            await stage.at_rest()
    times = [question.first_words for question in questions]
    return used | {"first_words_median_s": median(times), "each": {"first_words_s": times}}


async def thirty(bench, bot):
    """30 people within 10 s, limits on."""
    return await _crowd(bench, bot, bench.scaled(30), bench.scaled(10), limits=True, patience=200)


async def hundred(bench, bot, replicas=1):
    """100 people within 60 s, limits on."""
    people, seconds = bench.scaled(100), bench.scaled(60)
    return await _crowd(bench, bot, people, seconds, limits=True, replicas=replicas, patience=200)


async def replicas(bench, bot):
    """100 people within 60 s, limits on, on three replicas."""
    return await hundred(bench, bot, replicas=3)


async def burst(bench, bot):
    """100 people within 5 s, limits lifted. An answer takes 8 s, so all 100 stream at once."""
    return await _crowd(bench, bot, bench.scaled(100), bench.scaled(5), patience=90)


async def capacity(bench, bot):
    """The most answers streaming at once with under 1 s added at p95 and none lost.

    The load doubles or halves until the limit lies between two runs, and that gap is then halved
    twice. Each run has a fresh process.
    """
    runs, good, bad = [], 0, None

    async def attempt(load):
        nonlocal good, bad
        runs.append(run := await _steady_load(bench, bot, load))
        holds = run["delay_added_p95_s"] < MOST_DELAY_ADDED and not run["lost_or_wrong"]
        good, bad = (load, bad) if holds else (good, load)

    await attempt(bench.scaled(_FIRST_LOAD))
    while not bad and good < (10 if bench.quick else _HEAVIEST_LOAD):
        await attempt(good * 2)
    while not good and bad > _LIGHTEST_LOAD:
        await attempt(bad // 2)
    for _ in range(_REFINEMENTS if good and bad and not bench.quick else 0):
        await attempt((good + bad) // 2)
    lags = [run["harness_lag_p99_s"] for run in runs if run["load"] in (good, bad)]
    runs.sort(key=lambda run: run["load"])
    return {"at_once": good, "too_many": bad, "harness_lag_p99_s": max(lags), "runs": runs}


async def storage(bench, bot):
    """All rows in the database after one 60-turn thread, against the questions and answers."""
    async with bench.empty_stage(bot) as stage:
        await stage.start()
        questions = await stage.converse(bench.scaled(60), bench.tokens)
        await stage.at_rest()
        tables = await bytes_by_table(stage.team.database_url)
    said = sum(len((question.text + question.answer).encode()) for question in questions)
    stored = sum(tables.values())
    return {"said": said, "stored": stored, "times_said": stored / said, "tables": tables}


async def soak(bench, bot):
    """5,000 short, quick turns from newcomers. Growth is counted from the first fifth's end."""
    rounds, at_once, sizes = bench.scaled(100), bench.scaled(50), []
    async with bench.stage(bot) as stage:
        for _ in range(rounds):
            questions = [stage.model.new_question(tokens=20, pace=None) for _ in range(at_once)]
            await stage.ask_evenly(questions, seconds=0)
            await stage.answered(questions)
            sizes.append(memory_mb(stage.pids))
            stage.forget()
    growth = sizes[-1] / sizes[rounds // 5 - 1] - 1
    return {"turns": rounds * at_once, "growth_percent": 100 * growth, "memory_mb": sizes}


async def _steady_load(bench, bot, load):
    """`load` people ask in the time that one answer takes, for half as long again as that."""
    seconds = 1.5 * bench.tokens / TOKENS_PER_SECOND
    return {"load": load} | await _crowd(bench, bot, round(1.5 * load), seconds, patience=40)


async def _crowd(bench, bot, people, seconds, patience, **setting):
    async with bench.stage(bot, **setting) as stage:
        questions = [stage.model.new_question(tokens=bench.tokens) for _ in range(people)]
        stage.slack.calls.clear()
        async with stage.metered() as used:
            await stage.ask_evenly(questions, seconds)
            await stage.wait_for(questions, patience)
        used["cpu_per_turn_ms"] = 1000 * used["cpu_s"] / people
        return used | _timings(questions) | _traffic(stage.slack, questions)


def _timings(questions):
    each = {
        f"{name}_s": [getattr(question, name) for question in questions]
        for name in ("first_words", "after_last_token", "delay_added")
    }
    figures = {f"{name[:-2]}_p95_s": percentile(times, 95) for name, times in each.items()}
    wrong = sum(not question.is_right for question in questions)
    return figures | {"lost_or_wrong": wrong, "each": each}


def _traffic(slack, questions):
    """Only the questions' acknowledgements count: echoes of a bot's own edits would dilute them."""
    deliveries = [each for question in questions for each in question.message.deliveries]
    latencies = acknowledgements(deliveries, slack.courier.ack_deadline)
    return {
        "acknowledgement_p99_s": percentile(latencies, 99),
        "rate_limited": slack.rate_limited,
        "slack_calls": Counter(call.method for call in slack.calls),
    }


WORKLOADS = {
    each.__name__: each for each in (one, thirty, hundred, replicas, burst, capacity, storage, soak)
}
ROUNDS = {"burst": 5}
"""CPU time swings on a shared host, so the bots take turns at this one."""
SLOW_FOR_THE_BASELINE = ("hundred", "replicas", "soak")
