import os
import shutil
import types

import av
import numpy as np
import pytest
from builders import picture, place_of, write_video
from openpi_client.image_tools import resize_with_pad

from axis_jax.data import frame_cache
from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.video import VideoClip


class CountingClip(VideoClip):
    decoded = 0

    def pictures(self, start, stop):
        self.decoded += 1
        return super().pictures(start, stop)


def clip_of(path, episode):
    write_video(path, [picture(episode, frame) for frame in range(40)], options={"g": "20", "sc_threshold": "0"})
    return CountingClip(path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "frames").mkdir()
    return tmp_path / "frames"


def used(folder):
    return sum(file.stat().st_blocks * 512 for file in folder.iterdir())


def read_all(cache, clip):
    order = np.random.default_rng(0).permutation(40).tolist()
    found = [place_of(cache.get(clip, frame)) for frame in order]
    assert [frame for _, frame, _ in found] == order
    return {episode for episode, _, _ in found}


def test_the_cache_decodes_once_and_follows_content(tmp_path, folder):
    clip = clip_of(tmp_path / "a.mp4", 1)
    assert (read_all(FrameCache(48, folder=folder), clip), clip.decoded) == ({1}, 2)
    moved = CountingClip(clip.path.rename(tmp_path / "b.mp4"))
    assert (read_all(FrameCache(48, folder=folder), moved), moved.decoded) == ({1}, 0)
    assert read_all(FrameCache(48, folder=folder), clip_of(tmp_path / "b.mp4", 2)) == {2}


def test_an_edit_anywhere_in_a_file_changes_its_key(tmp_path):
    for size in (1 << 20, 40 << 20):
        (file := tmp_path / str(size)).write_bytes(bytes(size))
        os.utime(file, (0, 0))
        before = VideoClip(file).key
        file.write_bytes(bytes(20_000) + b"x" + bytes(size - 20_001))
        assert VideoClip(file).key != before


def test_a_torn_cache_file_is_decoded_again(tmp_path, folder):
    clip = clip_of(tmp_path / "a.mp4", 1)
    read_all(FrameCache(48, folder=folder), clip)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:3000] + bytes(20_000) + file.read_bytes()[23_000:-100])
    assert (read_all(FrameCache(48, folder=folder), clip), clip.decoded) == ({1}, 4)


def test_the_cache_is_bounded_and_drops_older_jobs_files(tmp_path, folder):
    clips, limit = [clip_of(tmp_path / f"{episode}.mp4", episode) for episode in range(4)], 600_000
    cache = FrameCache(48, limit=limit, folder=folder)
    assert [read_all(cache, clip) for clip in clips] == [{0}, {1}, {2}, {3}]
    assert limit / 2 < used(folder) <= limit
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    fresh = CountingClip(clips[3].path)
    assert (read_all(FrameCache(48, limit=limit, folder=folder), fresh), fresh.decoded) == ({3}, 2)
    assert used(folder) <= limit


@pytest.mark.parametrize(
    ("setting", "free", "most"), [("", 4e6, 4e5), ("", 1e15, 5e5), ("100", 1.2e6, 6e5), ("0.0007", 1e15, 7e5)]
)
def test_jobs_together_take_a_share_of_the_disk_and_say_so(tmp_path, folder, monkeypatch, setting, free, most):
    said = []
    monkeypatch.setenv("AXIS_FRAME_CACHE_GB", setting)
    monkeypatch.setattr(frame_cache, "DEFAULT_BYTES", 500_000)
    monkeypatch.setattr(frame_cache.log, "warning", said.append)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=free - used(folder)))
    jobs = [(FrameCache(48, folder=folder), clip_of(tmp_path / f"{episode}.mp4", episode)) for episode in range(4)]
    for frame in range(40):
        assert [place_of(cache.get(clip, frame))[:2] for cache, clip in jobs] == [(e, frame) for e in range(4)]
    assert 0.9 * most < used(folder) <= most
    assert 0 < len(said) <= len(jobs) and "AXIS_FRAME_CACHE_GB" in said[0]


def test_a_deleted_cache_does_not_stop_a_job(tmp_path, folder):
    cache = FrameCache(48, folder=folder)
    folder.rmdir()
    assert read_all(cache, clip_of(tmp_path / "a.mp4", 1)) == {1}


@pytest.mark.parametrize(
    ("width", "height", "colours"), [(640, 480, "yuv420p"), (90, 250, "yuv420p"), (333, 101, "yuv444p")]
)
def test_frames_are_openpis_to_the_bit(tmp_path, folder, width, height, colours):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream(
            "libx264", 10, {"preset": "ultrafast"}, width=width, height=height, pix_fmt=colours
        )
        noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(noise)), *stream.encode()])
    with av.open(tmp_path / "a.mp4") as container:
        whole = next(container.decode(video=0)).to_ndarray(format="rgb24")
    clip = VideoClip(tmp_path / "a.mp4")
    for limit in (0, 10**9, 10**9):
        np.testing.assert_array_equal(
            FrameCache(224, True, limit, folder).get(clip, 0), resize_with_pad(whole, 224, 224)
        )
