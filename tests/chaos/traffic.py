"""The people who ask, and the model that answers them."""

import asyncio
import re

from bot.playground.gateway import Call, Say


def answer_to(label):
    return " ".join([f"Answer to {label}:", *(f"w{number}" for number in range(60)), "end."])


def label_of(text):
    return re.findall(r"q\d+-\d+", text)[-1]


def respond(request):
    label = label_of(request.question)
    if not request.tool_results:
        return Call("calculator", {"expression": label[1:]})
    return Say(answer_to(label), tokens_per_second=40)


class Traffic:
    """Each thread is one person's: mentions, follow-ups without one, or a DM."""

    def __init__(self, team, chance, questions, threads):
        self._team = team
        self._chance = chance
        self._each = questions // threads
        self.threads = [[] for _ in range(threads)]
        self.repeated = 0
        team.gateway.respond = respond

    @property
    def asked(self):
        return sum(map(len, self.threads))

    async def ask_all(self, seconds):
        channels = [self._team.slack.add_channel(f"channel-{number}") for number in range(40)]
        async with asyncio.TaskGroup() as group:
            for number in range(len(self.threads)):
                pauses = [self._chance.uniform(0, seconds * 0.8)]
                pauses += [self._chance.uniform(0, seconds * 0.4 / self._each) for _ in range(99)]
                repeats = [self._chance.random() < 0.1 for _ in range(self._each)]
                channel = self._chance.choice(channels)
                group.create_task(self._converse(number, channel, pauses, repeats))

    async def _converse(self, number, channel, pauses, repeats):
        slack, thread = self._team.slack, self.threads[number]
        person = slack.add_user(f"Person {number}")
        style = ("mentions", "mentions", "follow-ups", "dm")[number % 4]
        for turn, (pause, repeat) in enumerate(zip(pauses, repeats, strict=False)):
            await asyncio.sleep(pause)
            text = f"q{number}-{turn}"
            if style == "mentions" or (style == "follow-ups" and not thread):
                text = f"{slack.mention} {text}"
            root = thread[0] if thread and style != "dm" else None
            where = person.dm if style == "dm" else channel
            thread.append(await person.say(where, text, thread=root, wait=False))
            if repeat:
                self.repeated += 1
                await slack.redeliver(self._chance.choice(thread))
