"""The tracker on the interaction model's own closed-loop poses, and the CPU time that its stream takes.

    python benchmarks/tracker_closed_loop.py [TRACKER [MODEL]]

The model answers the people of the `gestures` suite: 100 procedural clips of 10 s. Both default to the shipped bundles.
"""

import json
import sys
import time

import numpy as np

import axis_jax
from axis_jax.interaction.gestures import gestures
from axis_jax.interaction.tracker import scoring
from axis_jax.interaction.tracker.kind import HELD_OUT
from axis_jax.interaction.tracker.stream import SHIPPED


def answers(model, clip):
    stream = model.stream(clip.qpos[0])
    return np.stack([clip.qpos[0], *(stream.step(person, clip.command).qpos for person in clip.person[:-1])])


def main(tracker=SHIPPED, model=SHIPPED.parent / "gestures"):
    tracker, model = axis_jax.load_policy(tracker), axis_jax.load_policy(model)
    clips = [answers(model, clip) for clip in gestures(100, HELD_OUT, seconds=10).clips]
    scoring.follow(tracker, clips[0][:2])
    start = time.process_time()
    followed = [scoring.follow(tracker, clip) for clip in clips]
    step_ms = 1000 * (time.process_time() - start) / sum(len(clip) - 1 for clip in clips)
    scores = list(map(scoring.score, clips, followed, strict=True))
    print(json.dumps(scoring.summary(scores) | {"step_ms": step_ms}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
