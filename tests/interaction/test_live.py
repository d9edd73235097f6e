"""Sources, pacing, the session in physics, and compositing."""

import base64
import io

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from axis_jax import load_policy
from axis_jax.errors import AxisError
from axis_jax.interaction.live import minds, session, sources, styles
from axis_jax.interaction.live.compositing import Calibration, Compositor, Rgbd
from axis_jax.interaction.live.pacing import Punctuality
from axis_jax.interaction.live.session import Arrival, Session
from axis_jax.interaction.motion import skeleton, smpl
from axis_jax.interaction.motion.skeleton import HANDS, HEAD, PELVIS, STANDING
from axis_jax.interaction.retargeting.robot import H1_MJCF, load_robot
from axis_jax.interaction.tracker.stream import SHIPPED
from axis_jax.sim.render import look_at

pytestmark = pytest.mark.quick

ROBOT = load_robot()
PERSON = sources.Drag(place=(1, 0)).person()
points = st.tuples(*[st.floats(-3, 3)] * 3)


class Raising:
    """Lifts the right arm, and notes whom it was shown."""

    box = None

    def __init__(self):
        self.seen = []

    def reset(self, qpos):
        self.qpos = qpos.copy()

    def step(self, person):
        self.seen.append(person)
        self.qpos = self.qpos.copy()
        self.qpos[22] = max(self.qpos[22] - 0.2, -1.4)
        return self.qpos


@pytest.fixture(scope="module")
def tracker():
    return load_policy(SHIPPED)


def begun(tracker, mind):
    own, pieces = Session(tracker), []
    own.begin(mind, pieces.append)
    return own, pieces


def play(own, people, every=5):
    for person in people:
        if person is not None:
            own.offer(Arrival(person, 0))
        for _ in range(every):
            own.tick(0)


def test_smpl_and_joints_agree_whichever_axis_is_up():
    turn = Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    level = sources.Smpl(pose=[0] * 72, pelvis=(0.5, 0.95, 2), up="y").person()
    upright = sources.Smpl(pose=[*turn.as_rotvec(), *[0] * 63], pelvis=(2, 0.5, 0.95), up="z").person()
    np.testing.assert_allclose(level, upright, atol=1e-6)
    np.testing.assert_allclose(level[HANDS[0]], smpl.BUILT_IN[20][[2, 0, 1]] + [2, 0.5, 0.95], atol=1e-6)
    np.testing.assert_allclose(sources.Joints(joints=level[:, [1, 2, 0]].tolist(), up="y").person(), level)
    with pytest.raises(AxisError, match="in metres"):
        sources.Joints(joints=(100 * STANDING).tolist()).person()


@given(points, points, points, points)
def test_a_headset_always_gives_a_body_of_human_proportions(head, gaze, left, right):
    person = sources.Headset(head=head, gaze=gaze, left=left, right=right).person()
    ratios = np.linalg.norm(skeleton.bones(person)[1:], axis=1) / np.linalg.norm(skeleton.bones(STANDING)[1:], axis=1)
    assert (ratios < 1.26).all() and np.linalg.norm(person[PELVIS, :2] - head[:2]) < 0.1


def test_a_headsets_body_is_under_its_head_and_reaches_its_hands():
    person = sources.Headset(head=(1, 0, 1.7), gaze=(-1, 0, -0.3), right=(0.7, 0.1, 1.3)).person()
    np.testing.assert_allclose(person[HANDS[1]], (0.7, 0.1, 1.3), atol=1e-5)
    np.testing.assert_allclose(person[HEAD], (1.07, 0, 1.7), atol=0.01)
    assert abs(skeleton.heading(person)) == pytest.approx(np.pi, abs=1e-4) and person[HANDS[0], 2] < 1


@given(st.floats(-1e6, 1e6))
def test_frames_held_up_on_the_way_are_dropped_whatever_the_senders_clock(offset):
    judge, stamps = Punctuality(), np.arange(20) / 10
    arrivals = np.where((stamps > 0.45) & (stamps < 1.05), 1.05, stamps + 0.01)
    admitted = [judge.admits(stamp + offset, 500 + now) for stamp, now in zip(stamps, arrivals, strict=True)]
    assert np.flatnonzero(np.logical_not(admitted)).tolist() == [5, 6, 7, 8]
    assert not judge.admits(offset + 1.8, 502) and judge.admits(None, 502)


@given(st.tuples(*[st.floats(-0.1, 0.1)] * 3))
def test_a_style_moves_only_working_hands_and_can_be_recovered(style):
    before, expected = np.tile(ROBOT.points(ROBOT.rest) * [-1, -1, 1], (2, 1, 1)), np.zeros((2, 2, 3))
    before[1, HANDS[1], 2] += 0.4  # it faces -x, and then its right hand is up
    expected[1, 1] = np.multiply(style, [-1, 1, 1])
    after = styles.applied(before, np.array(style))
    np.testing.assert_allclose((after - before)[:, HANDS], expected, atol=1e-5)
    np.testing.assert_allclose(styles.fitted(before, after), style, atol=1e-5)


def test_only_the_newest_frame_is_answered_and_at_ten_a_second(tracker):
    own, _ = begun(tracker, mind := Raising())
    for number in range(5):
        own.offer(Arrival(PERSON + number, 0, number))
    own.tick(0)
    assert (own.stamp, own.dropped, len(mind.seen)) == (4, 4, 1) and (mind.seen[0] == PERSON + 4).all()
    play(own, [PERSON] * 99, every=1)
    assert len(mind.seen) == 20
    play(own, [None] * 2)
    own.offer(Arrival(PERSON, 0, "stale"))
    own.tick(0.3)
    assert own.stamp != "stale" and not own.ready


def test_a_jittery_source_never_waits(tracker):
    own, _ = begun(tracker, mind := Raising())
    for number, gap in enumerate([5, 6, 4, 7, 3, 5, 6, 4] * 2):
        own.offer(Arrival(PERSON, 0, number))
        own.tick(0)
        assert own.stamp == number
        play(own, [None], gap - 1)
    assert len(mind.seen) == 16


def test_the_robot_rests_when_the_person_is_lost_and_that_is_not_recorded(tracker, monkeypatch):
    monkeypatch.setattr(session, "PIECE", 12)
    own, pieces = begun(tracker, Raising())
    play(own, [PERSON] * 15)
    assert own.qpos[22] < -1.2
    play(own, [None] * 25)
    assert own.person is None and abs(own.qpos - ROBOT.rest).max() < 0.12
    play(own, [PERSON] * 10)
    assert own.qpos[22] < -1.2 and own.falls == 0
    own.end()
    assert [len(piece) for piece in pieces] == [12, 3 + 4, 10]  # the last frame is held for half a second


def test_a_fallen_robot_is_stood_up_and_counted(tracker):
    own, _ = begun(tracker, Raising())
    own.qpos[3:7] = Rotation.from_euler("y", 1.2).as_quat(scalar_first=True)
    play(own, [PERSON] * 5)
    assert own.falls == 1 and own.qpos[2] > 0.9


def test_imitation_follows_the_arms_of_a_person_who_walks(tracker):
    own, _ = begun(tracker, minds.Imitating())
    play(own, [sources.Drag(place=(2 - n / 20, 0), right=(1.75 - n / 20, 0.2, 1.8)).person() for n in range(20)])
    left, right = ROBOT.points(own.qpos)[HANDS]
    assert own.falls == 0 and right[2] > 1.7 and right[0] > 0.1 and left[2] < 1


def test_the_robot_is_hidden_exactly_where_the_room_is_nearer():
    """MuJoCo's rays draw the room without the robot, and say what is seen with it."""
    spec = mujoco.MjSpec.from_file(str(H1_MJCF))
    for position, size in (([0.6, 0.13, 0.9], [0.02, 0.12, 0.9]), ([-1, 0, 1], [0.02, 3, 0.6])):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=position, size=size, group=4)
    data = mujoco.MjData(model := spec.compile())
    data.qpos = ROBOT.rest
    mujoco.mj_kinematics(model, data)
    eye = look_at(np.array([2.2, 0.3, 1.3]), np.array([0, 0.2, 1.0]))
    camera = Calibration(90, 70, 51.5, 33, tuple(eye.position), tuple(map(tuple, eye.rotation)))
    down, across = np.indices((72, 88))
    rays = np.stack([(across - camera.cx) / camera.fx, (down - camera.cy) / camera.fy, np.ones_like(down)], -1)

    def depths(group):
        shown, rows = np.eye(6, dtype=np.uint8)[group], rays.reshape(-1, 3) @ eye.rotation.T
        found = [mujoco.mj_ray(model, data, eye.position, ray, shown, 1, -1, np.zeros(1, np.int32)) for ray in rows]
        return np.reshape(found, down.shape).clip(0)

    room, robot = depths(4), depths(2)
    hidden = (robot > 0) & (room > 0) & (room < robot)
    visible = (robot > 0) & ~hidden
    assert hidden.sum() > 100 and (visible & (room > 0)).sum() > 100 and (visible & (room == 0)).sum() > 10
    colour = np.broadcast_to(np.uint8([255, 0, 255]), (*down.shape, 3))
    frame = Rgbd(colour=encoded(colour), depth=encoded((1000 * room).astype(np.uint16)), camera=camera)
    drawn = (Compositor().blend(*frame.arrays(), camera, ROBOT.rest, None) != colour).any(-1)
    assert not drawn[hidden].any()
    assert (drawn & visible).sum() / (drawn | visible).sum() > 0.93  # the rest lie on the outline


def encoded(pixels):
    Image.fromarray(np.ascontiguousarray(pixels)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("depth", "words"),
    [
        ("é", "base64"),
        (encoded(np.zeros((4, 4), np.uint16))[:60], "whole PNG"),
        (encoded(np.zeros((4, 4), np.uint8)), "16-bit"),
        (encoded(np.zeros((4, 5), np.uint16)), "same size"),
        (encoded(np.zeros((1500, 1500), bool)), "over the limit"),
    ],
    ids=range(5),
)
def test_a_bad_depth_picture_is_named(depth, words):
    with pytest.raises(AxisError, match=words):
        Rgbd(colour=encoded(np.zeros((4, 4, 3), np.uint8)), depth=depth, camera=None).arrays()


def test_a_source_that_runs_a_little_fast_never_waits(tracker):
    own = session.Session(tracker)
    own.begin(Raising(), lambda samples: None)
    arrivals, waited = {round(frame * 4.9) for frame in range(80)}, 0
    for tick in range(400):
        if tick in arrivals:
            own.offer(session.Arrival(PERSON, tick / 50, tick))
        own.tick(tick / 50)
        waited += own.ready
    assert waited == 0 and 1 <= own.dropped <= 3
