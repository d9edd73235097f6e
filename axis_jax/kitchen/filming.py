"""A frame of a trial for people: the room, the robot's cameras, the plan, and what the detectors believe."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from axis_jax.kitchen import cameras
from axis_jax.kitchen.executor import Executor
from axis_jax.kitchen.worlds import RATE, Worlds
from axis_jax.sim import render

_SIDE, _INSET, _PANEL, _LINE = 448, 112, 320, 17
_PLAN_LINES, _BELIEF_LINES = 9, 6
_INK, _FAINT, _YES, _NO = "#1c1c1e", "#8a8a90", "#2a9d55", "#d1495b"
_font = functools.cache(ImageFont.load_default)


def _views(worlds: Worlds) -> list[Image.Image]:
    """From over the robot's right shoulder, and then from its cameras."""
    sight, base, active = worlds.sight(), worlds.body("base"), np.ones(1, bool)
    bounds = np.append(worlds.kitchens.room[0] - 0.55, 3)
    eye = np.clip(base.point(np.array([-0.55, -1.35, 1.85])), -bounds, bounds)
    camera = render.Camera(render.look_at(eye, base.point(np.array([0.45, -0.1, 0.6]))).at(None), np.array([[1.05]]))
    room = cameras.photograph(sight._replace(cameras=camera), active, _SIDE)[0]
    own = cameras.photograph(sight, active, _INSET)[0]
    return [Image.fromarray(picture) for picture in (*np.asarray(room)[0], *np.asarray(own)[0])]


def frame(executor: Executor, title: str) -> np.ndarray:
    page = Image.new("RGB", (_SIDE + _PANEL, _SIDE), "white")
    room, *own = _views(executor.worlds)
    page.paste(room)
    for number, view in enumerate(own):
        page.paste(view, (4 + number * (_INSET + 4), _SIDE - _INSET - 4))
    draw = ImageDraw.Draw(page)

    def write(line: float, text: str, colour: str = _INK, size: int = 13) -> None:
        draw.text((_SIDE + 12, 8 + line * _LINE), text, colour, _font(size))

    write(0, title, size=15)
    write(1.2, f"{executor.steps / RATE:.0f} s, {'in a skill' if executor.acting else 'between skills'}", _FAINT)
    write(2.8, "Plan" if executor.plan else "Nothing is left to plan", size=15)
    lines = [str(step).removesuffix(" (right hand)").replace(".n.01_1", "") for step in executor.plan]
    if len(lines) > _PLAN_LINES:
        lines[_PLAN_LINES - 1 :] = [f"and {len(lines) - _PLAN_LINES + 1} more"]
    for number, line in enumerate(lines):
        write(4 + number, line, _FAINT if number else _INK)

    write(13.6, "Beliefs, when last checked", size=15)
    for number, (claim, probability) in enumerate(list(executor.beliefs.items())[::-1][:_BELIEF_LINES]):
        left, top = _SIDE + 160, 11 + (14.8 + number) * _LINE
        write(14.8 + number, claim)
        draw.rectangle((left, top, left + 100, top + 10), "#e6e6ea")
        draw.rectangle((left, top, left + 100 * probability, top + 10), _YES if probability > 0.5 else _NO)
        draw.text((left + 108, top - 3), f"{probability:.2f}", _INK, _font(13))

    setbacks = [(step, result) for step, result in executor.history if result != "done"]
    write(21.4, "Replanned after" * bool(setbacks), size=15)
    for number, (step, result) in enumerate(setbacks[-2:]):
        write(22.6 + number, f"{step.skill} {step.held or step.target}: {result}", _NO)
    return np.asarray(page)
