import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axis_jax.errors import AxisError
from axis_jax.kitchen import layout, lidar, scene, skills, worlds
from axis_jax.kitchen.env import SkillEnv
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.stances import stance
from axis_jax.sim import frames, tiago

pytestmark = pytest.mark.quick


def started(skill, count, seed=0, **options):
    env = SkillEnv(skill, count, "validation", **options)
    env.start(seed)
    return env


def play(env, change=lambda action: action):
    for _ in range(env.horizon):
        env.advance(change(env.scripted()))
    return env.success()


@pytest.mark.parametrize("skill", skills.SKILLS)
def test_scripts_succeed_from_starts_that_are_not_successes(skill):
    env = started(skill, 12)
    assert not env.success().any()
    assert play(env).all()
    env.start(1, survey=True)
    assert 0 < env.success().sum() < 12


@pytest.mark.parametrize("skill", ["open", "grasp"])
def test_nothing_follows_a_hand_that_does_not_shut(skill):
    assert not play(started(skill, 6), lambda action: np.minimum(action, [1, 1, 1, -1])).any()


def test_dust_stays_under_a_cloth_that_does_not_touch_it():
    env = started("wipe", 4)
    dust = env.worlds.dust.copy()
    play(env, lambda action: action * [1, 1, 0])
    assert (env.worlds.dust == dust).all()


def test_each_part_of_an_action_moves_its_own_part_of_the_robot():
    room = started("place", 20).worlds
    room.qpos[:, tiago.BASE], room.qpos[:, tiago.TORSO], room.qpos[:, tiago.HEAD] = [0, 0, 1], 0.1, 0
    room.qpos[:, tiago.ARM["left"]] = [0.7, -0.3, 1.5, 1.6, -0.4, -0.8, 0.5]
    room.qpos[:, tiago.ARM["right"]] = tiago.chain("right").solve(frames.Pose(np.r_[0.6, -0.4, 0.65], tiago.SLANTED))[0]
    room.qpos[:, tiago.FINGERS["right"]], room.control[:, -2:] = tiago.FINGER_TRAVEL, 0
    room.settle()
    before = room.qpos.copy()
    room.step(0.25 * np.eye(20))
    room.step(np.zeros((20, 20)))
    changes = [frames.unrotate(frames.about(2, 1.0), (room.qpos - before)[:, :3]), (room.qpos - before)[:, 3:6]]
    for side in tiago.SIDES:
        old, new = tiago.grip(before, side), tiago.grip(room.qpos, side)
        changes += [new.position - old.position, frames.to_vector(new.rotation @ old.rotation.mT)]
    changes += [tiago.joints(room.qpos)[:, -2:]]
    np.testing.assert_allclose(np.hstack(changes) / (0.25 * worlds.LIMITS), np.eye(20), atol=0.2)


def test_the_lidar_agrees_with_mujocos_rays():
    kitchen = layout.generate("train", 3, 0)
    model, base = scene.build(kitchen).model, np.array([[0.3, -0.2, 0.7]])
    data, geom = mujoco.MjData(model), np.zeros(1, np.int32)
    data.qpos[:2] = 50
    mujoco.mj_kinematics(model, data)
    ranges, compared = lidar.scan(layout.stack([kitchen]), base)[0], 0
    for ray, reading in zip(lidar.directions(base)[0], ranges, strict=True):
        distance = mujoco.mj_ray(model, data, np.r_[base[0, :2], 0.2], np.r_[ray, 0], None, True, -1, geom)
        assert reading <= distance + 1e-6
        if frames.length(base[0, :2] + reading * ray - kitchen.sites.position[layout.BUCKET, :2]) > 0.26:
            assert reading == pytest.approx(distance, abs=1e-6)
            compared += 1
    assert compared > 160


def test_the_lidar_stops_the_base_short_and_lets_it_back_away():
    room, action = started("place", 3).worlds, np.zeros((3, 20))
    action[:, 0] = 0.3
    for _ in range(20):
        room.step(action)
    bucket = room.body("base").local(room.kitchens.sites.position[:, layout.BUCKET])
    gap = bucket[:, 0] - room.kitchens.widths[:, layout.BUCKET] / 2 - tiago.FOOTPRINT[0]
    assert room.stopped.all() and (gap > 0.02).all() and (gap < 0.1).all()
    room.step(-action)
    assert not room.stopped.any()


def test_masks_cover_what_mujocos_rays_hit():
    env = started("open", 2, size=32)
    seen, eyes, geom = env.observe(np.array([True, False])), env.worlds.viewpoints(), np.zeros(1, np.int32)
    assert {key: value.shape[1:] for key, value in seen.items()} == {
        "images": (2, 32, 32, 3),
        "masks": (2, 32, 32),
        "joints": (19,),
        "hand": (4,),
    }
    assert not seen["images"][1].any() and not seen["masks"][1].any()
    model, data = env.worlds.batch.get_model(0), env.worlds.batch.get_data(0)
    mujoco.mj_forward(model, data)
    front, hit = model.body(("door", "tray")[env.target[0]]), np.zeros((32, 32), int)
    for down, across in np.ndindex(32, 32):
        offset = (np.array([across, down]) - 15.5) / 16 * np.tan(eyes.field_of_view[0, 1] / 2)
        ray = eyes.pose.rotation[0, 1] @ np.r_[offset, 1]
        mujoco.mj_ray(model, data, eyes.pose.position[0, 1], ray, None, True, -1, geom)
        hit[down, across] = geom[0]
    # The handle is drawn with a post and flat ends, and collides as a capsule, so only the panel is compared.
    mask = seen["masks"][0, 1]
    assert (mask == 1).any() and (mask == 2).sum() > 30
    assert (model.geom_bodyid[hit[mask == 2]] == front.id).all() and mask[hit == front.geomadr[0]].all()


def test_plain_pictures_have_few_colours():
    colours = [
        len(np.unique(started("grasp", 2, size=32, plain=plain).observe()["images"].reshape(-1, 3), axis=0))
        for plain in (False, True)
    ]
    assert colours[1] < colours[0] / 3


def dimensions(scale, number):
    """A number for each of the paper's 14 dimensions."""
    kitchen = layout.generate("train", 0, number, scale)
    parked = stance("open", 0, frames.Pose(np.zeros(3), np.eye(3)), Dice(scale, number))
    return {
        "instance": kitchen.items.category[1],
        "placement": kitchen.items.home.position[1, 0],
        "scale": kitchen.items.half[1, 0],
        "texture": kitchen.items.finish.pattern[1],
        "indoor light": kitchen.lights.lamp[0],
        "outdoor light": kitchen.lights.sun[0, 2],
        "robot": parked.base[0],
        "viewpoint": parked.head[0],
        "camera": kitchen.cameras.field_of_view[0],
        "outdoors": kitchen.finishes["outdoors"].pattern,
        "interior": kitchen.finishes["wall"].pattern,
        "scene": kitchen.room[0],
        "physics": np.log(kitchen.friction),
        "arm": kitchen.finishes["arm"].colour[0],
    }


def test_one_setting_scales_all_14_dimensions():
    none, half, full = (np.array([list(dimensions(scale, n).values()) for n in range(150)]) for scale in (0, 0.5, 1))
    assert full.shape[1] == 14 and not np.ptp(none, axis=0).any()
    np.testing.assert_allclose((np.ptp(half, axis=0) / np.ptp(full, axis=0))[:-1], 0.5, atol=0.07)
    assert [len(set(draws[:, -1])) for draws in (half, full)] == [12, 24]
    assert np.exp([full[:, -2].min(), full[:, -2].max()]) == pytest.approx([0.5, 3.5], rel=0.05)


def test_held_out_kitchens_are_fixed_and_share_no_objects():
    drawn = {split: [layout.generate(split, n, n) for n in range(90)] for split in layout.HOUSES}
    assert [len({tuple(kitchen.room) for kitchen in kitchens}) for kitchens in drawn.values()] == [90, 1, 3]
    cloths = [{tuple(kitchen.items.half[layout.CLOTH]) for kitchen in kitchens} for kitchens in drawn.values()]
    assert len(set.union(*cloths)) == sum(map(len, cloths)) and len(cloths[1]) <= layout.INSTANCES["validation"]


@given(st.integers(0, 2**31), st.floats(0, 1))
def test_furniture_stands_apart_inside_the_room(seed, scale):
    kitchen = layout.generate("train", seed, 0, scale)
    centres, halves = layout.obstacles(kitchen)
    assert (abs(centres) + halves <= kitchen.room + 1e-6).all()
    assert (abs(centres[:, None] - centres) < halves[:, None] + halves).all(-1).sum() == 4


def test_a_seed_repeats_and_inactive_worlds_rest():
    first, second = started("open", 2, 7), started("open", 2, 7)
    start = second.worlds.qpos.copy()
    first.advance(first.scripted())
    second.advance(second.scripted(), np.array([True, False]))
    assert (second.worlds.qpos[0] == first.worlds.qpos[0]).all() and (second.worlds.qpos[1] == start[1]).all()
    assert (first.worlds.qpos[1] != start[1]).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SkillEnv("juggle"), "no skill 'juggle'"),
        (lambda: SkillEnv("open", 0), "at least one world"),
        (lambda: SkillEnv("open", split="dev").reset(0), "no split 'dev'"),
        (lambda: SkillEnv("open", randomization=2).reset(0), "from 0 to 1"),
        (lambda: SkillEnv("open").reset(-1), "not be negative"),
        (lambda: layout.generate("test", 0, -1), "not be negative"),
        (lambda: started("open", 2).observe([True]), r"`active` must be \[2\]"),
        (lambda: SkillEnv("open").step(np.zeros((32, 4))), "Call reset"),
        (lambda: started("open", 2).step(np.zeros((2, 3))), r"must be \[2, 4\]"),
        (lambda: started("open", 2).step([[0] * 4, [np.nan] * 4]), "NaN or infinite in world 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(AxisError, match=message):
        call()
