import functools

import jax
import mujoco
import numpy as np
import pytest
import trimesh

from axis_jax.sim import frames, raycast, render, shapes

pytestmark = pytest.mark.quick

SIZE = (50, 70)
VIEW = render.look_at(np.array([0.9, -0.5, 0.7]), np.zeros(3))
SUN = frames.from_vector(np.array([0.4, -0.3, 0]))
WORLD = frames.Pose(np.zeros((1, 3)), np.eye(3)[None])
FLOOR = '<geom type="box" size="2 2 .1" pos="0 0 -.35"/>'


@functools.partial(jax.jit, static_argnames="shadows")
def draw(packed, view, shadows=False):
    count = len(packed.label)
    white = render.Surfaces(np.ones((count, 3)), np.ones((count, 3)), np.zeros(count), np.ones(count))
    sun_alone = render.Lights(np.zeros(3), SUN, np.ones(3), np.ones(3), np.zeros(3))
    return render.render(
        packed, white, WORLD, sun_alone, render.Camera(view, 0.8), SIZE, packed.label > 0 if shadows else None
    )


def rays(view):
    down, across = np.indices(SIZE) + 0.5 - np.reshape(SIZE, (2, 1, 1)) / 2
    pitch = 2 * np.tan(0.4) / np.sqrt(np.prod(SIZE))
    return frames.rotate(view.rotation, np.stack([across * pitch, down * pitch, np.ones(SIZE)], -1)).reshape(-1, 3)


def cast(model, origins, directions):
    """MuJoCo's distance, geom and normal for each ray."""
    data, hits = mujoco.MjData(model), []
    mujoco.mj_forward(model, data)
    for origin, direction in zip(np.broadcast_to(origins, directions.shape), directions, strict=True):
        geom, normal = np.zeros(1, np.int32), np.zeros(3)
        hits.append((mujoco.mj_ray(model, data, origin, direction, None, True, -1, geom, normal), geom[0], normal))
    return [np.array(column) for column in zip(*hits, strict=True)]


def scatter(seed):
    random, geoms = np.random.default_rng(seed), [FLOOR]
    for kind in ["box", "sphere", "ellipsoid", "cylinder", "capsule"] * 4:
        numbers = random.uniform(0.02, 0.1, 3), random.uniform(-0.25, 0.25, 3), random.normal(size=4)
        geoms.append(
            '<geom type="{}" size="{}" pos="{}" quat="{}"/>'.format(kind, *(" ".join(map(str, n)) for n in numbers))
        )
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{''.join(geoms)}</worldbody></mujoco>")
    return model, shapes.pack([(s, 0, geom) for geom in range(model.ngeom) for s in shapes.of_geom(model, geom)], 64)


@pytest.mark.parametrize(
    ("seed", "view"), [(0, VIEW), (1, VIEW), (2, render.look_at(np.array([0.3, 0.1, 0.0]), np.zeros(3)))]
)
def test_depth_segmentation_shading_and_shadows_agree_with_mujocos_rays(seed, view):
    model, packed = scatter(seed)
    image = draw(packed, view, shadows=True)
    depth, geom, normal = cast(model, view.position, rays(view))
    same = image.segmentation.ravel() == geom
    assert same.mean() > 0.998
    assert len(set(geom)) > 6
    seen = same & (geom >= 0)
    np.testing.assert_allclose(image.depth.ravel()[seen], depth[seen], rtol=1e-3)
    assert (image.depth.ravel()[same & (geom < 0)] == raycast.FAR).all()

    points = view.position + rays(view) * depth[:, None] + 0.002 * normal
    shaded = cast(model, points, np.tile(SUN[:, 2], (len(points), 1)))[1] > 0
    expected = 255 * np.sqrt(np.maximum(normal @ SUN[:, 2], 0) * ~shaded)
    assert 0.05 < shaded[seen].mean() < 0.97
    assert (abs(image.rgb[..., 0].ravel() - expected)[seen] < 4).mean() > 0.995


def test_triangles_agree_with_mujocos_mesh():
    mesh = trimesh.creation.icosphere(1, 0.2).apply_scale((1, 0.6, 1.2))
    spec = mujoco.MjSpec.from_string(f"<mujoco><worldbody>{FLOOR}</worldbody></mujoco>")
    spec.add_mesh(name="ball", uservert=mesh.vertices.ravel(), userface=mesh.faces.ravel())
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="ball")
    model = spec.compile()
    faces = [(shapes.triangle(corners).painted((1, 1, 1)), 0, 1) for corners in mesh.triangles]
    image = draw(shapes.pack([(shapes.of_geom(model, 0)[0], 0, 0), *faces]), VIEW)
    depth, geom, normal = cast(model, VIEW.position, rays(VIEW))
    assert (abs(image.depth.ravel() - depth)[geom == 1] < 1e-3).mean() > 0.995
    assert (image.segmentation.ravel() == geom).mean() > 0.998
    assert (
        abs(image.rgb[..., 0].ravel() - 255 * np.maximum(normal @ SUN[:, 2], 0) ** 0.5)[geom == 1] < 4
    ).mean() > 0.97


def test_a_shell_is_open_and_a_cone_is_closed():
    above = frames.Pose(np.array([0, 0, 1.0]), np.diag([1.0, -1, -1]))
    floor = shapes.box([2, 2, 0.1]).moved([0, 0, -0.6]).painted((1, 1, 1))
    radius = np.hypot(*rays(above)[:, :2].T).reshape(SIZE)
    for shell, middle in ((True, 1.5), (False, 0.9)):
        funnel = shapes.lathe([0.1, 0.3], 0.1, shell).painted((1, 1, 1))
        depth = np.asarray(draw(shapes.pack([(floor, 0, 0), (funnel, 0, 1)], 64), above).depth)
        np.testing.assert_allclose(depth[radius < 0.08], middle, rtol=1e-3)
        wall = (radius > 0.1) & (radius < 0.3)
        np.testing.assert_allclose(depth[wall], (1.2 / (1 + radius))[wall] if shell else 0.9, rtol=1e-3)


def test_colour_temperature_runs_from_orange_to_blue():
    warm, neutral, cool = render.kelvin_to_rgb(np.array([2800.0, 5000, 6500]))
    np.testing.assert_allclose(neutral, 1)
    assert warm[0] > 1.3 > 0.6 > warm[2]
    assert cool[2] > 1.1 > 1 > cool[0]
