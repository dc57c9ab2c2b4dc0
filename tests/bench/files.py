"""How long attachments take to become readable, and how long they hold up the event loop.

python -m tests.bench.files
"""

import asyncio
import json
import time
from statistics import median

from agent.files.attachments import keep_attachments
from agent.tools.files import PAGE_LENGTH, file_tools
from agent.turn import Attachment, Message
from tests.bench.knowledge import Language, fresh_knowledge, timed
from tests.files import samples
from tests.files.calling import caller


def inputs():
    language = Language()
    pages = [[language.text(10) for _ in range(50)] for _ in range(200)]
    rows = (
        [number, language.text(2), *(number / n for n in range(1, 9))] for number in range(50_000)
    )
    return {
        "200_pages.pdf": samples.pdf(*pages),
        "500000_cells.xlsx": samples.workbook(Data=rows),
        "5_mb.log": "".join(f"{language.text(11)} é\n" for _ in range(49_000)).encode(),
    }


async def watch_loop(stalls):
    while True:
        start = time.perf_counter()
        await asyncio.sleep(0.005)
        stalls.append(time.perf_counter() - start - 0.005)


async def page_ms(call, path):
    times = []
    for offset in range(0, 4_900_000, 10 * PAGE_LENGTH):
        start = time.perf_counter()
        await call("read_file", path=path, offset=offset)
        times.append(time.perf_counter() - start)
    return round(median(times) * 1000, 1)


async def main():
    results, stalls, files = {}, [], inputs()
    async with fresh_knowledge() as (knowledge, folder):
        (folder / "5_mb.log").write_bytes(files["5_mb.log"])
        call = await caller(knowledge.database, file_tools(folder))
        watcher = asyncio.create_task(watch_loop(stalls))
        for name, data in files.items():
            message = Message(name, "", attachments=[Attachment(name, data)])
            with timed(results, f"keep_{name}_s"):
                [kept] = await keep_attachments(call.files, message)
            assert "Read on with" in kept.note, kept.note
        results["page_of_attachment_ms"] = await page_ms(call, "5_mb.log")
        results["page_of_workspace_file_ms"] = await page_ms(call, "workspace/5_mb.log")
        watcher.cancel()
    print(json.dumps(results | {"longest_loop_stall_ms": round(max(stalls) * 1000)}, indent=2))


if __name__ == "__main__":
    asyncio.run(main())
