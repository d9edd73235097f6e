"""A job that compiles at once, for tests of many processes: `python toy_job.py OUT STEPS FSDP [BAD_STEP]`."""

import logging
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from axis_jax import AxisError
from axis_jax.mesh import make_mesh
from axis_jax.training import hosts, loop, run
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.method import Method, Objective
from axis_jax.training.step import Trainer

SHAPE, BATCH = (128, 512), 8


def loss(params, batch, keys):
    inputs, ragged = batch
    return (jnp.tanh(inputs @ params["w"]).mean(axis=1) - ragged.sum(axis=1)) ** 2, {}


class Counted:
    """A source whose state is the number of batches taken."""

    taken = 0

    def get_state(self):
        return {"taken": np.array(self.taken)}

    def set_state(self, state):
        self.taken = int(state["taken"])

    def close(self):
        pass


class Shares(Counted):
    """Each sample has from 1 to 4 extra values, so the processes' shares often differ in shape."""

    def __init__(self, bad_step):
        self.bad_step = bad_step

    def next_batch(self, params):
        self.taken += 1
        if self.taken == self.bad_step and not hosts.is_leader():
            raise AxisError("Episode 3 is unreadable.")
        time.sleep(0.02 * (jax.process_count() > 1))  # so that a fault lands within a few checkpoints
        random, own = np.random.default_rng(self.taken), hosts.share(BATCH)
        inputs, counts = random.standard_normal((BATCH, SHAPE[0]), np.float32), random.integers(1, 5, BATCH)[own]
        return inputs[own], np.float32(np.arange(counts.max()) < counts[:, None])


@hosts.joined()
def train(out, steps, fsdp=1, bad_step=0):
    optimizer = OptimizerConfig(learning_rate=0.01, warmup_steps=1, decay_steps=100)
    config = TrainConfig(steps, BATCH, fsdp=fsdp, optimizer=optimizer, log_every=1, save_every=10)
    start = {"w": np.random.default_rng(0).standard_normal(SHAPE, np.float32) / 10}
    with run.claimed(out := epath.Path(out)):
        run.write_record(out, {})
        trainer = Trainer(Objective({"w": SHAPE}, loss), config, make_mesh(fsdp))
        loop.train(Method(lambda: start, Shares(bad_step)), trainer, out)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("axis_jax").setLevel(logging.INFO)
    train(sys.argv[1], *map(int, sys.argv[2:]))
