"""Three replicas answer many questions while everything around them goes wrong."""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from migrations import migrate
from tests.chaos.mayhem import Mayhem
from tests.chaos.sabotage import SABOTAGE
from tests.chaos.traffic import Traffic
from tests.chaos.verdict import KINDS, faults_in
from tests.postgres import private_postgres
from tests.team import open_team

PATIENCE_SECONDS = 180
"""How long the replicas get to finish, once the questions and the trouble have ended."""


async def run(options, folder):
    chance = random.Random(options.seed)
    async with (
        private_postgres(folder) as postgres,
        open_team(
            postgres.url, folder, latency=0.02, retry_delays=(1, 10, 30), seed=options.seed
        ) as team,
    ):
        await migrate(postgres.url)
        if options.without:
            await team.query(SABOTAGE[options.without])
        traffic = Traffic(team, random.Random(chance.random()), options.questions, options.threads)
        mayhem = Mayhem(team, postgres, random.Random(chance.random()), options.without)
        await mayhem.start_replicas()
        started = time.monotonic()
        async with mayhem.raging():
            await traffic.ask_all(options.seconds)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await team.idle(PATIENCE_SECONDS + 1)
        except TimeoutError:
            print("Work was still outstanding when patience ran out.")
        return report(team, traffic, mayhem, time.monotonic() - started)


def report(team, traffic, mayhem, seconds):
    faults = faults_in(team, traffic.threads)
    injected = sum(call.injected for call in team.slack.calls)
    print(f"{traffic.asked} questions in {len(traffic.threads)} threads, {seconds:.0f} s")
    print(f"Trouble: {dict(mayhem.done)}, {traffic.repeated} repeated, {injected} Slack errors")
    counts = Counter(kind for kind, _ in faults)
    print(", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    for kind, detail in faults[:10]:
        print(f"  {kind}: {detail}")
    return 1 if faults else 0


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=150, help="how long the asking lasts")
    parser.add_argument("--without", choices=SABOTAGE, help="remove a safeguard: the run must fail")
    parser.add_argument("--keep", type=Path, help="an empty folder for the replicas' logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(uvloop.run(run(options, options.keep or Path(scratch))))


main()
