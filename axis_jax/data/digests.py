"""What an episode holds, as a digest that does not depend on its number, its files' names or its neighbours."""

import functools
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import filelock

from axis_jax.data.episodes import Dataset, Episode
from axis_jax.data.ranges import runs
from axis_jax.progress import Bar
from axis_jax.storage import cache_folder, reading, write_whole


def digest(parts: Iterable[bytes | str | list[bytes]]) -> str:
    """128 bits of SHA-256. A list is one part, in pieces."""
    state = hashlib.sha256()
    for part in parts:
        content = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        pieces = content if isinstance(content, list) else [content]
        state.update(sum(map(len, pieces)).to_bytes(8, "little"))
        for piece in pieces:
            state.update(piece)
    return state.hexdigest()[:32]


def rows_digest(dataset: Dataset, episode: Episode) -> str:
    """Of an episode's columns, prompts and extra metadata.

    The first part is the JSON of `[names, prompts, extra]`. It is never built, as it has a prompt for every frame.
    """
    names, extra = sorted(episode.columns), json.dumps(dataset.extra(episode.index), sort_keys=True)
    quoted = {text: f", {json.dumps(text)}".encode() for text in set(episode.prompts)}
    first, *others = map(quoted.__getitem__, episode.prompts)
    text = [f"[{json.dumps(names)}, [".encode(), first[2:], *others, f"], {extra}]".encode()]
    return digest([text, *(episode.columns[name].astype("<f4").tobytes() for name in names)])


def _frame_digests(dataset: Dataset, views: Sequence[tuple[int, str]]) -> list[str]:
    """Of the stored frames of each episode and camera. They are read once, and again whenever their file is touched."""

    @functools.cache
    def state_of(path: Path) -> str:
        status = path.stat()
        return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    places = (dataset.locate(*view) for view in views)
    keys = [digest([state_of(clip.path), clip.part, repr(frames)]) for clip, frames in places]
    cache = cache_folder("digests") / f"{digest([str(dataset.path.resolve())])}.v1.json"
    with filelock.FileLock(f"{cache}.lock"):
        with reading(cache):
            known = json.loads(cache.read_bytes()) if cache.exists() else {}
        if unread := [(key, view) for key, view in zip(keys, views, strict=True) if key not in known]:
            with Bar(0, len(unread), "reading frames") as bar:
                for count, (key, view) in enumerate(unread, 1):
                    clip, frames = dataset.locate(*view)
                    known[key] = digest(part for run in runs(frames) for part in clip.stored(run.start, run.stop))
                    bar.update(count, f"reading the frames of {dataset.path.name}: {count / len(unread):.0%}")
            write_whole(cache, json.dumps(known).encode())
    return [known[key] for key in keys]


def episode_digests(
    dataset: Dataset, episodes: Sequence[int], columns: Iterable[str], cameras: Iterable[str]
) -> dict[int, str]:
    """Of these columns and cameras, with the prompts and extra metadata. No video or image is decoded."""
    columns, cameras = sorted(columns), sorted(cameras)
    frames = iter(_frame_digests(dataset, [(episode, camera) for episode in episodes for camera in cameras]))
    return {
        episode: digest([rows_digest(dataset, dataset.read(episode, columns)), *(next(frames) for _ in cameras)])
        for episode in episodes
    }
