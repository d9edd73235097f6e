"""The learner, in a world small enough to master in seconds: a dot that must reach the middle of the picture."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from builders import losses as logged_losses
from scipy import ndimage

import axis_jax
from axis_jax import configs
from axis_jax.cli.main import main
from axis_jax.errors import AxisError
from axis_jax.kitchen import kind
from axis_jax.kitchen.env import SkillEnv
from axis_jax.kitchen.learning import control, frames, losses, trials
from axis_jax.kitchen.learning.config import PRESETS, ControlConfig
from axis_jax.kitchen.learning.practice import Practice
from axis_jax.policy import protocol
from axis_jax.training.kinds import read_model

pytestmark = pytest.mark.quick

SIZE, WORLDS, STORED = 16, 16, Path(__file__).parents[1] / "stored"
FLAGS = [
    *("--config.batch_size=32", "--config.save_every=1000", "--config.log_every=10", "--config.trials=0"),
    *("--config.optimizer.learning_rate=0.01", "--config.optimizer.decay_steps=1000", "--config.network.q_width=32"),
    *("--config.collection.every=60", "--config.collection.capacity=1500", "--config.collection.script_rounds=5"),
    *("--config.collection.random=0.3", "--config.losses.margin=0", "--config.control.horizon=2"),
]


class Dots:
    count, horizon, dimensions = WORLDS, 7, 2
    reset, step, close = SkillEnv.reset, SkillEnv.step, SkillEnv.close

    def start(self, seed, survey=False):
        random = np.random.default_rng(seed)
        angle, radius = random.uniform(0, 2 * np.pi, WORLDS), random.uniform(0 if survey else 0.55, 0.75, WORLDS)
        self.at = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
        self.floor = random.integers(0, 128, (WORLDS, 2, 1, 1, 3))

    def advance(self, action, active):
        self.at = np.clip(self.at + 0.2 * action * active[:, None], -0.8, 0.8)

    def observe(self, active=None):
        grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, SIZE)] * 2), -1)
        masks = np.zeros((WORLDS, 2, SIZE, SIZE), np.uint8)
        masks[:, 1] = np.linalg.norm(grid - self.at[:, None, None], axis=-1) < 0.25
        images = np.where(masks[..., None], 255, self.floor).astype(np.uint8)
        still = np.zeros((WORLDS, 4), np.float32)
        return {"images": images, "masks": masks, "joints": still, "hand": still}

    def scripted(self):
        return np.clip(-self.at / 0.2, -1, 1)

    def success(self):
        return np.linalg.norm(self.at, axis=1) < 0.2


@pytest.fixture(scope="module", autouse=True)
def dots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "make_worlds", lambda config, split: Dots())
        yield


def train(out, steps, *flags, code=0):
    assert main(["train", "skill_debug", f"--out={out}", f"--config.steps={steps}", *FLAGS, *flags]) == code
    return out


@pytest.fixture(scope="module")
def trained(tmp_path_factory, dots):
    return train(tmp_path_factory.mktemp("skill") / "run", 1000)


def test_an_exported_skill_beats_random_actions(axis, trained, tmp_path):
    axis("export", trained, "--out", tmp_path / "bundle")
    report = json.loads(axis("eval", tmp_path / "bundle", "--suite=test", "--out", tmp_path / "eval", "--json").out)
    found = report["suites"]["test"]
    assert found["scripted"] == 1 and found["success"] > 0.9 and found["random"] < 0.2
    assert found["detector"] > 0.9 and found["detector_on_arrival"] > 0.9


@pytest.mark.parametrize("method", ["q", "ember", "bee"])
def test_search_succeeds_without_the_proposal(trained, method):
    """Q has had no scripted label here, so this is what the detector's reward alone has taught it."""
    skill = axis_jax.load_policy(trained, control=method, guided=False)
    assert trials.try_skill(Dots(), skill, 48, 0)["reached"] > trials.try_random(Dots(), 48, 0) + 0.3


def test_an_interrupted_run_resumes_to_the_same_losses(trained, tmp_path, monkeypatch, capsys):
    """It is cut off within its fourth round, at step 180. Its newest checkpoint is from before the third."""
    store = Practice._store

    def cut_off(practice, rows):
        store(practice, rows)
        if practice.rounds == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Practice, "_store", cut_off)
        train(tmp_path / "run", 200, "--config.save_every=100", code=130)
    resumed = train(tmp_path / "run", 200)
    assert "Resuming from step 100." in capsys.readouterr().err
    assert logged_losses(resumed) == {step: loss for step, loss in logged_losses(trained).items() if step <= 200}


def test_a_detector_that_lies_earns_no_success():
    class Boaster:
        def infer(self, observation):
            return {"actions": np.zeros((WORLDS, 2)), "success": np.ones(WORLDS)}

        def detect(self, observation):
            return np.ones(WORLDS)

    found = trials.try_skill(Dots(), Boaster(), 40, 0)
    assert found == {"success": 0, "reached": 0, "detector": None, "detector_on_arrival": 0.5}


class Fragile(Dots):
    steps = 0

    def advance(self, action, active):
        self.steps += 1
        if self.steps == 2:
            raise AxisError("It blew up.")
        super().advance(action, active)


def test_a_blow_up_ends_a_round_but_not_the_run(trained):
    practice = Practice(read_model(kind.KIND, trained).config, Dots())
    practice.env = Fragile()
    practice.collect(None)
    assert practice.replay.moved[: practice.filled].tolist() == [True, False] * WORLDS + [False] * WORLDS


def test_random_actions_that_blow_up_the_physics_are_drawn_again():
    assert trials.try_random(env := Fragile(), WORLDS, 0) < 0.3
    assert env.steps == 2 + Dots.horizon


def test_each_survey_is_of_new_worlds(trained):
    config = configs.override(read_model(kind.KIND, trained).config, {"collection.surveys": 3})
    practice = Practice(config, Dots())
    practice.collect(None)
    surveyed = practice.replay.frame.pixels[np.flatnonzero(~practice.replay.labelled[: practice.filled])]
    assert len(surveyed) == len(np.unique(surveyed, axis=0)) == 3 * WORLDS


def test_tints_mark_another_hue_and_not_a_darker_pattern():
    colours = np.full((4, 4, 3), [0.4, 0.5, 0.6], np.float32)
    colours[0], colours[1] = 0.5 * colours[0], [0.3, 0.25, 0.2]
    marked = np.asarray(jax.jit(frames._marks, static_argnums=0)(True, colours, np.ones((4, 4))))[:, 0]
    assert marked.tolist() == [[1, 1, 0, 0], [1, 1, 1, 1], [0] * 4, [0] * 4]


def test_the_q_target_discounts_by_the_steps_to_success():
    values, arrives = np.zeros(5), np.array([0, 0, 0, 0, 1.0])
    for _ in range(5):
        values = losses.q_target(arrives, np.append(values[1:], 1), 0.8)
    np.testing.assert_allclose(values, 0.8 ** np.arange(5)[::-1])


def test_cem_finds_a_peak_within_the_bounds():
    peak, config = jnp.array([0.4, -0.3, 1.5]), ControlConfig(samples=200, elites=20, rounds=6)
    found = control.cem(lambda x: -((x - peak) ** 2).sum(1), jnp.zeros(3), control.UNIFORM_SPREAD, config)
    np.testing.assert_allclose(found, [0.4, -0.3, 1], atol=0.03)


def test_frames_hold_the_masks_centre_and_the_camera_that_sees_it():
    observation = Dots().reset(0)
    frame = frames.prepare(observation, replace(PRESETS["skill_debug"].network, shrink=1))
    moments = np.asarray(frame.numbers[:, 8:]).reshape(WORLDS, 2, 4, -1)
    centres = [ndimage.center_of_mass(mask)[::-1] for mask in observation["masks"][:, 1]]
    np.testing.assert_allclose((moments[:, 1, 0, 3:5] + 1) / 2 * (SIZE - 1), centres, atol=1e-4)
    assert not moments[:, 0].any()
    images = np.asarray(frames.views(frame.pixels))
    np.testing.assert_allclose(images[:, 2], observation["images"][:, 1] / 255, atol=1e-6)
    np.testing.assert_allclose(images[:, 3, ..., 0], observation["masks"][:, 1], atol=1e-6)


def test_mistakes_are_named(axis, trained, tmp_path):
    skill = axis_jax.load_policy(trained)
    good = skill.example()
    for change, message in [
        ({"images": good["images"][:, :8]}, "'images' has shape"),
        ({"images": good["images"] / 255}, "must be uint8"),
        ({"joints": good["joints"] + np.nan}, "must be finite"),
    ]:
        with pytest.raises(AxisError, match=message):
            skill.infer(good | change)
    assert "no --data" in axis("train", "skill_debug", "--data=x", "--out", tmp_path / "a", code=1).err
    assert "multiple of" in axis("train", "skill_grasp", "--config.network.size=50", "--out", tmp_path, code=1).err
    assert "test, validation" in axis("eval", trained, "--suite=train", code=1).err


def test_a_stored_skill_gives_its_recorded_actions():
    folder = STORED / "skill_bundle_v1"
    example = protocol.unpack((folder / "example.msgpack").read_bytes())
    found = axis_jax.load_policy(folder).act(example["observation"])
    np.testing.assert_allclose(found, example["actions"], atol=1e-3)


def test_a_stored_run_resumes_with_its_replay(tmp_path):
    """The sample stopped at step 10. The loss is that of a run that did not stop."""
    run = train(shutil.copytree(STORED / "skill_run_v1", tmp_path / "run"), 11, "--config.collection.capacity=64")
    assert logged_losses(run)[11] == pytest.approx(2.123616, rel=1e-4)
