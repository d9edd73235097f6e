"""Our reader and loader beside LeRobot's own, on v3.0 sets that LeRobot writes.

    python benchmarks/lerobot_loader.py SOURCE --episodes 28:31 --lerobot-python ENV/bin/python

ENV has `lerobot[dataset]` on Python 3.12, and FFmpeg's libraries for TorchCodec. LeRobot's recorder re-records SOURCE's
first camera, with a small second one whose files roll over at other episodes. Every row and frame that the two readers
return is compared, and the two loaders take turns at being timed on the first camera.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import axis_jax
from axis_jax.data.robot import choose_robot
from axis_jax.data.sources import DataSource
from axis_jax.workflows.bench_data import bench_data


def compare(root):
    ours, largest = axis_jax.open_dataset(root), 0
    assert len(ours) == len(list(root.glob("read/*.npz")))
    for index in range(len(ours)):
        mine, theirs = ours[index], np.load(root / f"read/{index}.npz")
        assert (mine["episode"], mine["frame"], mine["prompt"]) == (
            theirs["episode_index"],
            theirs["frame_index"],
            theirs["task"],
        )
        assert all(np.array_equal(mine[name], theirs[name]) for name in ours.columns)
        largest = max(largest, *(np.abs(theirs[camera].astype(int) - mine[camera]).max() for camera in ours.cameras))
    files = {camera: len(list(root.glob(f"videos/{camera}/*/*.mp4"))) for camera in ours.cameras}
    return {
        "frames": len(ours),
        "episodes": len(ours.lengths),
        "video_files": files,
        "largest_pixel_difference": int(largest),
    }


def export(source, work):
    robot = choose_robot(source)
    work.mkdir(parents=True, exist_ok=True)
    for index in source.lengths:
        columns, images = source.episode(index).columns, source.images(index, robot.cameras["base"])
        state, action = columns[robot.state[0]], columns[robot.action[0]]
        np.savez(work / f"{index:06d}.npz", images=images, state=state, action=action)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--episodes")
    parser.add_argument("--lerobot-python", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the recorded sets, which a later run uses again")
    arguments = parser.parse_args()
    source = axis_jax.open_dataset(arguments.source, arguments.episodes)
    with tempfile.TemporaryDirectory() as scratch:
        work, result = arguments.keep or Path(scratch), {"rounds": []}

        def lerobot(action):
            side = Path(__file__).with_name("lerobot_loader_side.py")
            subprocess.run([arguments.lerobot_python, side, action, work, str(int(source.fps))], check=True)

        if not (work / "one_video").exists():
            export(source, work)
            lerobot("write")
            result["agreement"] = {name: compare(work / name) for name in ("two_videos", "embedded")}
        for _ in range(arguments.rounds):
            lerobot("measure")
            ours = bench_data("pi05", {}, [DataSource(str(work / "one_video"))], baseline=True)
            result["rounds"].append({"lerobot": json.loads((work / "timing.json").read_text()), "axis": ours})
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
