from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.playground.gateway import Hold
from bot.slack.budget import EDIT, POST, Budget, Priority
from tests.team import open_team
from tests.waiting import eventually

START = datetime(2030, 1, 1, tzinfo=UTC)
EDITS_A_MINUTE = 10
"""At the scale of 0.2 that these tests use."""

steps = st.lists(
    st.tuples(
        st.sampled_from([0, 0, 0, 0.1, 0.9, 2.9, 25]),
        st.sampled_from(["edit", "edit", "post", "reserve", "spend reserved", "release"]),
        st.sampled_from(list(Priority)),
        st.sampled_from(["one", "two", "three"]),
    ),
    min_size=30,
    max_size=80,
)


def most_within(times, seconds):
    return max((sum(0 <= t - start <= seconds for t in times) for start in times), default=0)


@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(steps)
async def test_no_mix_of_calls_passes_a_limit_and_a_reserved_edit_is_always_granted(
    database, steps
):
    await database.execute("TRUNCATE slack_calls, slack_reservations")
    replicas = [Budget(database, 0.2), Budget(database, 0.2)]
    clock, edits, posts, held = 0, [], {}, {}
    for number, (pause, action, priority, name) in enumerate(steps):
        clock += pause
        budget, now = replicas[number % 2], START + timedelta(seconds=clock)
        if action == "edit" and await budget.spend(EDIT, priority, now=now):
            edits.append(clock)
        elif action == "post" and await budget.spend(POST, priority, channel=name, now=now):
            posts.setdefault(name, []).append(clock)
        elif action == "reserve" and await budget.reserve_edits(name, 2, priority, now):
            held[name] = 2
        elif action == "spend reserved" and held.get(name):
            assert await budget.spend(EDIT, priority, reservation=name, now=now)
            held[name] -= 1
            edits.append(clock)
        elif action == "release":
            await budget.release(name)
            held.pop(name, None)

    assert most_within(edits, 60) <= EDITS_A_MINUTE
    assert all(most_within(times, 3) <= 1 for times in posts.values())


async def test_previews_leave_half_for_answers_and_the_window_slides(database):
    budget = Budget(database, 0.2)

    async def granted(priority, seconds=0):
        now = START + timedelta(seconds=seconds)
        return sum([await budget.spend(EDIT, priority, now=now) for _ in range(20)])

    assert await granted(Priority.SPARE) == 5
    assert await granted(Priority.ESSENTIAL, 30) == 5
    assert await granted(Priority.ESSENTIAL, 59) == 0
    assert await granted(Priority.ESSENTIAL, 62) == 5


@pytest.fixture
async def team(database_url, tmp_path):
    async with open_team(database_url, tmp_path, rate_scale=0.2) as team:
        yield team


async def test_under_load_replies_yield_step_by_step_and_every_answer_lands_without_a_429(team):
    await team.start()
    await team.start()
    ending = Hold("First words", then=" and the rest.")
    silence = Hold(then=ending)
    team.gateway.respond = lambda request: silence
    people = [team.slack.add_user(f"Person {number}") for number in range(14)]
    questions = [await team.ask("Hello", who, team.slack.add_channel(who.id)) for who in people]

    await eventually(lambda: all(question.replies or question.status for question in questions))
    assert sum(bool(question.replies) for question in questions) == 2
    silence.release()
    await eventually(lambda: sum(bool(question.replies) for question in questions) == 8)
    ending.release()
    answers = [await team.answer_to(question) for question in questions]

    first_shown = sorted(answer.versions[0].markdown for answer in answers)
    assert first_shown == [""] * 2 + ["First words"] * 6 + ["First words and the rest."] * 6
    assert team.slack.rate_limited == 0
