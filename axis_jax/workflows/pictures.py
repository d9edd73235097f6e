"""Pictures of tasks and of rollouts."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from einops import rearrange
from PIL import Image, ImageDraw, ImageFont

from axis_jax.errors import AxisError
from axis_jax.sim import render
from axis_jax.tabletop import filming
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.randomization import Randomization
from axis_jax.tabletop.scoring import Rollout
from axis_jax.tabletop.task import Task

_SIDE, _INSET = 256, 74
_OVERVIEW = render.look_at(np.array([[1.16, -0.3, 0.58]], np.float32), np.array([0.44, 0.02, 0.1], np.float32))
_CAPTION, _LONGEST_CAPTION, _WORLDS = 30, 120, 4


def _smoothed(pixels: np.ndarray) -> Image.Image:
    """Pictures for people are drawn at twice the size and reduced."""
    return Image.fromarray(np.asarray(pixels)).reduce(2)


def portrait(task: Task, side: int) -> Image.Image:
    """The task's own layout, from a corner."""
    env = TabletopEnv(task, _WORLDS, randomization=Randomization.only(), engine="batch", devices=1)
    sight = jax.tree.map(lambda x: np.asarray(x)[:1], env.reset(jax.random.key(0)).sight)
    return _smoothed(
        env.render(sight._replace(look=sight.look._replace(third=_OVERVIEW)), 2 * side, ["third"])["third"]["rgb"][0]
    )


def _captioned(picture: Image.Image, text: str, size: int) -> Image.Image:
    page = Image.new("RGB", (picture.width, picture.height + _CAPTION), "white")
    page.paste(picture, (0, _CAPTION))
    draw, text, room = ImageDraw.Draw(page), textwrap.shorten(text, _LONGEST_CAPTION), picture.width - 12
    fitted = size * room / max(draw.textlength(text, ImageFont.load_default(size)), room)
    draw.text((6, _CAPTION / 2), text, "black", ImageFont.load_default(fitted), anchor="lm")
    return page


def _grid(pictures: Sequence[Image.Image], columns: int) -> Image.Image:
    blank = [Image.new("RGB", pictures[0].size, "white")] * (-len(pictures) % columns)
    return Image.fromarray(rearrange(np.array([*pictures, *blank]), "(y x) h w c -> (y h) (x w) c", x=columns))


def task_sheet(task: Task, seed: int = 0) -> Image.Image:
    """The layout, and beside it four random worlds as the third-view and wrist cameras see them."""
    env = TabletopEnv(task, _WORLDS, engine="batch", devices=1)
    seen = env.render(env.reset(jax.random.key(seed)), 2 * _SIDE)
    views = _grid([_smoothed(pixels) for camera in seen.values() for pixels in camera["rgb"]], env.num_envs)
    return _captioned(
        Image.fromarray(np.hstack([np.array(portrait(task, 2 * _SIDE)), np.array(views)])), task.instruction, 20
    )


def show(tasks: Sequence[Task], out: Path, seed: int = 0) -> None:
    """One task's sheet, or a contact sheet of several."""
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise AxisError(f"--out {out} must end in .png, .jpg or .webp.")
    if len(tasks) == 1:
        sheet = task_sheet(tasks[0], seed)
    else:
        sheet = _grid([_captioned(portrait(task, _SIDE), task.instruction, 14) for task in tasks], min(len(tasks), 6))
    out.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(out)


def animate(rollouts: Sequence[Rollout], out: Path) -> None:
    """Rollouts side by side, from a corner, with the wrist's view inset. Each holds its last frame until all end."""
    films = []
    for rollout in rollouts:
        look = rollout.sight.look._replace(third=_OVERVIEW.at(0))
        sights, frames = filming.replay(rollout.sight._replace(look=look), rollout.sight.qpos[::-2][::-1]), []
        scenes = filming.film(rollout.env, sights, 2 * _SIDE, cameras=["third"])
        insets = filming.film(rollout.env, sights, 2 * _INSET, cameras=["wrist"])
        for scene, inset in zip(scenes, insets, strict=True):
            frame = _smoothed(scene["third"]["rgb"])
            frame.paste(_smoothed(inset["wrist"]["rgb"]), (_SIDE - _INSET - 4, 4))
            frames.append(_captioned(frame, rollout.prompt, 16))
        films.append(frames)
    sheets = [
        _grid([film[min(n, len(film) - 1)] for film in films], len(films)) for n in range(max(map(len, films)) + 8)
    ]
    sheets[0].save(out, save_all=True, append_images=sheets[1:], duration=100, loop=0, quality=70)
