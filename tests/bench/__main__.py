"""Bobbin against the usual wiring, and Bobbin alone at usual and large sizes.

Run it on a quiet machine. It exits with 1 if a workload fails or a target is missed.
"""

import argparse
import asyncio
import gc
import inspect
import json
import os
import platform
import sys
import tempfile
import time
import traceback
from contextlib import asynccontextmanager
from pathlib import Path

import uvloop

from tests.bench import side_by_side, wide
from tests.bench.measures import typical
from tests.bench.report import all_is_well, report
from tests.bench.stage import BOTS, REPOSITORY, open_bench

PARTS = {"mcp": [], "files": [], "knowledge": ["--passages=1000", "--queries=10"]}
"""Benchmarks that are programs of their own, each with its arguments for a quick run."""
GROUPS = {"compare": side_by_side.WORKLOADS, "wide": wide.WORKLOADS, "parts": PARTS}
PLOT = REPOSITORY / "docs" / "delay-against-load.png"
LONGEST_WORKLOAD_SECONDS = 1800


def parse_options():
    parser = argparse.ArgumentParser(
        "python -m tests.bench",
        description=__doc__,
        epilog=_catalogue(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", default=["compare"], help="workloads or groups; default: compare")
    slow = ", ".join(side_by_side.SLOW_FOR_THE_BASELINE)
    add("--only", choices=BOTS, help=f"one bot; without this, the baseline skips {slow}")
    add("--quick", action="store_true", help="a tenth of the size, to check that it all works")
    add("--profile", action="store_true", help="run Bobbin under cProfile, which slows it")
    add("--plot", nargs="?", const=PLOT, type=Path, help=f"draw capacity; default: {PLOT.name}")
    add("--load", nargs="+", type=Path, metavar="JSON", help="report saved results, running none")
    options = parser.parse_args()
    options.workloads = [name for each in options.workloads for name in GROUPS.get(each, [each])]
    if unknown := set(options.workloads).difference(*GROUPS.values()):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}; --help lists them")
    if options.plot and not (options.load or "capacity" in options.workloads):
        parser.error("--plot needs the capacity workload, or --load")
    return options


def _catalogue():
    def described(name, function):
        return f"  {name:14} {inspect.getdoc(function).splitlines()[0]}"

    lines = ["compare:", *(described(*each) for each in side_by_side.WORKLOADS.items())]
    lines += ["wide:", *(described(name, each[0]) for name, each in wide.WORKLOADS.items())]
    return "\n".join([*lines, "parts:", f"  {', '.join(PARTS)}"])


class Run:
    def __init__(self, bench, only):
        self.bench = bench
        self.only = only
        machine = f"{platform.platform()}, {os.cpu_count()} cores, {platform.python_version()}"
        self.results = {"machine": machine, "quick": bench.quick}
        self.results |= {"side_by_side": {}, "wide": {}, "parts": {}, "errors": {}}

    async def measure(self, name):
        self.bench.workload = name
        if name in side_by_side.WORKLOADS:
            await self._side_by_side(name)
        elif name in wide.WORKLOADS:
            await self._wide(name)
        else:
            await self._part(name)

    async def _side_by_side(self, name):
        usual = ["bobbin"] if name in side_by_side.SLOW_FOR_THE_BASELINE else BOTS
        rounds = {bot: [] for bot in ([self.only] if self.only else usual)}
        for bot in [*rounds] * (1 if self.bench.quick else side_by_side.ROUNDS.get(name, 1)):
            async with self._step(f"{name} ({bot})"):
                rounds[bot].append(await side_by_side.WORKLOADS[name](self.bench, bot))
                self.results["side_by_side"].setdefault(name, {})[bot] = typical(rounds[bot])

    async def _wide(self, name):
        workload, label, sizes = wide.WORKLOADS[name]
        async with self._step(name):
            self.results["wide"][name] = {
                label.format(size): await workload(self.bench, self.bench.scaled(size))
                for size in sizes
            }

    async def _part(self, name):
        arguments = ["-m", f"tests.bench.{name}", *(PARTS[name] if self.bench.quick else [])]
        async with self._step(name):
            process = await asyncio.create_subprocess_exec(
                sys.executable, *arguments, cwd=REPOSITORY, stdout=asyncio.subprocess.PIPE
            )
            try:
                output = (await process.communicate())[0].decode()
            finally:
                if process.returncode is None:
                    process.kill()
            # Log lines may come before the figures.
            self.results["parts"][name] = json.loads(output[f"\n{output}".rfind("\n{\n") :])
            assert process.returncode == 0, "it missed a target of its own"

    @asynccontextmanager
    async def _step(self, title):
        """A step that fails is reported, and the rest go on. Results are saved after each."""
        began = time.monotonic()
        print(f"{title}…", end=" ", file=sys.stderr, flush=True)
        try:
            async with asyncio.timeout(LONGEST_WORKLOAD_SECONDS):
                yield
        except Exception as error:
            traceback.print_exc()
            self.results["errors"][title] = repr(error)[:300]
        print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
        (self.bench.folder / "results.json").write_text(json.dumps(self.results, indent=1))


async def measure(options):
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("bobbin-bench-%Y%m%d-%H%M-")))
    print(f"results.json, logs and profiles go to {folder}", file=sys.stderr)
    # The harness's records only grow, and a pause to walk them would count against the bot.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    async with open_bench(folder, quick=options.quick, profile=options.profile) as bench:
        run = Run(bench, options.only)
        for name in options.workloads:
            await run.measure(name)
    return run.results


def merged(paths):
    """Later files replace what they measured again, so one bot or workload can be rerun alone."""
    results, *later = (json.loads(path.read_text()) for path in paths)
    for each in later:
        for name, bots in each["side_by_side"].items():
            results["side_by_side"].setdefault(name, {}).update(bots)
        for section in ("quick", "wide", "parts", "errors"):
            results[section] |= each[section]
    return results


def main():
    options = parse_options()
    results = merged(options.load) if options.load else uvloop.run(measure(options))
    print(report(results))
    if options.plot:
        from tests.bench.plot import draw

        if "capacity" not in results["side_by_side"]:
            return "There is nothing to plot: these results lack the capacity workload."
        draw(results["side_by_side"]["capacity"], options.plot)
    return 0 if all_is_well(results) else 1


if __name__ == "__main__":
    sys.exit(main())
