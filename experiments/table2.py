"""AXIS's Table 2: does pretraining on more of the engine's data help a downstream policy, and more than a control does?

    python experiments/table2.py OUT [--seeds 0 1]                       # small, on two cores
    python experiments/table2.py OUT --full ROBOCASA LIBERO              # the paper's sizes, on eight GPUs; never run

Each of five conditions (no pretraining, 25, 50 and 100% of the tasks, and a control with as many episodes) is
post-trained on all of the downstream data and on a fifth of it. The same line resumes.

Small: the corpus is eight picking tasks, rendered with randomisation. The control is unrandomised pushing, and the
downstream set is two held-out picking tasks, unrandomised. All data is scripted. Policies are scored on those two,
clean and along the seven axes. docs/results/axis.md has the result and its time.

Full: the corpus is the whole suite, the control is your RoboCasa set and the downstream set is your LIBERO set. The
pretrained runs are scored on the suite's held-out tasks. The post-trained ones drive LIBERO's robot, so serve each to
LIBERO-Plus's own client (docs/reference/evaluation.md).
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path

from axis_jax import open_dataset
from axis_jax.data.ranges import format_ranges
from axis_jax.data.sources import DataSource
from axis_jax.tabletop import suite
from axis_jax.tabletop.robustness import AXES
from axis_jax.tabletop.scoring import Protocol
from axis_jax.tabletop.taskgen import new_task
from axis_jax.workflows import demo
from axis_jax.workflows.clean import clean
from axis_jax.workflows.generate import generate
from axis_jax.workflows.render import RenderConfig, render
from axis_jax.workflows.simulate import simulate
from axis_jax.workflows.snapshot import snapshot
from axis_jax.workflows.train import train

CONDITIONS = ("none", "25", "50", "100", "control")
SHARES = {"all": 1, "scarce": 5}
"""Post-training takes every nth downstream episode."""
_SMALL = RenderConfig(size=96, shadows=False)
_CORPUS = ("red apple", "blue block", "green ball", "red block", "blue die", "green apple", "red ball", "blue peach")
_HELD_OUT = ("red tomato", "green pear")


def picking(name, held_out=False):
    others = [f"{colour} onion" for colour in ("red", "green", "blue") if colour not in name]
    return replace(new_task(f"pick up the {name}", 1, scene="dining", bystanders=others)[0], held_out=held_out)


def dataset(folder, tasks, attempts, looks):
    if not (folder / "dataset/meta/info.json").exists():
        generate(tasks, folder / "attempts", attempts, randomization=demo.STARTS)
        clean([folder / "attempts"], folder / "clean")
        render([folder / "clean"], folder / "dataset", looks)
    return str(folder / "dataset")


def prepare(out, full):
    """The snapshot of each pretraining condition, the downstream dataset, and the held-out tasks."""
    if full:
        (control, downstream), held_out = full, suite.select(["held-out"])
        corpus = dataset(out / "corpus", suite.select(["train"]), 290, RenderConfig())
    else:
        plain, held_out = replace(_SMALL, randomization=0), [picking(name, held_out=True) for name in _HELD_OUT]
        corpus = dataset(out / "corpus", list(map(picking, _CORPUS)), 48, _SMALL)
        control = dataset(
            out / "control", [task for task in suite.select(["pushing"]) if not task.held_out][:8], 50, plain
        )
        downstream = dataset(out / "downstream", held_out, 96, plain)
    made = snapshot([DataSource(corpus)], out / "snapshots", control=[DataSource(control)])["snapshots"]
    return {name: made[name]["path"] for name in CONDITIONS[1:]}, downstream, held_out


def run_seed(out, seed, full, snapshots, downstream, held_out):
    before, after = ("axis_pretrain", {}), ("axis_posttrain", {})
    if not full:
        before, after = ("small", demo.TRAINING | {"steps": 1000}), ("small", demo.TRAINING | {"steps": 600})
    episodes = list(open_dataset(downstream).lengths)
    for condition in CONDITIONS:
        start = {"seed": seed}
        if condition != "none":
            start["init"] = pretrained = str(out / f"seed{seed}/{condition}")
            train(before[0], [DataSource(snapshots[condition], holdout="none")], pretrained, before[1] | {"seed": seed})
            if full and condition != "control":
                simulate([pretrained], held_out, Path(pretrained, "report"), Protocol())
        for share, stride in SHARES.items():
            run, chosen = out / f"seed{seed}/{condition}-{share}", format_ranges(episodes[::stride])
            train(after[0], [DataSource(downstream, chosen, holdout="none")], str(run), after[1] | start)
            if not full and not (run / "report/report.json").exists():
                simulate([str(run)], held_out, run / "report", Protocol(8, seconds=4, shadows=False), videos=0)


def rates(out, condition, share):
    """For each seed that has finished, the success rate in percent: clean, on each axis, and over the seven."""
    reports = sorted(out.glob(f"seed*/{condition}-{share}/report/report.json"))
    results = [result for path in reports for result in json.loads(path.read_text())["policies"].values()]
    scores = [result["conditions"] | {"overall": result["perturbed"]} for result in results]
    return [{name: 100 * score["rate"] for name, score in one.items()} for one in scores]


def print_table(out):
    columns = ("clean", "overall", *AXES)
    print(f"| Pretraining | Downstream | {' | '.join(columns)} |\n{'|---' * (2 + len(columns))}|")
    for share in SHARES:
        for condition in CONDITIONS:
            cells = (", ".join(f"{seed[name]:.0f}" for seed in rates(out, condition, share)) for name in columns)
            print(f"| {condition} | {share} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1])
    parser.add_argument("--full", nargs=2, metavar=("ROBOCASA", "LIBERO"))
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("axis_jax").setLevel(logging.INFO)
    data = prepare(arguments.out, arguments.full)
    for seed in arguments.seeds:
        run_seed(arguments.out, seed, arguments.full, *data)
    if not arguments.full:
        print_table(arguments.out)
