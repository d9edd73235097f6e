"""What users type and edit: overrides, and JSON records."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axis_jax import AxisError, configs
from axis_jax.cli.flags import split_config_flags
from axis_jax.storage import MAX_JSON_BYTES, read_versioned
from axis_jax.training.config import TrainConfig

FIELDS = list(configs.flatten(configs.dump(TrainConfig())))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("a/*, b/[0-8]/*", ("a/*", "b/[0-8]/*")),
        ("[a/*,b/[0-8]/*]", ("a/*", "b/[0-8]/*")),
        ('["a/*", "b"]', ("a/*", "b")),
        ("('a/*',)", ("a/*",)),
        ("[ab]/layer[01]", ("[ab]/layer[01]",)),
        ("[]", ()),
        ("None", ()),
    ],
)
def test_a_list_is_read_as_other_tools_write_it(text, items):
    assert configs.override(TrainConfig(), {"freeze": text}).freeze == items


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wandb", "", "wandb is empty"),
        ("steps", "30,000", "steps: Input should be a valid integer"),
        ("steps", "99999999999", "steps: Input should be less than or equal to 1000000000"),
        ("optimizer", "adam", "Choose from: optimizer.learning_rate, optimizer.warmup_steps"),
        ("learning-rate", "1", r"Choose from: optimizer.learning_rate\.$"),
    ],
)
def test_a_bad_override_is_named(name, text, message):
    with pytest.raises(AxisError, match=message):
        configs.override(TrainConfig(), {name: text})


@given(st.sampled_from(FIELDS) | st.text(), st.text() | st.text("0123456789e.-,[]()' "))
def test_any_override_is_refused_or_can_be_stored(name, text):
    try:
        config = configs.override(TrainConfig(), {name: text})
    except AxisError as error:
        assert name in str(error)
    else:
        assert configs.parse(TrainConfig, json.loads(json.dumps(configs.dump(config))), "stored") == config


@given(st.dictionaries(st.sampled_from(FIELDS), st.text()), st.booleans())
def test_flags_give_their_values_back(values, joined):
    words = []
    for name, value in values.items():
        spaced = not joined and not value.startswith("--")
        words += ["--data", *([f"--config.{name}", value] if spaced else [f"--config.{name}={value}"])]
    assert split_config_flags(words) == (["--data"] * len(values), values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"[" * 10**6, "nested too deeply"),
        (lambda: b" " * (MAX_JSON_BYTES + 1), "over the limit of 64 MiB"),
        (lambda: b'{"format": "ours", "version": 2}', "version 2; this release reads 1. Upgrade"),
        (lambda: b'{"format": "ours", "version": "1"}', "version '1'; this release reads 1. It must be a whole number"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_quickly(tmp_path, content, message):
    (file := tmp_path / "record.json").write_bytes(content())
    started = time.thread_time()
    with pytest.raises(AxisError, match=message):
        read_versioned(file, "ours", 1)
    assert time.thread_time() - started < 2
