import collections
import contextlib

import numpy as np
import pytest
from builders import LENGTHS, TASKS, actions, place_of, write_lerobot

from axis_jax import AxisError
from axis_jax.data import loader
from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.sources import DataSource, default_holdout, fit_embodiment, open_part


def samples_of(path, frames=None, **options):
    part = open_part(DataSource(str(path), **options))
    embodiment = fit_embodiment("arm", [part], 5, "quantile")
    return loader.Samples(part.table, part.train, embodiment, 5, frames or FrameCache(48)), embodiment


def places(samples):
    return [place_of(sample.images["base"])[:2] for sample in samples]


def take(stream, count, start=0, threads=2, size=6, share=None):
    with contextlib.closing(loader.BatchSource(stream, size, places, threads, share)) as source:
        source.set_state({"batches": start})
        return [source.next_batch() for _ in range(count)]


@pytest.mark.parametrize("delta", [None, "1:"])
def test_a_sample_is_one_moment_and_its_chunk_stays_in_its_episode(data, delta):
    samples, embodiment = samples_of(data, delta=delta)
    for index in range(len(samples)):
        sample = samples[index]
        episode, frame, _ = place_of(sample.images["base"])
        state = embodiment.state.unnormalize(sample.state)
        assert (place_of(sample.images["left_wrist"]), sample.prompt) == ((episode, frame, 1), TASKS[episode % 2])
        np.testing.assert_allclose(state[:2], [episode, frame], atol=1e-5)
        rows = [min(frame + ahead, LENGTHS[episode] - 1) for ahead in range(5)]
        expected = actions(episode, LENGTHS[episode])[rows]
        np.testing.assert_allclose(embodiment.decode_actions(sample.actions, state), expected, atol=1e-5)


def test_batches_depend_on_the_seed_and_step_alone(data):
    cached, uncached = (samples_of(data, FrameCache(48, limit=limit))[0] for limit in (10**9, 0))
    whole = take(loader.shuffled([cached], [1], seed=3), 20)
    assert take(loader.shuffled([uncached], [1], seed=3), 7, start=13, threads=1) == whole[13:]
    assert take(loader.shuffled([cached], [1], seed=4), 20) != whole
    flat, epoch = [place for batch in whole for place in batch], len(cached)
    training_frames = [(episode, frame) for episode in range(5) for frame in range(LENGTHS[episode])]
    assert sorted(flat[:epoch]) == sorted(flat[epoch : 2 * epoch]) == training_frames
    assert flat[:epoch] != flat[epoch : 2 * epoch]


def test_datasets_mix_by_weight(data):
    sources = [samples_of(data, episodes=episodes)[0] for episodes in ("0", "1:4")]
    counts = collections.Counter(
        episode == 0 for (episode, _) in take(loader.shuffled(sources, [3, 1], 0), 1, size=200)[0]
    )
    assert counts == {True: 150, False: 50}


def test_holdout_is_whole_episodes_and_needs_five():
    assert [default_holdout(range(count)) for count in (4, 5, 40)] == [[], [4], [19, 39]]
    assert len(default_holdout(range(100_000))) == 50


def test_a_transform_comes_before_statistics_and_the_cache(data, tmp_path):
    file = tmp_path / "change.py"
    file.write_text(
        "import dataclasses\n"
        "def episode(e):\n"
        "    return dataclasses.replace(e, columns=e.columns | {'action': 100 * e.columns['action'][:, :2]})\n"
        "def image(camera, pixels):\n"
        "    return 255 - pixels\n"
    )
    plain, _ = samples_of(data)
    changed, embodiment = samples_of(data, transform=str(file), prompt="wave")
    assert embodiment.action_statistics.max == (400, 1300)
    np.testing.assert_array_equal(255 - plain[3].images["base"], changed[3].images["base"])
    assert changed[3].prompt == "wave"
    file.write_text("def episode(e):\n    return e.colums\n")
    with pytest.raises(AxisError, match=r"change.py, line 2: AttributeError"):
        samples_of(data, transform=str(file))


def test_the_loader_never_writes_into_the_dataset(tmp_path):
    before = sorted(write_lerobot(tmp_path).rglob("*"))
    take(loader.shuffled([samples_of(tmp_path)[0]], [1], 0), 3)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_process_reads_its_share_of_each_batch_and_nothing_else(data):
    stream, read = loader.shuffled([samples_of(data)[0]], [1], seed=3), []
    watched = stream.map_with_index(lambda index, sample: read.append(index) or sample)
    assert take(watched, 4, start=2, share=range(2, 4)) == [batch[2:4] for batch in take(stream, 4, start=2)]
    assert {index % 6 for index in read} == {2, 3}
