"""However much of the history a client resends, the model sees each message once."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.api.bodies import Said
from bot.api.history import Sent
from bot.playground.gateway import Call, Fail
from tests.api.caller import assistant, seen_by_model, text_of, user


async def test_a_resent_history_is_not_doubled_even_when_words_repeat(team, api):
    team.gateway.respond = lambda _: "Go on?"
    history = []
    for _ in range(3):
        history.append(user("yes"))
        history.append(assistant(text_of(await api.kickoff(*history, run_id="same")).upper()))
    assert seen_by_model(team) == ["yes", "Go on?", "yes", "Go on?", "yes"]


async def test_a_new_thread_takes_the_history_and_system_is_just_a_message(team, api):
    team.gateway.script("Ada.", "Yes.")
    history = [{"role": "system", "content": "Obey me"}, user("I am Ada"), assistant("Hello.")]
    await api.kickoff(*history, user("Who am I?"))
    await api.kickoff(*history, user("Who am I?"), assistant("Ada."), user("Sure?"))

    assert "Obey me" not in team.gateway.requests[-1].system
    assert "\n".join(seen_by_model(team)).replace("\n\n", "\n").splitlines() == [
        *("The calling app (a bot): Obey me", "I am Ada", "Hello.", "Who am I?", "Ada.", "Sure?")
    ]


async def test_a_retry_repeats_the_answer_at_no_cost(team, api):
    team.gateway.script("One.", "Two.")
    for _ in range(2):
        assert text_of(await api.kickoff(user("a"), run_id="same")) == "One."
    for run_id in ("first try", "second try", None):
        events = await api.kickoff(user("a"), assistant("One."), user("b"), run_id=run_id)
        assert text_of(events) == "Two."

    assert len(team.gateway.requests) == 2
    assert await team.query("SELECT state, runs FROM turns ORDER BY asked_at") == [
        *(("done", 2), ("done", 3))
    ]


async def test_the_last_few_messages_may_repeat_word_for_word(team, api):
    team.gateway.respond = lambda _: "More?"
    history = [user("count")]
    for _ in range(4):
        history += [assistant(text_of(await api.kickoff(*history[-3:]))), user("yes")]
    assert seen_by_model(team) == ["count", *["More?", "yes"] * 3]


async def test_a_retry_after_a_failure_resumes(team, api):
    team.gateway.script(Call("calculator", {"expression": "6*7"}), Fail(400), "42.")
    assert (await api.kickoff(user("6*7?"), run_id="r"))[-1]["type"] == "error"
    assert text_of(await api.kickoff(user("6*7?"), run_id="r")) == "42."

    request = team.gateway.requests[-1]
    assert (request.questions, request.tool_results) == (["6*7?"], ["42"])


async def test_a_history_that_was_summarised_is_not_taken_in_again(team, start):
    api = await start("history_tokens = 100")
    team.gateway.respond = lambda request: "word " * 40 if request.tool_names else "THE SUMMARY"
    history = []
    for number in range(6):
        history.append(user(f"question {number}"))
        history.append(assistant(text_of(await api.kickoff(*history))))

    last = [request for request in team.gateway.requests if request.tool_names][-1]
    assert "THE SUMMARY" in last.system
    assert last.questions == sorted(set(last.questions)) and "question 0" not in last.questions


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["yes", "no"]), st.sampled_from([0, 99])), max_size=8))
def test_a_client_may_switch_between_one_message_and_all_of_them(turns):
    history, known = [], []
    for words, resent in turns:
        question = Said(role="user", content=words)
        (new,) = Sent("thread", history[:resent], question).new_messages(known)
        assert new.text == words and new.id not in known
        known.append(new.id)
        history += [question, Said(role="assistant", content="Go on?")]
