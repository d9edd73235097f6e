"""`axis demo interaction`: a humanoid learns to answer scripted gestures, and does so in physics."""

import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from axis_jax import registry, storage
from axis_jax.data.writing.videos import Codec, VideoWriter
from axis_jax.interaction import drawing, gestures
from axis_jax.interaction.kind import KIND
from axis_jax.interaction.model.policy import Responder
from axis_jax.interaction.motion import dataset, skeleton
from axis_jax.interaction.retargeting.robot import H1_MJCF
from axis_jax.interaction.scoring import report
from axis_jax.interaction.tracker.stream import SHIPPED as TRACKER
from axis_jax.serving.export import export
from axis_jax.sim import frames
from axis_jax.training import kinds
from axis_jax.workflows.demo_folder import claim

log = logging.getLogger(__name__)

_PLAYABLE = Codec("libx264", "yuv420p", {"crf": "23", "preset": "veryfast"})
"""What browsers and phones can play."""


@dataclass(frozen=True)
class _Size:
    preset: str = "interaction_gestures"
    clips: int = 1600
    scored: int = 128
    filmed: int = len(gestures.GESTURES)
    picture: tuple[int, int] = (384, 512)


_QUICK = _Size("interaction_debug", 16, 2, 1, (48, 64))


def _captioned(pixels: np.ndarray, command: str) -> np.ndarray:
    picture = Image.fromarray(pixels)
    pen, height = ImageDraw.Draw(picture), picture.height
    pen.text((8, 6), f'"{command}"', "black", ImageFont.load_default(height / 16))
    pen.text((8, 0.95 * height), "scripted person, robot in physics", "black", ImageFont.load_default(height / 28))
    return np.asarray(picture)


def film(policy: Responder, clips: Sequence[dataset.Clip], path: Path, picture: tuple[int, int]) -> dict[str, Any]:
    """Plays each clip's person to the model, whose poses the shipped tracker follows. Gives how well the robot did."""
    body = registry.load_policy(TRACKER).stream()
    stage = drawing.Stage(policy.robot, mujoco.MjModel.from_xml_path(str(H1_MJCF)), picture)
    errors, upright = [], 0
    with contextlib.closing(VideoWriter(path, "demo", skeleton.FPS, _PLAYABLE, None)) as video:
        for clip in clips:
            person, stream = np.asarray(clip.person), policy.stream(clip.qpos[0])
            body.reset(clip.qpos[0])
            camera = drawing.side_view(clip.points, person)
            for frame in range(1, len(clip)):
                qpos = body.step(stream.step(person[frame - 1], clip.command).qpos)[-1]
                video.add(_captioned(stage.draw(camera, qpos, person[frame]).rgb, clip.command))
                errors.append(frames.length(policy.robot.points(qpos) - clip.points[frame])[skeleton.HANDS])
            upright += not body.fallen
        video.flush()
    return {"clips": len(clips), "upright": upright, "wrist_error": float(np.mean(errors))}


def demo(out: Path, quick: bool) -> dict[str, Any]:
    """Returns the evaluation's report. The same call carries on after a stop."""
    size, started = _QUICK if quick else _Size(), time.monotonic()
    claim(out, preset=size.preset)

    def begin(number: int, stage: str) -> None:
        log.info(f"[{number}/4] {stage} ({time.monotonic() - started:.0f} s so far)")

    begin(1, "Scripting gestures")
    if not (out / "dataset").exists():
        dataset.write(out / "dataset", gestures.gestures(size.clips))
    begin(2, "Training")
    kinds.train(KIND, KIND.presets[size.preset], [str(out / "dataset")], out / "run")
    if not (out / "bundle").exists():
        export(str(out / "run"), "bundle", out / "bundle", {})
    begin(3, "Scoring held-out gestures")
    policy, data = KIND.open(out / "bundle", {}), dataset.read(out / "dataset")
    result = report.evaluate(policy, data, size.scored)
    begin(4, "Filming them in physics")
    physics = film(policy, data.split("test")[: size.filmed], out / "demo.mp4", size.picture)
    lines = result.pop("lines")
    lines["in physics"] = "up in {upright} of {clips}; wrists {wrist_error:.3f} m from the script's".format(**physics)
    result |= {"physics": physics, "seconds": time.monotonic() - started}
    storage.write_json(out / "report.json", result)
    return result | {"lines": lines | {"video": out / "demo.mp4", "report": out / "report.json"}}
