"""Bobbin alone, through each interface, at a usual size and a large one.

Each workload takes the bench and a size. Slack's limits are lifted unless it says otherwise.
"""

import asyncio
import time
from statistics import median

import aiohttp

from bot.playground.gateway import Call
from bot.turns.leases import WATCH_SECONDS
from tests.bench.measures import stalls
from tests.bench.questions import TOKENS_PER_SECOND, prose
from tests.files.samples import pdf as pdf_of
from tests.integrations.kit import config_file, notebook_server
from tests.waiting import eventually

WORKLOADS = {}

_API_KEY = "benchmark-key-for-the-http-api"
_CHARACTERS_PER_TOKEN = 5.9
_FAST = 10 * TOKENS_PER_SECOND
_TOOL_FILE = '''
from pathlib import Path

from agent.tool import tool


@tool(doing="Exporting", done="Exported")
async def export() -> str:
    """Export the records."""
    return Path("export.txt").read_text()
'''


def sizes(label, *numbers):
    def register(workload):
        WORKLOADS[workload.__name__] = workload, label, numbers
        return workload

    return register


@sizes("", 1)
async def usage(bench, _):
    """`bobbin --help`, from launch to exit."""
    async with bench.empty_stage() as stage:
        runs = [await _command(stage, "--help", word="Usage") for _ in range(bench.scaled(7))]
    return {"help_s": median(ended - began for began, _, ended in runs)}


@sizes("", 1)
async def start_up(bench, _):
    """From launch to ready: on an empty database, and again once it is migrated."""
    figures = {}
    async with bench.empty_stage() as stage:
        for name in ("first_start_s", "restart_s"):
            began = time.time()
            replica = await stage.start()
            figures[name] = time.time() - began
            await replica.terminate()
    return figures


@sizes("{:,} tokens", 400, 4000)
async def kickoff(bench, tokens):
    """POST /kickoff: the first delta, and the whole request less the model's own time."""
    async with bench.stage(BOBBIN_API_KEY=_API_KEY) as stage, aiohttp.ClientSession() as http:
        url, firsts, overheads = f"{stage.team.replicas[0].url}/kickoff", [], []
        for _ in range(bench.scaled(5)):
            question = stage.model.new_question(tokens=tokens, pace=2 * _FAST)
            body = {"messages": [{"role": "user", "content": question.text}]}
            began, key = time.time(), {"Authorization": f"Bearer {_API_KEY}"}
            async with http.post(url, json=body, headers=key, raise_for_status=True) as response:
                first_at = await _read(response.content, question.first_word, question.last_word)
            firsts.append(first_at - began)
            overheads.append(time.time() - began - question.model_time)
    return {"first_delta_s": median(firsts), "overhead_s": median(overheads)}


@sizes("{:,} tokens", 400, 4000)
async def terminal(bench, tokens):
    """`bobbin chat "question"` into a pipe, from launch. The first run, which migrates, is free."""
    async with bench.empty_stage() as stage:
        firsts, overheads = [], []
        for _ in range(bench.scaled(4)):
            question = stage.model.new_question(tokens=tokens, pace=2 * _FAST)
            began, first_at, ended = await _command(
                stage, "chat", question.text, word=question.first_word, last=question.last_word
            )
            firsts.append(first_at - began)
            overheads.append(ended - began - question.model_time)
    return {"first_words_s": median(firsts[1:]), "overhead_s": median(overheads[1:])}


@sizes("turn {:,}", 5, 500)
async def long_thread(bench, turns):
    """The median of a thread's last three turns, and the longest prompt on the way there."""
    async with bench.stage() as stage:
        questions = await stage.converse(turns, tokens=100)
    return {
        "delay_added_s": median(question.delay_added for question in questions[-3:]),
        "last_prompt_characters": len(questions[-1].prompt),
        "longest_prompt_characters": max(len(question.prompt) for question in questions),
    }


@sizes("{:,} replies", 100, 1000)
async def first_contact(bench, replies):
    """The first mention in a thread where twenty people have been talking."""
    async with bench.stage() as stage:
        people, (_, channel) = [stage.newcomer()[0] for _ in range(20)], stage.newcomer()
        stage.slack.drop_events = True
        root = await people[0].say(channel, prose(30, "root"))
        for number in range(1, replies + 1):
            await people[number % 20].say(
                channel, f"Reply{number}r {prose(30, number)}", thread=root
            )
        stage.slack.drop_events = False
        question = stage.model.new_question(pace=None, expected=f"Reply{replies}r")
        figures = await _one_turn(stage, question, people[0], channel, thread=root)
    return figures | {"prompt_characters": len(question.prompt)}


@sizes("{:,} characters", 5000, 50_000)
async def long_answer(bench, characters):
    """At 500 tokens a second, with Slack's limits on."""
    async with bench.stage(limits=True) as stage:
        tokens = round(characters / _CHARACTERS_PER_TOKEN)
        question = stage.model.new_question(tokens=tokens, pace=_FAST)
        figures = await _one_turn(stage, question)
    return {"after_last_token_s": question.after_last_token} | figures


@sizes("{:,} pages", 20, 200)
async def pdf(bench, pages):
    """Attached in Slack, as the first file that the process meets, and read by a tool."""
    content = [[prose(11, f"{page} {line}") for line in range(50)] for page in range(pages)]
    call = Call("read_file", {"path": "report.pdf"})
    async with bench.stage() as stage:
        question = stage.model.new_question(pace=None, call=call, expected=content[0][0])
        return await _one_turn(stage, question, files={"report.pdf": pdf_of(*content)})


@sizes("{:,} kB", 500, 5000)
async def tool_result(bench, kilobytes):
    """Returned by a tool in a team's own file."""
    text = prose(200 * kilobytes, "export")[: 1000 * kilobytes]
    async with bench.empty_stage() as stage:
        (stage.team.folder / "export.txt").write_text(text)
        (stage.team.folder / "exporting.py").write_text(_TOOL_FILE)
        await stage.start(config='tools.files = ["exporting.py"]')
        await stage.warm_up(2)
        question = stage.model.new_question(pace=None, call=Call("export"), expected=text[:50])
        return await _one_turn(stage, question)


@sizes("{:,} tools", 10, 100)
async def mcp_tools(bench, tools):
    """Ordinary turns with an MCP server's tools on offer, against the same turns without."""
    server = notebook_server(bench.folder / "notebook", SPARE_TOOLS=str(tools - 2))
    without = await _turns_in_a_row(bench)
    figures = await _turns_in_a_row(bench, MCP_CONFIG=config_file(bench.folder, notes=server))
    assert figures["tools_offered"] - without["tools_offered"] == tools, "tools are missing"
    return figures | {
        "of_which_for_mcp_ms": 1000 * (figures["delay_added_s"] - without["delay_added_s"])
    }


@sizes("{:,} at once", 1, 10)
async def stop(bench, answers):
    """From pressing Stop to the message saying so, in five rounds."""
    async with bench.stage() as stage:
        times = []
        for number in range(bench.scaled(5)):
            questions = await _under_way(stage, answers)
            # Or every press would fall at the same point between two of the worker's polls.
            await asyncio.sleep(WATCH_SECONDS * number / 5)
            times += await asyncio.gather(*map(_stop, questions))
    return {"median_s": median(times), "slowest_s": max(times)}


@sizes("{:,} at once", 1, 10)
async def takeover(bench, answers):
    """From SIGKILL in mid-answer until another replica has completed the last of them."""
    async with bench.stage() as stage:
        questions = await _under_way(stage, answers)
        await stage.start()
        killed_at = time.time()
        await stage.team.replicas[0].kill()
        await stage.answered(questions)
    return {"complete_s": max(each.shown_at(each.last_word) for each in questions) - killed_at}


async def _one_turn(stage, question, *asker, **how):
    """The CPU includes answering /healthz some 50 times a second."""
    async with stalls(stage.team.replicas[0].url) as waits, stage.metered() as used:
        await stage.answered([await stage.ask(question, *asker, **how)])
    return {
        "delay_added_s": question.delay_added,
        "cpu_ms": 1000 * used["cpu_s"],
        "longest_stall_ms": 1000 * max(waits),
        "peak_memory_mb": used["peak_memory_mb"],
    }


async def _turns_in_a_row(bench, **settings):
    async with bench.stage(**settings) as stage, stage.metered() as used:
        questions = [(await stage.converse(1, tokens=20))[0] for _ in range(bench.scaled(30))]
    return {
        "tools_offered": len(questions[-1].answering[0].tool_names),
        "delay_added_s": median(question.delay_added for question in questions),
        "cpu_per_turn_ms": 1000 * used["cpu_s"] / len(questions),
    }


async def _under_way(stage, answers):
    questions = [stage.model.new_question(pace=None, hangs_once=True) for _ in range(answers)]
    await stage.ask_evenly(questions, seconds=0)
    await eventually(lambda: all(question.has_begun() for question in questions), timeout=60)
    return questions


async def _stop(question):
    message = next(reply for reply in question.replies if "Stop" in reply.buttons)
    began = time.time()
    await question.message.author.click(message, "Stop")
    await eventually(lambda: "Stopped" in message.visible_text)
    await eventually(lambda: question.answering[0].closed_early)
    return next(each.at for each in message.versions if "Stopped" in each.visible_text) - began


async def _command(stage, *arguments, word, last=""):
    """When a `bobbin` command began, first printed `word`, and ended."""
    environment, began = stage.environment(), time.time()
    streams = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
    with (stage.team.folder / "command.log").open("a") as log:
        process = await stage.run(("-m", "bot", *arguments), environment, stderr=log, **streams)
    try:
        async with asyncio.timeout(90):
            first_at = await _read(process.stdout, word, last)
            assert await process.wait() == 0, f"It failed. See {log.name}."
    finally:
        if process.returncode is None:
            process.kill()
    return began, first_at, time.time()


async def _read(stream, first_word, last_word):
    """Read to the end, and give the time at which the first word came."""
    received, first_at = bytearray(), None
    while chunk := await stream.read(2**16):
        received += chunk
        if not first_at and first_word.encode() in received:
            first_at = time.time()
    assert first_at and last_word.encode() in received, f"No whole answer: {received[-300:]}"
    return first_at
