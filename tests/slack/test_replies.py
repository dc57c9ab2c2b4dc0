import re

import pytest
from markdown_it import MarkdownIt

from bot.playground.gateway import Break, Call, Calls, Fail, Hold, Say
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually


def words(text):
    return re.findall(r"w\d+", text)


async def test_a_placeholder_comes_at_once_and_is_edited_as_tokens_arrive(team):
    await team.start()
    rest = Hold(" and more", then=" to the end.")
    first = Hold("First words", then=rest)
    silence = Hold(then=first)
    team.gateway.script(silence)

    question = await team.ask("Hello")

    placeholder = await team.shown(question, "Thinking…")
    assert placeholder.buttons == ["Stop"]
    silence.release()
    assert await team.shown(question, "First words") is placeholder
    first.release()
    assert await team.shown(question, "First words and more") is placeholder
    rest.release()
    assert await team.answer_to(question) is placeholder
    assert placeholder.markdown == "First words and more to the end."


async def test_markup_alone_is_not_shown_as_first_words(team):
    await team.start()
    team.gateway.script(rest := Hold("## ", then=Say("Title", None)))
    question = await team.ask("Hello")
    await rest.reached()
    reply = await team.shown(question, "Thinking…")

    rest.release()
    await team.answer_to(question)

    assert {version.markdown for version in reply.versions} <= {"", "## Title"}


async def test_a_long_answer_continues_with_no_word_lost_and_no_fence_or_table_broken(team):
    await team.start()
    prose = "\n\n".join(f"日本語の文章です w{n} " + "Привет " * 20 for n in range(100))
    code = "\n".join(f"print('w{n}')  # a line of code" for n in range(100, 600))
    table = "\n".join(f"| w{n} | a cell |" for n in range(600, 900))
    text = f"{prose}\n\n```python\n{code}\n```\n\n| Name | Value |\n| --- | --- |\n{table}"
    midway = Hold(text[:30_000], then=text[30_000:])
    team.gateway.script(midway)

    question = await team.ask("Write a lot")
    await eventually(lambda: len(team.parts(question, "answer")) > 1)
    midway.release()
    await team.answer_to(question)

    messages = team.parts(question, "answer")
    assert words(" ".join(message.markdown for message in messages)) == words(text)
    assert all(message.buttons == [] for message in messages[:-1])
    pages = "".join(MarkdownIt("js-default").render(message.markdown) for message in messages)
    assert pages.count("<td>a cell</td>") == 300
    assert sum(len(words(block)) for block in re.findall("(?s)<pre>.*?</pre>", pages)) == 500


@pytest.mark.parametrize("error", ["invalid_blocks", "msg_blocks_too_long"])
async def test_if_slack_refuses_the_blocks_the_text_still_arrives(team, error):
    await team.start()
    team.slack.faults.error("*", error, times=None, when=lambda call: call.get("blocks"))
    text = " ".join(f"слово w{n}" for n in range(1500))
    team.gateway.script(Call("calculator", {"expression": "1+1"}), text)

    question = await team.ask("Write a lot")
    await team.idle()

    assert words(" ".join(m.visible_text for m in team.parts(question, "answer"))) == words(text)
    await team.shown(question, "Calculated 1+1", "activity")


async def test_model_and_tool_text_never_pings_or_unfurls(team):
    await team.start()
    noise = (
        f"<!channel> @here {team.bob.mention} https://example.com/?secret ![x](https://a.example)"
    )
    team.gateway.script(Call("calculator", {"expression": noise}, text=noise), noise)

    question = await team.ask("Shout")
    await team.idle()

    assert "example.com" in (await team.answer_to(question)).markdown
    assert team.slack.pings == team.slack.unfurls == []


async def test_activity_has_one_line_a_call_and_a_slow_one_is_shown_running(team):
    await team.start(TEAM_TOOLS)
    flag = team.folder / "go"
    team.gateway.script(
        Calls(Call("calculator", {"expression": "2+2"}), Call("wait_for", {"path": str(flag)})),
        Call("calculator", {"expression": "1/0"}),
        "Done.",
    )

    question = await team.ask("Work")
    activity = await team.shown(question, "⏳ Waiting for the flag · running", "activity")
    flag.touch()
    await team.idle()

    assert [re.sub(r"<?\d+\.\d s", "_ s", line) for line in activity.context_lines] == [
        "✓ Calculated 2+2 · _ s",
        "✓ Waited for the flag · _ s",
        "✗ Calculating 1/0 · failed · _ s",
    ]
    assert team.parts(question, "activity") == [activity]


async def test_a_failure_names_its_cause_and_retry_resumes_the_same_turn(team):
    await team.start()
    team.gateway.script(
        Call("calculator", {"expression": "6*7"}),
        Fail(401, f"Bad key {team.gateway.api_key}\nTraceback (most recent call last)"),
        "It is 42.",
    )
    question = await team.ask("What is six sevens?")
    failure = await team.shown(question, "Retry")
    shown, seen = failure.visible_text, failure.versions[-1]

    await team.alice.click(failure, "Retry")
    await team.alice.click(failure, "Retry", seen=seen)
    await team.idle()

    assert "key" in shown
    assert team.gateway.api_key not in shown
    assert "Traceback" not in shown
    assert await team.answer_to(question) is failure
    assert failure.markdown == "It is 42."
    assert team.gateway.requests[-1].tool_results == ["42"]
    assert len(team.gateway.requests) == 3
    assert len(team.parts(question, "activity")[0].context_lines) == 1


async def test_a_stream_that_breaks_starts_again_without_doubling_or_leftovers(team):
    await team.start()
    doomed = Hold("A long false start. " * 1200, then=Break())
    team.gateway.script(doomed, "The real answer.")

    question = await team.ask("Hello")
    await eventually(lambda: len(team.parts(question, "answer")) > 1)
    doomed.release()
    await team.idle()

    assert [message.markdown for message in team.slack.thread(question)] == ["The real answer."]


async def test_an_answer_cut_by_the_token_limit_says_so(team):
    await team.start()
    team.gateway.script(Say("It goes on and", finish_reason="length"))

    answer = await team.answer_to(await team.ask("Hello"))

    assert answer.markdown.startswith("It goes on and")
    assert "limit" in answer.markdown


async def test_nul_and_lone_surrogates_break_nothing(team):
    await team.start(TEAM_TOOLS)
    team.gateway.script(Call("say_nonsense"), "Odd \x00 and \ud83d too.")

    answer = await team.answer_to(await team.ask("Read \x00 and \udc00 please"))

    assert answer.markdown.endswith("too.")
    assert "please" in team.gateway.requests[0].question
    assert "nonsense" in team.gateway.requests[1].tool_results[0]
