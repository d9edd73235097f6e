"""SymbioSim's second loop: do ratings rise when the model is fine-tuned on the interactions that were rated well?

    python experiments/symbiosim_feedback.py OUT [--seeds 0 1] [--people 8]

The raters are a script. Each is a scripted person who offers the same fist bump four times in every batch, to the robot
in physics. They secretly like a higher hand: each gives 3 to the height that they met in the first batch, a point more
for each 5 cm, and is unsure by half a point on each question. Three rounds of `axis live tune` follow, with its default
settings. In the control, each batch's ratings are shuffled among its interactions before they are stored.

docs/results/symbiosim.md has the result and its time.
"""

import argparse
import contextlib
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import load_policy
from axis_jax.data.store import Store
from axis_jax.interaction.live import minds, sources, styles
from axis_jax.interaction.live.session import Arrival, Sample, Session
from axis_jax.interaction.motion.skeleton import HANDS
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body, stream
from axis_jax.workflows.feedback.ledger import Entry, Ledger, Rating
from axis_jax.workflows.feedback.tuning import TuneConfig, tune
from axis_jax.workflows.feedback.versions import Versions

COMMAND, ROUNDS, TRIES, SECONDS, POINT = "fist bump", 3, 4, 6, 0.05


def interact(store: Store, people: list[np.ndarray], random: np.random.Generator) -> tuple[list[str], np.ndarray]:
    """Records interactions with the live model. Gives their ids, and how high the fist was in its best second."""
    versions, tracker = Versions(store), load_policy(stream.SHIPPED)
    version, ids, heights = versions.live("person")["name"], [], []
    policy = load_policy(versions.path(version))
    for number, clip in list(enumerate(people, 1)) * TRIES:
        session, style = Session(tracker), styles.draw(random)
        pieces: list[list[Sample]] = []
        session.begin(minds.Answering(policy, COMMAND, style), pieces.append)
        for person in clip:
            session.offer(Arrival(person, 0))
            for _ in range(body.TICKS):
                session.tick(0)
        session.end()
        entry = Entry(f"script {number}", "person", COMMAND, version, tuple(style.tolist()))
        for piece in pieces:
            Ledger(store).keep(entry, piece, "clip", session.falls)
        points = load_robot().points(np.array([sample.reached for piece in pieces for sample in piece]))
        ids.append(entry.id)
        heights.append(np.sort(points[:, HANDS, 2].max(1))[-10:].mean())
    return ids, np.array(heights)


def run(folder: Path, seed: int, raters: int, shuffled: bool) -> list[dict[str, Any]]:
    """Both conditions of a seed meet the same people and draw the same styles."""
    rows: list[dict[str, Any]] = []
    random, count = np.random.default_rng([seed, ROUNDS + 1]), raters * TRIES
    people = [sources.scripted_clip(COMMAND, random, SECONDS) for _ in range(raters)]
    with contextlib.closing(Store(folder)) as store:
        for done in range(ROUNDS + 1):
            report = tune(store, "person", TuneConfig()) if done else None
            random = np.random.default_rng([seed, done])
            ids, heights = interact(store, people, random)
            if not done:
                usual = np.tile(heights.reshape(TRIES, raters).mean(0), TRIES)
            above = heights - usual
            scores = np.rint(3 + above[:, None] / POINT + random.normal(0, 0.5, (count, 3))).clip(1, 5).astype(int)
            for identifier, own in zip(ids, random.permutation(scores) if shuffled else scores, strict=True):
                Ledger(store).rate(identifier, Rating(*own.tolist()))
            spread = scores.mean(1).std(ddof=1) / count**0.5
            found = {"rating": scores.mean(), "standard_error": spread, "height": heights.mean()}
            rows.append({name: float(value) for name, value in found.items()} | {"round": report})
            logging.info(f"{folder.name}, after {done} round(s): {rows[-1]}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--people", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} already exists")
    logging.basicConfig(level=logging.INFO, format="%(message)s", force=True)
    logging.getLogger("absl").setLevel(logging.ERROR)
    results = {}
    for seed in arguments.seeds:
        for condition in ("rated", "shuffled"):
            name = f"{condition}-{seed}"
            results[name] = run(arguments.out / name, seed, arguments.people, condition == "shuffled")
            (arguments.out / "results.json").write_text(json.dumps(results, indent=1))
    print("| Scripted rater | At first | Round 1 | Round 2 | Round 3 | Hand | Went live |\n" + "|---" * 7 + "|")
    for name, rows in results.items():
        cells = [f"{row['rating']:.2f} ± {row['standard_error']:.2f}" for row in rows]
        cells += [f"{100 * (rows[-1]['height'] - rows[0]['height']):+.1f} cm"]
        print(f"| {name} | {' | '.join(cells)} | {sum(row['round']['live'] for row in rows[1:])} of {ROUNDS} |")


if __name__ == "__main__":
    main()
