"""The half of `lerobot_loader.py` that runs in LeRobot's environment, which needs an older PyAV than ours."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

MAIN, SMALL = "observation.images.front", "observation.images.wrist"
BATCH, HORIZON, EPISODE_FRAMES = 32, 50, 70


def record(work, name, cameras, kind, fps):
    written = None
    for file in sorted(work.glob("*.npz")):
        stored = np.load(file)
        views = {MAIN: stored["images"], SMALL: stored["images"][:, ::2, ::2]}
        columns = {"observation.state": stored["state"], "action": stored["action"]} | {c: views[c] for c in cameras}
        if written is None:
            kinds = {key: kind if key in cameras else "float32" for key in columns}
            axes = dict.fromkeys(cameras, ("height", "width", "channels"))
            features = {k: {"dtype": kinds[k], "shape": v.shape[1:], "names": axes.get(k)} for k, v in columns.items()}
            written = LeRobotDataset.create("local/set", fps, features, root=work / name)
            written.meta.update_chunk_settings(video_files_size_in_mb=2)
        length = len(columns["action"])
        for frame in range(length):
            written.add_frame({k: v[frame] for k, v in columns.items()} | {"task": f"part {frame // EPISODE_FRAMES}"})
            if (frame + 1) % EPISODE_FRAMES == 0 or frame + 1 == length:
                written.save_episode()
    written.finalize()


def read_back(root, cameras):
    dataset = LeRobotDataset("local/set", root)
    (root / "read").mkdir()
    for index in range(len(dataset)):
        frame = dataset[index]
        frame |= {camera: (frame[camera].permute(1, 2, 0) * 255).round().byte() for camera in cameras}
        np.savez(root / f"read/{index}.npz", **frame)


def samples_per_s(root, fps, workers):
    """Its second epoch, with workers already started and uint8 images, as its trainer asks for them.

    Without workers, which is its cheapest way, the rate by CPU time is given too.
    """
    chunk = {"action": [step / fps for step in range(HORIZON)]}
    dataset = LeRobotDataset("local/set", root, delta_timestamps=chunk, video_backend="torchcodec", return_uint8=True)
    batches = torch.utils.data.DataLoader(dataset, BATCH, True, num_workers=workers, persistent_workers=workers > 0)
    for _ in range(2):
        started, used = time.perf_counter(), time.process_time()
        samples = sum(len(batch["action"]) for batch in batches)
    rates = {f"samples_per_s_with_{workers}_workers": samples / (time.perf_counter() - started)}
    return rates | ({} if workers else {"samples_per_cpu_s": samples / (time.process_time() - used)})


def write(work, fps):
    sets = {"two_videos": ([MAIN, SMALL], "video"), "embedded": ([SMALL], "image"), "one_video": ([MAIN], "video")}
    for name, (cameras, kind) in sets.items():
        record(work, name, cameras, kind, fps)
    for name in ("two_videos", "embedded"):
        read_back(work / name, sets[name][0])


def measure(work, fps):
    cores, timing = len(os.sched_getaffinity(0)), {}
    for workers in (cores, 2 * cores):
        timing |= samples_per_s(work / "one_video", fps, workers)
    torch.set_num_threads(1)  # as in a worker; idle threads spin, which would count against it
    (work / "timing.json").write_text(json.dumps(timing | samples_per_s(work / "one_video", fps, 0)))


if __name__ == "__main__":
    {"write": write, "measure": measure}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
