"""Each predicate, on states that are laid out by hand on either side of its edge."""

import jax
import numpy as np
import pytest

from axis_jax.sim import fr3, frames
from axis_jax.tabletop import predicates, things
from axis_jax.tabletop.task import THINGS
from axis_jax.tabletop.taskgen import new_task

pytestmark = pytest.mark.quick

in_jax = jax.jit(predicates.judge)


def holds(instruction, *places, leaf=0.0, grip=None, speed=0.0, memory=()):
    """`places` are `x, y, z, yaw` of the objects in the order that they are named. `grip` is the point that is held."""
    check = predicates.check_of(new_task(instruction, 3)[0])
    qpos, qvel = np.concat([fr3.HOME, (0.04, 0.04, leaf, 0), things.PARKED.ravel()]), np.zeros(things.NV)
    for state, (*position, yaw) in zip(things.object_states(qpos), places, strict=False):
        state[:] = *position, *frames.quaternion_of(np.array([0, 0, yaw]))
    if grip:
        qpos[:9] = *fr3.chain().solve(frames.Pose(np.array(grip), fr3.DOWN))[0], 0.022, 0.022
    qvel[things.FIRST_OBJECT], remembered = speed, np.zeros((THINGS, 3), bool)
    remembered[0] = np.isin(predicates.REMEMBERED, memory)
    moment = predicates.Moment(qpos, qvel, things.FIXTURE_PLACE, np.array(float(bool(grip))), remembered)
    assert predicates.judge(check, moment).success == in_jax(check, moment).success
    return bool(predicates.judge(check, moment).success)


MIDDLE = (0.5, 0, 0, 0)


@pytest.mark.parametrize(
    ("instruction", "good", "bad"),
    [
        (
            "put the block in the bin",
            (0.56, 0.03, 0.005, 0),
            [(0.63, 0, 0, 0), (0.5, 0, 0.09, 0), (0.5, 0.068, 0.048, 0)],
        ),
        ("insert the peg into the socket", (0.5, 0, 0.005, 0), [(0.5, 0, 0.036, 0), (0.56, 0, 0, 0)]),
        (
            "stack the die on the block",
            (0.51, 0, 0.044, 0),
            [(0.521, 0, 0.044, 0), (0.5, 0, 0.06, 0), (0.545, 0, 0, 0)],
        ),
        ("put the die next to the block", (0.5, -0.09, 0, 0), [(0.5, -0.11, 0, 0), (0.5, 0, 0.044, 0)]),
        ("put the die to the left of the block", (0.52, 0.07, 0, 0), [(0.5, -0.07, 0, 0), (0.545, 0.06, 0, 0)]),
        ("put the die in front of the block", (0.43, 0, 0, 0), [(0.57, 0, 0, 0), (0.3, 0, 0, 0)]),
        ("align the pen with the ruler", (0.5, 0.05, 0, np.pi - 0.2), [(0.5, 0.05, 0, 0.3), (0.5, 0.12, 0, 0)]),
    ],
)
def test_relations(instruction, good, bad):
    assert holds(instruction, good, MIDDLE)
    assert not any(holds(instruction, place, MIDDLE) for place in bad)
    assert not holds(instruction, good, MIDDLE, speed=0.2)
    assert not holds(instruction, good, MIDDLE, grip=(*good[:2], good[2] + 0.012))


def test_an_object_is_raised_only_in_the_hand():
    assert holds("pick up the block", (0.5, 0, 0.1, 0), grip=(0.5, 0, 0.12))
    assert not holds("pick up the block", (0.5, 0, 0.05, 0), grip=(0.5, 0, 0.07))
    assert not holds("pick up the block", (0.5, 0, 0.1, 0), grip=(0.5, 0.1, 0.12))
    assert not holds("pick up the block", (0.5, 0, 0.1, 0))


def test_carrying_is_not_pushing():
    assert holds("push the block onto the mat", MIDDLE, MIDDLE, memory=["touched"])
    assert not holds("push the block onto the mat", MIDDLE, MIDDLE, memory=["lifted"])


def test_drawers_open_and_carry_what_is_in_them():
    assert [holds("open the top drawer", leaf=leaf) for leaf in (0, 0.13, 0.15)] == [False, False, True]
    assert [holds("close the top drawer", leaf=leaf) for leaf in (0.01, 0.03)] == [True, False]
    assert holds("put the block in the top drawer", (0.53, 0.2, 0.122, 0), leaf=0.2)
    assert not holds("put the block in the top drawer", (0.53, 0.2, 0.122, 0), leaf=0)
    assert not holds("put the block in the top drawer", (0.53, 0.2, 0, 0), leaf=0.2)
    assert not holds("put the block in the top drawer", (0.53, 0.4, 0.23, 0), leaf=0)
