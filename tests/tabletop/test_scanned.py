from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
import trimesh
from PIL import Image

import axis_jax
from axis_jax.tabletop import rollouts, supervisor
from axis_jax.tabletop.scanned import Hull, Scan, read_scan
from axis_jax.tabletop.suite import load_task
from axis_jax.tabletop.task import read_task
from axis_jax.tabletop.taskgen import new_task

pytestmark = pytest.mark.quick

Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def test_a_scanned_object_goes_into_a_scanned_bowl(axis, tmp_path):
    """One is in millimetres and the other in kilometres. Neither lies along an axis or at the origin."""
    lump = trimesh.creation.box((900, 400, 350)).apply_transform(
        trimesh.transformations.rotation_matrix(0.5, (0, 0, 1))
    )
    lump.apply_translation((50, 0, 700)).export(tmp_path / "lump.stl")
    bowl = trimesh.creation.revolve(np.array([[0, 0], [8, 0], [10, 6], [9, 6], [7, 1], [0, 1]]), sections=8)
    bowl.visual.vertex_colors = (20, 200, 40, 255)
    bowl.apply_scale(1e-5).apply_transform(Y_UP).export(tmp_path / "bowl.glb")
    meshes = "--mesh", f"gizmo={tmp_path}/lump.stl", "--mesh", f"Fruit Stand={tmp_path}/bowl.glb"
    axis("task", "new", "put the gizmo in the fruit stand", "--difficulty=1", *meshes, "--out", tmp_path / "t.json")

    task = read_task(tmp_path / "t.json")
    gizmo, stand = task.items
    np.testing.assert_allclose(2 * gizmo.half, (0.11, 0.049, 0.043), atol=0.002)
    assert (len(gizmo.solids), gizmo.cavity) == (1, None)
    assert len(stand.solids) > 3 and abs(2 * stand.half.max() - 0.16) < 1e-3 and stand.cavity[3] > 0.04
    np.testing.assert_allclose(stand.looks[0].colour, (20 / 255, 200 / 255, 40 / 255), atol=0.01)
    env = axis_jax.make_env(task, 4)
    start = env.reset(jax.random.key(0))
    *_, (end, _, _) = rollouts.roll(env, start, rollouts.expert(env, start))
    assert end.success.sum() >= 3


def test_an_obj_takes_the_size_that_is_given_or_its_namesakes(axis, tmp_path):
    trimesh.creation.box((2, 3, 2)).export(tmp_path / "a.obj")
    for name, size, height in (("widget", ":0.06", 0.06), ("die", "", 0.038)):
        axis(
            "task",
            "new",
            f"pick up the {name}",
            "--mesh",
            f"{name}={tmp_path}/a.obj{size}",
            "--out",
            tmp_path / f"{name}.json",
        )
        assert read_task(tmp_path / f"{name}.json").items[0].height == pytest.approx(height, abs=1e-3)


def test_a_stored_task_with_a_scan_opens():
    (item,) = load_task(Path(__file__).parents[1] / "stored/scanned_task_v1.json").items
    np.testing.assert_allclose(2 * item.half, (0.06, 0.04, 0.05), atol=1e-5)
    assert (item.name, item.looks[0].colour) == ("gnome", (0.8, 0.2, 0.2))


def test_a_scan_that_topples_is_laid_down():
    corners = trimesh.creation.box((0.03, 0.03, 0.1)).apply_transform(
        trimesh.transformations.rotation_matrix(0.6, (0, 1, 0))
    )
    task = replace(
        new_task("pick up the block", 1)[0], scans={"block": Scan([Hull(corners.vertices.tolist())]).stood(np.eye(3))}
    )
    mended, repairs = supervisor.supervise(task)
    assert repairs == ["block_1 is unstable"]
    assert mended.items[0].height == pytest.approx(0.03, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "no solid shape"),
        ("a.glb", "text", "cannot be read as a mesh"),
        ("a.stl", "", "no solid shape"),
        ("a.fbx", "", "not an OBJ"),
    ],
)
def test_a_bad_mesh_is_named(axis, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert (
        message
        in axis(
            "task", "new", "lift the thing", "--mesh", f"thing={tmp_path / name}", "--out", tmp_path / "t.json", code=1
        ).err
    )


def test_each_part_of_a_textured_scan_keeps_its_colour(tmp_path):
    body, hat = trimesh.creation.box((40, 60, 40)), trimesh.creation.box((16, 30, 16)).apply_translation((0, 45, 0))
    for part, colour in ((body, (220, 20, 20)), (hat, (20, 20, 220))):
        part.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), image=Image.new("RGB", (8, 8), colour))
    trimesh.Scene([body, hat]).export(tmp_path / "a.glb")
    hulls = sorted(read_scan(tmp_path / "a.glb", 0.1).hulls, key=lambda hull: np.mean(hull.vertices, axis=0)[2])
    (red, _, blue), (hat_red, _, hat_blue) = hulls[0].colour, hulls[-1].colour
    assert red > 5 * blue and hat_blue > 2 * hat_red
