"""Small datasets whose every row and picture says where it belongs, and other things that tests share."""

import io
import json
import os
import struct
from pathlib import Path

import av
import google_crc32c
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

SHARED = Path(os.environ.get("AXIS_TEST_DATA", Path(__file__).parents[2] / "shared"))
LENGTHS = (11, 7, 13, 9, 12, 8)
CAMERAS = ("observation.images.front", "observation.images.wrist")
TASKS = ("pick up the cup", "open the drawer")
GOLDEN = {"stateless": (10, False), "state_in_prompt": (15, True)}


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs {path} in the reference data (set AXIS_TEST_DATA)")
    return SHARED / path


def picture(episode, frame, camera=0):
    """A 48 px image whose black and white squares spell its place, so that it survives compression."""
    bits = (episode << 10 | frame << 2 | camera) >> np.arange(36) & 1
    return np.kron(bits.reshape(6, 6, 1) * 255, np.ones((8, 8, 3))).astype(np.uint8)


def place_of(image):
    code = int((image[4::8, 4::8, 0].ravel() > 127) @ (1 << np.arange(36)))
    return code >> 10, code >> 2 & 255, code & 3


def states(episode, length):
    frames = np.arange(length)
    return np.stack([np.full(length, episode), frames, np.sin(frames + episode)], axis=1).astype(np.float32)


def actions(episode, length):
    return states(episode, length) + np.float32([0, 1, 0.5])


def observation(episode=0, frame=0):
    images = {camera: picture(episode, frame, index) for index, camera in enumerate(CAMERAS)}
    return images | {"observation.state": states(episode, frame + 1)[-1], "prompt": TASKS[episode % 2]}


def losses(run):
    return {row["step"]: row["loss"] for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines())}


def png(image):
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "png")
    return encoded.getvalue()


def write_video(path, images, codec="libx264", options=None, container_options=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=container_options or {}) as container:
        stream = container.add_stream(
            codec, 10, options or {"g": "8", "bf": "2"}, width=48, height=48, pix_fmt="yuv420p"
        )
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())


def write_table(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


def edit_table(path, name, change):
    """Replaces a column by `change(its values as a list)`."""
    table = pq.read_table(path)
    column = pa.array(change(table[name].to_pylist()))
    pq.write_table(table.set_column(table.column_names.index(name), name, column), path)


def _rows(episode, length, cameras):
    columns = {
        "observation.state": list(states(episode, length)),
        "action": list(actions(episode, length)),
        "timestamp": np.arange(length, dtype=np.float32) / 10,
        "frame_index": np.arange(length),
        "episode_index": [episode] * length,
        "task_index": [episode % 2] * length,
    }
    for index, camera in enumerate(cameras):
        columns[camera] = [{"bytes": png(picture(episode, frame, index)), "path": None} for frame in range(length)]
    return pa.table(columns)


def write_lerobot(root, version="v3.0", kind="video", lengths=LENGTHS, cameras=CAMERAS, robot_type="arm"):
    """In v3.0 a data file has four episodes, the first camera's videos have three, and the second's have two."""
    tables = [_rows(episode, length, cameras if kind == "image" else ()) for episode, length in enumerate(lengths)]
    entries = [{"episode_index": episode, "length": length} for episode, length in enumerate(lengths)]
    filmed = list(enumerate(cameras)) if kind == "video" else []
    (root / "meta").mkdir(parents=True)
    if version == "v3.0":
        data_path = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        video_path = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        for first in range(0, len(lengths), 4):
            file = root / data_path.format(chunk_index=0, file_index=first // 4)
            write_table(file, pa.concat_tables(tables[first : first + 4]), row_group_size=10)
        for episode, entry in enumerate(entries):
            entry |= {"data/chunk_index": 0, "data/file_index": episode // 4}
        for index, camera in filmed:
            for file, first in enumerate(range(0, len(lengths), 3 - index)):
                images = []
                for episode in range(first, min(first + 3 - index, len(lengths))):
                    place = {"chunk_index": 0, "file_index": file, "from_timestamp": len(images) / 10}
                    images += [picture(episode, frame, index) for frame in range(lengths[episode])]
                    place["to_timestamp"] = len(images) / 10
                    entries[episode] |= {f"videos/{camera}/{name}": value for name, value in place.items()}
                write_video(root / video_path.format(video_key=camera, chunk_index=0, file_index=file), images)
        write_table(root / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(entries))
        write_table(root / "meta/tasks.parquet", pa.table({"task_index": [0, 1], "__index_level_0__": TASKS}))
    else:
        data_path = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
        video_path = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
        for episode, table in enumerate(tables):
            place = {"episode_chunk": episode // 4, "episode_index": episode}
            write_table(root / data_path.format(**place), table)
            for index, camera in filmed:
                images = [picture(episode, frame, index) for frame in range(len(table))]
                write_video(root / video_path.format(video_key=camera, **place), images)
        tasks = [{"task_index": index, "task": task} for index, task in enumerate(TASKS)]
        for name, lines in (("episodes", entries), ("tasks", tasks)):
            (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    info = {"codebase_version": version, "fps": 10, "total_episodes": len(lengths), "chunks_size": 4}
    info |= {"data_path": data_path, "video_path": video_path if filmed else None, "robot_type": robot_type}
    info["features"] = {camera: {"dtype": kind, "shape": [48, 48, 3]} for camera in cameras}
    (root / "meta/info.json").write_text(json.dumps(info, indent=2))
    return root


def write_libero(path, demos, instruction="pick up the bowl"):
    """`demos` maps a demo's number to its length. Images are stored turned by half, as LIBERO's are."""
    with h5py.File(path, "w") as file:
        group = file.create_group("data")
        if instruction:
            group.attrs["problem_info"] = json.dumps({"language_instruction": instruction})
        for number, length in demos.items():
            demo = group.create_group(f"demo_{number}")
            demo["actions"] = np.tile(actions(number, length), 3)[:, :7].astype(float)
            demo["obs/ee_states"] = np.tile(states(number, length), 2).astype(float)
            demo["obs/gripper_states"] = np.full((length, 2), 0.04)
            for index, camera in enumerate(("agentview_rgb", "eye_in_hand_rgb")):
                demo[f"obs/{camera}"] = [np.rot90(picture(number, frame, index), 2) for frame in range(length)]
    return path


def write_rlds(root, lengths=LENGTHS[:4]):
    """Two episodes to a shard. TensorFlow Datasets itself describes the features."""
    import tensorflow_datasets as tfds
    from tensorflow_datasets.proto import tf_example_pb2

    def masked(payload):
        crc = google_crc32c.value(payload)
        return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)

    features = tfds.features
    seen = {"image": features.Image(shape=(48, 48, 3)), "state": features.Tensor(shape=(3,), dtype=np.float32)}
    step = {"observation": seen, "language_instruction": features.Text(), "is_first": np.bool_}
    step["action"] = features.Tensor(shape=(3,), dtype=np.float64, encoding="bytes")
    folder = root / "arm/1.0.0"
    folder.mkdir(parents=True)
    features.FeaturesDict({"steps": features.Dataset(step)}).save_config(str(folder))
    shards = len(lengths) // 2
    splits = [{"name": "train", "shardLengths": ["2"] * shards}]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "arm", "fileFormat": "tfrecord", "splits": splits}))
    for episode, length in enumerate(lengths):
        example = tf_example_pb2.Example()
        fields = example.features.feature
        fields["steps/observation/image"].bytes_list.value.extend(png(picture(episode, i)) for i in range(length))
        fields["steps/observation/state"].float_list.value.extend(states(episode, length).ravel())
        fields["steps/action"].bytes_list.value.extend(row.tobytes() for row in actions(episode, length).astype(float))
        fields["steps/language_instruction"].bytes_list.value.extend([TASKS[episode % 2].encode()] * length)
        fields["steps/is_first"].int64_list.value.extend([1] + [0] * (length - 1))
        payload = example.SerializeToString()
        size = struct.pack("<Q", len(payload))
        with (folder / f"other_name-train.tfrecord-{episode // 2:05d}-of-{shards:05d}").open("ab") as file:
            file.write(size + masked(size) + payload + masked(payload))
    return root
