"""CPU time and peak memory of each job on a dataset, on synthetic LeRobot sets of awkward shapes.

    python benchmarks/data_scale.py [--shapes many long] [--jobs inspect loader] [--scales 0.1 1]

Each job runs in a process of its own, with an empty cache. `statistics` opens, checks and describes 50-step chunks with
deltas. `loader` is 1,000 training samples and `frames` is 200 random `dataset[i]`, both without start-up. All sets have
14 joints, and repeat one AV1 video.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

JOINTS, FPS, FILE_FRAMES, BATCHES = 14, 30, 10_000, 125
JOBS = ("inspect", "statistics", "loader", "frames", "snapshot", "convert")
CAMERAS = ("observation.images.top", "observation.images.left_wrist", "observation.images.right_wrist")


class Shape(NamedTuple):
    episodes: int
    length: int
    version: str = "v3.0"
    prompts: int = 10
    prompt_words: int = 5
    cameras: int = 1
    image: tuple[int, int] = (64, 64)


def shapes(scale):
    return {
        "many": Shape(int(100_000 * scale), 4),
        "files": Shape(int(100_000 * scale), 4, "v2.1"),
        "long": Shape(2, int(100_000 * scale), prompt_words=200),
        "prompts": Shape(int(20_000 * scale), 4, prompts=int(10_000 * scale), prompt_words=200),
        "cameras": Shape(int(10 * scale), 300, "v2.1", cameras=3, image=(480, 640)),
    }


def film(path, frames, image):
    """Encodes 100 frames at most, and repeats their packets."""
    import av

    from axis_jax.data.synthetic import write_synthetic

    source = write_synthetic(path.with_suffix(".source"), 1, min(frames, 100), image)
    with av.open(min(source.rglob("*.mp4"))) as given, av.open(path, "w") as written:
        stream = written.add_stream_from_template(given.streams.video[0], opaque=True)
        packets = [packet for packet in given.demux() if packet.size]
        for frame in range(frames):
            packet, own = av.Packet(bytes(packets[frame % 100])), packets[frame % 100]
            packet.stream, packet.is_keyframe, packet.time_base = stream, own.is_keyframe, own.time_base
            packet.pts = packet.dts = frame * own.duration
            packet.duration = own.duration
            written.mux(packet)
    return path.read_bytes()


def write(root, shape):
    import pyarrow as pa
    import pyarrow.parquet as pq

    shared, cameras = shape.version == "v3.0", CAMERAS[: shape.cameras]
    per_file = max(min(FILE_FRAMES // shape.length, shape.episodes), 1) if shared else 1
    video, random = film(root.with_suffix(".mp4"), per_file * shape.length, shape.image), np.random.default_rng(0)
    for folder in ("data", "meta/episodes/chunk-000", *cameras):
        (root / folder).mkdir(parents=True)
    for file in range(shape.episodes // per_file):
        owners, frames = np.divmod(np.arange(per_file * shape.length), shape.length)
        owners += file * per_file
        columns = {"episode_index": owners, "frame_index": frames, "task_index": owners % shape.prompts}
        for name in ("observation.state", "action"):
            values = random.standard_normal(len(owners) * JOINTS, np.float32)
            columns[name] = pa.FixedSizeListArray.from_arrays(values, JOINTS)
        pq.write_table(pa.table(columns), root / f"data/{file}.parquet", use_dictionary=False)
        for camera in cameras:  # a `free` box at the end makes each file's content its own
            (root / f"{camera}/{file}.mp4").write_bytes(
                video + b"\0\0\0\x48free" + f"{camera} {file:<64}".encode()[:64]
            )

    files, places = np.divmod(np.arange(shape.episodes // per_file * per_file), per_file)
    starts, episodes = places * shape.length / FPS, {"episode_index": np.arange(len(files))}
    stretch = {"chunk_index": files * 0, "file_index": files, "from_timestamp": starts}
    stretch["to_timestamp"] = starts + shape.length / FPS
    episodes |= {f"videos/{camera}/{name}": v for camera in cameras * shared for name, v in stretch.items()}
    texts = [f"task {number}:" + " move" * shape.prompt_words for number in range(shape.prompts)]
    tasks = {"task_index": range(shape.prompts), "task": texts}
    for name, table in (("episodes", pa.table(episodes)), ("tasks", pa.table(tasks))):
        if shared:
            pq.write_table(table, root / f"meta/{name}{'/chunk-000/file-000' * (name == 'episodes')}.parquet")
        else:
            (root / f"meta/{name}.jsonl").write_text("\n".join(map(json.dumps, table.to_pylist())))
    info = {"codebase_version": shape.version, "fps": FPS, "features": {c: {"dtype": "video"} for c in cameras}}
    info |= {"data_path": "data/{file_index}.parquet", "video_path": "{video_key}/{file_index}.mp4"}
    (root / "meta/info.json").write_text(json.dumps(info))


def run(job, root, out):
    from axis_jax.cli.main import main
    from axis_jax.data.sources import DataSource, fit_embodiment, open_part

    started = 0
    if job in ("statistics", "loader"):
        part = open_part(DataSource(root, delta="0:" if job == "statistics" else None))
        embodiment = fit_embodiment("arm", [part], 50, "quantile")
    elif job == "frames":
        dataset = DataSource(root).open()
        started = time.process_time()
        for index in np.random.default_rng(0).integers(len(dataset), size=200):
            dataset[index]
    elif main(["data", job, root, *["--out", out] * (job != "inspect")]):
        sys.exit(1)
    if job == "loader":
        from axis_jax.data import frame_cache, loader

        cache = frame_cache.FrameCache(min(224, *part.table.dataset.cameras[CAMERAS[0]]))
        stream = loader.shuffled([loader.Samples(part.table, part.train, embodiment, 50, cache)], [1], 0)
        started = time.process_time()
        with contextlib.closing(loader.BatchSource(stream, 8, list)) as source:
            for _ in range(BATCHES):
                source.next_batch()
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(f"{time.process_time() - started:.1f} s, {peak // 1024} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=shapes(1), default=list(shapes(1)))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--scales", nargs="+", type=float, default=[0.1, 1])
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        return run(*arguments.run)
    for name, scale in ((name, scale) for name in arguments.shapes for scale in arguments.scales):
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch, "set"), shape := shapes(scale)[name])
            for job in arguments.jobs:
                line = [sys.executable, __file__, "--run", job, f"{scratch}/set", f"{scratch}/{job}"]
                environment = os.environ | {"AXIS_CACHE": f"{scratch}/{job}-cache"}
                done = subprocess.run(line, env=environment, capture_output=True, text=True)
                figure = done.stderr if done.returncode else done.stdout.splitlines()[-1]
                print(f"{name} ({shape.episodes:,} x {shape.length:,} frames), {job}: {figure}", flush=True)
    return None


if __name__ == "__main__":
    main()
