"""Saves π0.5 at full size with random weights, as openpi stores it, then loads it and infers. Prints each peak.

    python benchmarks/full_size.py save DIR && python benchmarks/full_size.py infer DIR [DTYPE]

It needs 14 GB of disk. The stand-in tokenizer has PaliGemma's size and none of its pieces.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from sentencepiece import sentencepiece_model_pb2

import axis_jax
from axis_jax.training.arrays import save_arrays
from axis_jax.vla.config import ModelConfig
from axis_jax.vla.tokenizer import Tokenizer
from axis_jax.vla.weights import openpi


def save(folder):
    random, config = np.random.default_rng(0), ModelConfig()
    tree = {f"params/{name}": random.random(shape, np.float32) for name, shape in openpi.layout(config).shapes.items()}
    for weight in tree.values():
        weight -= 0.5
        weight *= 0.05
    del weight
    save_arrays(folder / "params", tree)
    statistics = {name: {"q01": [-1] * width, "q99": [1] * width} for name, width in (("state", 8), ("actions", 7))}
    (assets := folder / "assets/physical-intelligence/libero").mkdir(parents=True, exist_ok=True)
    (assets / openpi.STATISTICS).write_text(json.dumps({"norm_stats": statistics}))
    pieces = sentencepiece_model_pb2.ModelProto.FromString(Tokenizer.build(["pick up the bowl"], 512).model)
    for index in range(len(pieces.pieces), config.vocab_size):
        pieces.pieces.add(piece=f"<unused{index}>", type=pieces.SentencePiece.UNUSED)
    (folder / "tokenizer.model").write_bytes(pieces.SerializeToString())
    return {"parameters": sum(weight.size for weight in tree.values())}


def infer(folder, dtype="auto"):
    started = time.perf_counter()
    policy = axis_jax.load_policy(folder, preset="pi05_libero", dtype=dtype)
    load_s, image = time.perf_counter() - started, np.full((224, 224, 3), 90, np.uint8)
    request = {
        "observation": {"image": image, "wrist_image": image, "state": np.zeros(8)},
        "prompt": "pick up the bowl",
    }
    replies = [policy.infer(request) for _ in range(2)]
    assert np.isfinite(replies[1]["actions"]).all()
    return {"load_s": load_s, "infer_s": [reply["policy_timing"]["infer_ms"] / 1000 for reply in replies]}


if __name__ == "__main__":
    result = {"save": save, "infer": infer}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    print(json.dumps(result | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}))
