"""The demo's people, channels and things to try."""

from bot.playground.services import CARD_DEMO_URL
from bot.playground.slack import Message, SlackSimulator, User, Version

STARTERS = {
    "What is 15 * 7?": "What is 15 * 7?",
    "Ask the manual": "How do I erase a person's data?",
    "Read a Figma design": f"What is in {CARD_DEMO_URL}",
    "File a Jira ticket": f"Create a Jira ticket about {CARD_DEMO_URL}",
    "Remember a fact": "Remember that we deploy on Tuesdays",
    "Write a file": "Write a file called notes.md",
    "Run a checklist": "Run a checklist for a small launch party",
    "A long answer": "Show me some long Markdown",
}
SCRIPTED_STARTERS = {"Fail, then Retry": "Fail once"}

_WELCOME = "Welcome! Mention {} in a channel and it answers in a thread, or send it a DM."
_ALERT = "*checkout-api* is slow: p95 is `2.4 s`, against a limit of `800 ms`."


def set_the_scene(slack: SlackSimulator) -> list[User]:
    """Return the people that a visitor can be."""
    alice, bob = slack.add_user("Alice"), slack.add_user("Bob")
    general, _, alerts = (slack.add_channel(name) for name in ("general", "design", "alerts"))
    history = [
        (general, bob, _WELCOME.format(slack.mention)),
        (alerts, slack.add_bot("Monitor"), _ALERT),
    ]
    # These were said before the app was listening.
    slack.drop_events = True
    for channel, author, text in history:
        slack.publish(Message(channel=channel, author=author, versions=[Version(text, [])]))
    slack.drop_events = False
    return [alice, bob, slack.add_user("Gus (guest)", guest=True)]
