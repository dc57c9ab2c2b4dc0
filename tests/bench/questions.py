"""The questions, what the scripted model does with each, and what is measured of one.

Every measure comes from the simulator's and the gateway's records, so it is the same for any bot.
What never happened took infinitely long.
"""

import itertools
import random
import re
from dataclasses import dataclass, field
from math import inf
from pydoc_data.topics import topics

from bot.playground.gateway import Call, Fail, Hold, Request, Say
from bot.playground.slack import Message

TOKENS = 400
TOKENS_PER_SECOND = 50
CALCULATION = Call("calculator", {"expression": "15 * 7"})

_VOCABULARY = re.findall(r"\b[a-z]{2,14}\b", " ".join(topics.values()))
_SUMMARY_WORDS = 300


def prose(words, seed):
    """Words drawn at random from Python's manual, which compress no better than real writing."""
    drawn = random.Random(seed).choices(_VOCABULARY, k=words)
    endings = itertools.cycle(([" "] * 11 + [". "]) * 4 + [" "] * 11 + [".\n\n"])
    return "".join(word + next(endings) for word in drawn).rstrip()


def words_in(version):
    """What a message says, without the buttons and the lines about tools."""
    return version.markdown if version.blocks else version.text


@dataclass(eq=False)
class Question:
    number: int
    tokens: int = TOKENS
    pace: float | None = TOKENS_PER_SECOND
    """Tokens a second; None sends them all at once."""
    call: Call | None = CALCULATION
    expected: str = "105"
    """What the model must have been shown, by a tool or otherwise, before it answers."""
    hangs_once: bool = False
    """Whether the first attempt at the answer stops after its first word."""
    message: Message | None = None
    calling: list[Request] = field(default_factory=list)
    answering: list[Request] = field(default_factory=list)

    def __post_init__(self):
        self.text = f"Question{self.number}q: what is 15 * 7, and {prose(15, -self.number)}?"
        self.first_word, self.last_word = f"Begin{self.number}x", f"End{self.number}x"
        self.answer = f"{self.first_word} {prose(self.tokens - 2, self.number)} {self.last_word}"

    def respond(self, request):
        if self.call and not request.tool_results:
            self.calling.append(request)
            return self.call
        self.answering.append(request)
        if self.hangs_once and len(self.answering) == 1:
            return Hold(f"{self.first_word} ")
        return Say(self.answer, self.pace)

    @property
    def asked_at(self):
        return self.message.versions[0].at

    @property
    def replies(self):
        """The bot's messages between this question and the next."""
        thread = (self.message.root or self.message).replies
        later = (message for message in thread if message.ts > self.message.ts)
        return list(itertools.takewhile(lambda message: message.author.bot_id, later))

    def shown_at(self, word):
        """When a version of a message first held this word."""
        versions = (version for reply in self.replies for version in reply.versions)
        return min((version.at for version in versions if word in words_in(version)), default=inf)

    def has_begun(self):
        return self.shown_at(self.first_word) < inf

    def is_complete(self):
        return self.shown_at(self.last_word) < inf

    @property
    def first_words(self):
        """From asking to the first version of a message with words of the answer."""
        return self.shown_at(self.first_word) - self.asked_at

    @property
    def after_last_token(self):
        """From the gateway's last token to the first version that holds the last word."""
        if not self.is_complete():
            return inf
        return self.shown_at(self.last_word) - self._answer_request.last_token_at

    @property
    def delay_added(self):
        """From asking to the complete answer, less the model's own time."""
        if not self.is_complete():
            return inf
        return self.shown_at(self.last_word) - self.asked_at - self.model_time

    @property
    def model_time(self):
        """From request to last token, for the tool call and for the answer."""
        requests = [*self.calling[:1], self._answer_request]
        return sum(request.last_token_at - request.at for request in requests)

    @property
    def prompt(self):
        return self._answer_request.text

    @property
    def is_right(self):
        """The thread ends up with the answer once, word for word, from a model that was shown
        what it needed.
        """
        shown = " ".join(word for r in self.replies for word in words_in(r.versions[-1]).split())
        is_whole = " ".join(self.answer.split()) in shown
        is_once = shown.count(self.first_word) == shown.count(self.last_word) == 1
        return is_whole and is_once and self.expected in self.prompt

    @property
    def _answer_request(self):
        return next((each for each in self.answering if not each.closed_early), self.answering[0])


class Model:
    """The gateway's script: each question gets its own tool call and answer."""

    def __init__(self):
        self.questions = {}
        self._numbers = itertools.count(1)

    def new_question(self, **how):
        question = Question(next(self._numbers), **how)
        self.questions[question.number] = question
        return question

    def __call__(self, request):
        if not request.tool_names:
            return prose(_SUMMARY_WORDS, f"summary {len(request.text)}")
        if numbers := re.findall(r"Question(\d+)q", request.question):
            return self.questions[int(numbers[-1])].respond(request)
        return Fail(400, "The last message holds none of the benchmark's questions.")
