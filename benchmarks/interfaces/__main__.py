"""Times every command, the Python interface, the sockets and the pages, on usual inputs and on ten times those.

    python benchmarks/interfaces --publish                 # everything, into docs/results/interfaces.md and its plots
    python benchmarks/interfaces --only 'convert.*long'    # some runs again, into the same results
    python benchmarks/interfaces --code ../old --results old.json
    python benchmarks/interfaces --draw --beside old.json

Each run has one core, and two go at a time; under `taskset -c 0`, one does. It exits with 1 if any has failed.
"""

import argparse
import json
import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import CASES, COLD, Case
from running import ROOT, Bench, abandon


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    path = {"type": lambda text: Path(text).resolve(), "metavar": "PATH"}
    parser.add_argument("--work", default="runs/interfaces", help="keeps the inputs (default: %(default)s)", **path)
    parser.add_argument("--results", help="default: results.json in --work", **path)
    parser.add_argument("--publish", action="store_true", help="put the table and the plots in docs/, not in --work")
    parser.add_argument("--code", default=ROOT, help="another checkout to time, with its pages built", **path)
    parser.add_argument("--only", metavar="PATTERN", help="a regular expression, sought in each 'NAME / RUN'")
    parser.add_argument("--extra", action="store_true", help="also the demos, axis bench, other models and formats")
    parser.add_argument("--list", action="store_true", help="print the chosen runs' lines, and stop")
    parser.add_argument("--draw", action="store_true", help="run nothing, and show the results that are kept")
    parser.add_argument("--beside", help="earlier results to draw too", **path)
    return parser.parse_args()


def chosen(case: Case, flags: argparse.Namespace, bench: Bench) -> list[str]:
    """A warm run needs the cache of a cold one, from now or from earlier."""
    runs = [run for run in case.runs if any(re.search(flags.only or "", f"{row} / {run}") for row in case.rows(run))]
    if flags.draw or not runs or (case.extra and not flags.extra):
        return []
    return [COLD] * (case.compiles and COLD not in runs and not bench.cache(case).exists()) + runs


def main() -> int:
    flags = parse()
    bench, file = Bench(flags.work, flags.code), flags.results or flags.work / "results.json"
    plan = [(case, runs) for case in CASES if (runs := chosen(case, flags, bench))]
    if not plan and not flags.draw:
        sys.exit(f"No run matches '{flags.only}'. See --list.")
    if flags.list:
        print(*(f"{case.name} / {run}: {case.command(run)}" for case, runs in plan for run in runs), sep="\n")
        return 0
    results = json.loads(file.read_text()) if flags.draw or (flags.only and file.exists()) else {}
    cores, lock = sorted(os.sched_getaffinity(0))[:2], threading.Lock()

    def measure(case: Case, runs: list[str]) -> None:
        for run in runs:
            for row, figures in bench.measure(case, run).items():
                said = figures.get("failed") or "{wall_s:.2f} s, {cpu_s:.2f} CPU s, {peak_mb:.0f} MB".format(**figures)
                with lock:
                    print(f"{row} / {run}: {said}", file=sys.stderr)
                    results.setdefault(row, {})[run] = figures | {"load_average": os.getloadavg()[0]}
                    file.write_text(json.dumps(results, indent=1))

    bench.prepare([case.command(run) for case, runs in plan for run in runs], len(cores))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, abandon)
    with ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, [cores.pop()])) as pool:
        list(pool.map(lambda job: measure(*job), plan))

    import report  # only now, so that no run inherits Matplotlib's memory

    earlier = json.loads(flags.beside.read_text()) if flags.beside else {}
    report.draw(results, earlier, ROOT / "docs/images" if flags.publish else flags.work)
    print(table := report.table(results))
    if flags.publish:
        report.publish(table, ROOT / "docs/results/interfaces.md")
    return any("failed" in figures for runs in results.values() for figures in runs.values())


sys.exit(main())
