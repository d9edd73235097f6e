"""Cleaning the same place again, after its inputs or its results have changed."""

import json
import shutil
from dataclasses import replace

import pytest
from web.harness import signed

from axis_jax import storage
from axis_jax.data.attempts import write_attempt
from axis_jax.workflows.clean import clean

pytestmark = pytest.mark.quick


@pytest.fixture
def raw(attempts, tmp_path):
    for name, attempt in zip("ab", attempts, strict=False):
        write_attempt(tmp_path / f"raw/{name}.attempt", attempt)
    return tmp_path / "raw"


def cleaned(raw, name="out"):
    report = clean([raw], raw.parent / name, replay="none")
    return report, {path.name: path.read_bytes() for path in (raw.parent / name).rglob("*.attempt")}


@pytest.mark.parametrize("change", ["other motion", "other id", "fails now", "takes its neighbour's id"])
def test_a_changed_input_gives_what_a_fresh_run_would(raw, attempts, change):
    first, second, third = attempts
    _, before = cleaned(raw)
    new = {
        "other motion": signed(third, id=second.header.id),
        "other id": third,
        "fails now": replace(second, series={name: values[:9] for name, values in second.series.items()}),
        "takes its neighbour's id": signed(third, id=first.header.id),
    }
    write_attempt(raw / "b.attempt", new[change])
    assert cleaned(raw) == cleaned(raw, "fresh") and cleaned(raw)[1] != before
    write_attempt(raw / "a.attempt", signed(first, id="renamed"))
    assert cleaned(raw) == cleaned(raw, "fresher")


@pytest.mark.parametrize("damage", ["cut", "one bit", "cut, under a ledger with no digests"])
def test_a_damaged_result_is_rebuilt_and_no_other(raw, damage):
    shutil.copy(raw / "a.attempt", raw / "copy.attempt")
    before = cleaned(raw)
    hit, spared = sorted((raw.parent / "out").rglob("*.attempt"))
    content, written = hit.read_bytes(), spared.stat().st_mtime_ns
    hit.write_bytes(content[:-99] + bytes([content[-99] ^ 1]) + content[-98:] if damage == "one bit" else content[:-9])
    for path in (raw.parent / "out/.cleaning").glob("*.json") if "ledger" in damage else ():
        path.write_text(json.dumps({key: own for key, own in json.loads(path.read_text()).items() if key != "written"}))
    assert (cleaned(raw), spared.stat().st_mtime_ns) == (before, written)


def test_a_kill_between_two_results_leaves_none_unaccounted_for(raw, attempts, monkeypatch):
    write = storage.write_whole

    def dying(path, content):
        write(path, content)
        if path.suffix == ".attempt":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage, "write_whole", dying)
        cleaned(raw)
    write_attempt(raw / "a.attempt", attempts[2])
    assert cleaned(raw) == cleaned(raw, "fresh")
