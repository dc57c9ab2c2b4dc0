from bot.playground.gateway import Call, Hold


async def test_a_mention_is_answered_in_its_thread_with_its_tool_activity(team):
    await team.start()

    question = await team.ask("What is 15 * 7?")

    answer = await team.answer_to(question)
    activity = await team.shown(question, "Calculated", "activity")
    assert "105" in answer.markdown
    assert activity.context_lines == ["✓ Calculated 15 * 7 · 0.0 s"]
    assert team.slack.thread(question) == [answer, activity]
