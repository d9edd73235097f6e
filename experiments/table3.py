"""AXIS's Table 3: on which axes does pretraining help? It reads the runs of table2.py, and takes a second.

    python experiments/table3.py OUT

Figures are success rates in percent with all of the downstream data, as means over the seeds.
"""

import argparse
import statistics
import sys
from pathlib import Path

from table2 import AXES, rates

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    shown = {condition: rates(out, condition, "all") for condition in ("none", "25", "100", "control")}
    if not all(shown.values()):
        sys.exit(f"{out} does not hold finished runs of table2.py.")
    print(f"| Axis | {' | '.join(shown)} | 100 less none | 100 less control |\n{'|---' * 7}|")
    for axis in (*AXES, "overall"):
        mean = {condition: statistics.mean(seed[axis] for seed in seeds) for condition, seeds in shown.items()}
        gains = (f"{mean['100'] - mean[other]:+.0f}" for other in ("none", "control"))
        print(f"| {axis} | {' | '.join([*(f'{rate:.0f}' for rate in mean.values()), *gains])} |")
