"""What every kind of model shares, on the shipped skills."""

import json
import shutil
from pathlib import Path

import pytest

import axis_jax
from axis_jax import AxisError

SHIPPED = Path(axis_jax.__file__).parent / "kitchen/shipped"


def test_a_damaged_bundle_is_named(tmp_path):
    bundle = shutil.copytree(SHIPPED / "grasp", tmp_path / "bundle")
    shutil.copy(SHIPPED / "open/weights.safetensors", bundle)
    with pytest.raises(AxisError, match=r"weights\.safetensors is damaged"):
        axis_jax.load_policy(bundle)
    shutil.copy(SHIPPED / "grasp/weights.safetensors", bundle)
    record = bundle / "bundle.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"model": {}}))
    with pytest.raises(AxisError, match="has no '"):
        axis_jax.load_policy(bundle)


def test_someone_elses_report_is_kept(axis, tmp_path):
    (tmp_path / "report.json").write_text('{"mine": 1}')
    assert "Choose a new folder" in axis("eval", SHIPPED / "grasp", "--suite=test", f"--out={tmp_path}", code=1).err
    assert (tmp_path / "report.json").read_text() == '{"mine": 1}'


def test_a_mask_of_255_is_refused():
    skill = axis_jax.load_policy(SHIPPED / "grasp")
    example = skill.example()
    with pytest.raises(AxisError, match="'masks' must be 1"):
        skill.infer(example | {"masks": example["masks"] * 0 + 255})


def test_only_image_policies_are_compared(axis):
    assert "skill kind" in axis("compare", SHIPPED / "grasp", "--against=nothing", code=1).err
