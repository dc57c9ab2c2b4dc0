"""Judges a run by what people see in Slack, and by nothing that Bobbin says of itself."""

from tests.chaos.traffic import answer_to, label_of

KINDS = ("lost", "doubled", "out of order", "left hanging")


def faults_in(team, threads):
    return [fault for thread in threads for fault in _faults_in_thread(team, thread)]


def _faults_in_thread(team, questions):
    replies = team.slack.replies_to(questions[0])
    answers = []
    for question in questions:
        label = label_of(question.text)
        found = [reply for reply in replies if reply.markdown == answer_to(label)]
        lines = [reply for reply in replies if f"Calculated {label[1:]} " in reply.visible_text]
        if not found:
            yield "lost", label
        if len(found) > 1 or len(lines) > 1:
            yield "doubled", label
        answers += found[:1]
    if not _in_order(answers):
        yield "out of order", [label_of(a.markdown) for a in sorted(answers, key=lambda a: a.ts)]
    for reply in replies:
        if not _is_finished(reply):
            yield "left hanging", (label_of(questions[0].text), reply.tags, reply.visible_text[:80])


def _in_order(answers):
    """Both where they stand in the thread, and when they were completed."""
    places = [answer.ts for answer in answers]
    times = [
        next(version.at for version in answer.versions if "Helpful" in version.buttons)
        for answer in answers
        if "Helpful" in answer.buttons
    ]
    return places == sorted(places) and times == sorted(times)


def _is_finished(reply):
    if reply.tags["part"].startswith("activity"):
        return all(line.startswith("✓") for line in reply.context_lines)
    return "Helpful" in reply.buttons and reply.markdown.endswith("end.")
