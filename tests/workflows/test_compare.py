import json
import shutil

import numpy as np
import pytest
from builders import shared

import axis_jax
from axis_jax.policy.agreement import SIGNIFICANCE, differences
from axis_jax.workflows.serve import bind, serving

pytestmark = pytest.mark.optimised
FLAGS = ["--action-horizon=15", "--seed=1", "--json"]


@pytest.fixture(scope="module")
def url():
    policy = axis_jax.load_policy(shared("golden/state_in_prompt"), action_horizon=15, state_in_prompt=True)
    with serving(policy, bind("127.0.0.1", 0), max_batch=1) as address:
        yield address


def test_the_same_policy_agrees(axis, url):
    result = json.loads(
        axis("compare", shared("golden/state_in_prompt"), "--against", url, "--state-in-prompt=true", *FLAGS).out
    )
    assert (result["agree"], result["observations"]) == (True, 8)


def test_a_wrong_prompt_style_is_caught(axis, url):
    printed = axis(
        "compare", shared("golden/state_in_prompt"), "--against", url, "--state-in-prompt=false", *FLAGS, code=3
    )
    assert "--state-in-prompt" in json.loads(printed.out)["reason"]


def test_too_few_samples_are_not_called_agreement(axis, url):
    flags = ["--state-in-prompt=true", "--samples=10", "--observations=2", *FLAGS]
    axis("compare", shared("golden/state_in_prompt"), "--against", url, *flags, code=4)


def test_wrong_action_statistics_are_caught(axis, url, tmp_path):
    folder = shutil.copytree(shared("golden/state_in_prompt"), tmp_path / "copy", copy_function=shutil.copyfile)
    file = next(folder.rglob("norm_stats.json"))
    stored = json.loads(file.read_text())
    stored["norm_stats"]["actions"]["q99"] = [value + 0.1 for value in stored["norm_stats"]["actions"]["q99"]]
    file.write_text(json.dumps(stored))
    axis("compare", folder, "--against", url, "--state-in-prompt=true", *FLAGS, code=3)


def test_wrong_state_statistics_are_caught(axis, run, tmp_path):
    record = json.loads((shutil.copytree(run, tmp_path / "run") / "run.json").read_text())
    record["policy"]["embodiments"][0]["state"]["low"][1] += 8
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    with serving(axis_jax.load_policy(run), bind("127.0.0.1", 0), max_batch=1) as address:
        axis("compare", tmp_path / "run", "--against", address, "--seed=1", code=3)


def test_p_values_are_uniform_for_equal_distributions_and_small_for_a_change_of_spread():
    random = np.random.default_rng(0)
    found = [differences(*random.exponential(0.1, (2, 2, 12, 3, 2))) for _ in range(40)]
    for name in found[0]:
        assert 0.35 < np.mean([one[name]["p"] for one in found]) < 0.65
    wider = differences(random.normal(0, 0.1, (4, 32, 3, 2)), random.normal(0, 0.15, (4, 32, 3, 2)))
    assert wider["spread"]["p"] <= SIGNIFICANCE < wider["offset"]["p"]
