"""M-EMBER's Table I: against scripted skills, EMBER and BEE, and without textures or half of the randomisation.

    python experiments/ember_table1.py OUT --skill grasp    # one skill's 100 trials, on one core
    python experiments/ember_table1.py OUT                  # the activity's 30 trials, with all five small skills
    python experiments/ember_table1.py OUT --paper          # the same with `skill_paper`, for a GPU; never run

Each skill is trained three times: in full, with plain rendering, and with half of the randomisation. EMBER and BEE use
the first run's networks. All are tried in the test kitchens as they are, and judged by the simulator's true state. The
same line resumes, and --config.NAME=VALUE changes every run. docs/results/m-ember.md has the result and its time.
"""

import argparse
import logging
import sys
from pathlib import Path

from axis_jax import storage
from axis_jax.cli.flags import split_config_flags
from axis_jax.kitchen import executor, trials
from axis_jax.kitchen.kind import KIND, TRIALS, make_worlds
from axis_jax.kitchen.learning.skill import load_skill
from axis_jax.kitchen.learning.trials import try_baseline, try_random, try_skill
from axis_jax.kitchen.skills import SKILLS
from axis_jax.training.kinds import train

RUNS = {"full": {}, "plain": {"collection.plain": True}, "half": {"collection.randomization": 0.5}}
ROWS = {
    "M-EMBER": ("full", {}),
    "EMBER": ("full", {"control": "ember"}),
    "BEE": ("full", {"control": "bee"}),
    "M-EMBER, plain rendering": ("plain", {}),
    "M-EMBER, half the randomisation": ("half", {}),
}
# These show how much of a small skill's success is its proposal's. The paper's skills have none.
SMALL_ROWS = {
    "The proposal alone": ("full", {"control": "proposal"}),
    "M-EMBER, searching all actions": ("full", {"guided": False}),
    "EMBER, searching all actions": ("full", {"control": "ember", "guided": False}),
    "BEE, searching all actions": ("full", {"control": "bee", "guided": False}),
}


def activity(actor: executor.Actor, count: int) -> str:
    """The three test kitchens take turns."""
    won = [trials.attempt(actor, "test", number).success for number in range(count)]
    each = [f"{sum(own)}/{len(own)}" for kitchen in range(3) if (own := won[kitchen::3])]
    return f"{', '.join(each)}: {sum(won) / count:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--skill", choices=list(SKILLS))
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--trials", type=int, help=f"for each row (default: 30, or {TRIALS} with --skill)")
    words, changes = split_config_flags(sys.argv[1:])
    arguments = parser.parse_args(words)
    count = (TRIALS if arguments.skill else 30) if arguments.trials is None else arguments.trials
    if count < 1:
        parser.error("--trials must be 1 or more")
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("axis_jax").setLevel(logging.INFO)
    names, table = [arguments.skill] if arguments.skill else list(SKILLS), {}

    def record(row: str, result: str) -> None:
        table[row] = result
        storage.write_json(arguments.out / "table.json", table)
        print(f"| {row} | {result} |", flush=True)

    for run, ablation in RUNS.items():
        for name in names:
            preset = "skill_paper" if arguments.paper else f"skill_{name}"
            train(KIND, KIND.preset(preset, {"skill": name, **changes, **ablation}), [], arguments.out / run / name)

    print("| Method | Success |\n|---|---|")
    for row, (run, overrides) in (ROWS if arguments.paper else ROWS | SMALL_ROWS).items():
        skills = {name: load_skill(arguments.out / run / name, **overrides) for name in names}
        if skill := skills.get(arguments.skill):
            env = make_worlds(skill.config, "test")
            record(row, f"{try_skill(env, skill, count, 0)['success']:.0%}")
        else:
            record(row, activity(executor.from_pixels(skills), count))
    if arguments.skill:
        record("Scripted, from the true state", f"{try_baseline(env, env.scripted, count, 0):.0%}")
        record("Random actions", f"{try_random(env, count, 0):.0%}")
    else:
        record("Scripted, from the true state", activity(executor.scripted, count))


if __name__ == "__main__":
    main()
