"""Choosing a layout, and reading the compiled step: its arithmetic, its memory and what it sends."""

import itertools
import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axis_jax.mesh import make_mesh
from axis_jax.training.config import TrainConfig
from axis_jax.training.fit import Layout, Memory, fastest_fit
from axis_jax.training.meter import model_flops
from axis_jax.training.method import Objective
from axis_jax.training.step import Trainer
from axis_jax.training.traffic import Transfer, sent_bytes, transfers

PER_SAMPLE = {"nothing": 1.0, "cheap": 0.6, "everything": 0.1}
LAYOUTS = list(map(Layout._make, itertools.product([1, 8], [1, 2, 4, 8, 16, 32], PER_SAMPLE)))


@given(state=st.integers(1, 200), fixed=st.integers(0, 30), sample=st.integers(1, 20))
def test_the_search_finds_what_trying_everything_would(state, fixed, sample):
    def measure(layout):
        return Memory(state / layout.fsdp, fixed + sample * layout.micro_batch * PER_SAMPLE[layout.recompute])

    def cost(layout):
        return layout.cost(32, per_host=8, hosts=2)

    best = min((cost(layout) for layout in LAYOUTS if measure(layout).total <= 76.51), default=None)
    found = fastest_fit(LAYOUTS, cost, 76.51, lambda fsdp: state / fsdp, measure)
    assert (found and cost(found)) == best
    assert not found or measure(found).total <= 76.51


@pytest.mark.parametrize(("wrap", "micro_batch"), [(lambda layer: layer, None), (jax.checkpoint, 2)])
def test_flops_leave_out_what_is_recomputed_or_unused(wrap, micro_batch):
    def loss(params, x, keys):
        seen = wrap(lambda x: jnp.tanh(jax.lax.conv(x, params["filter"], (2,), "VALID")))(x).reshape(len(x), 20)
        seen @ params["w"] @ params["w"].T
        return wrap(lambda x: jnp.tanh(x @ params["w"]))(seen).sum(axis=1), {}

    objective = Objective({"filter": (4, 3, 2), "w": (20, 7)}, loss)
    trainer = Trainer(objective, TrainConfig(batch_size=8, micro_batch=micro_batch), make_mesh())
    convolution, product = 2 * 20 * 3 * 2, 2 * 20 * 7  # nothing needs the input's gradient
    assert model_flops(trainer, np.zeros((8, 3, 10), np.float32)) == 8 * (2 * convolution + 3 * product)


PROGRAM = """
%body (p: f32[4]) -> f32[4] {
  %a = bf16[2,8]{1,0} parameter(0)
  %b = f32[3]{0} parameter(1)
  %s = ((bf16[2,8], f32[3]), (bf16[8,8], f32[12])) all-gather-start(%a, /*index=1*/%b), replica_groups=[2,4]<=[8]
  ROOT %d = (bf16[8,8], f32[12]) all-gather-done(%s)
}

ENTRY %main (x: f32[100]) -> f32[100] {
  %x = f32[100]{0} parameter(0)
  %w = f32[4] while(%x), condition=%c, body=%body, backend_config={"known_trip_count":{"n":"3"}}
  %r = f32[100]{0} all-reduce(%x), replica_groups=[4,2]<=[2,4]T(1,0), to_apply=%add
  %m = f32[25]{0} reduce-scatter(%x), replica_groups=mesh['data'=2,'fsdp'=4] {'fsdp'}, to_apply=%add
  %n = f32[100]{0} all-reduce(%x), replica_groups=mesh['a'=4,'b'=2], device_ids=([2,4]T(1,0)) {'b'}, to_apply=%add
  ROOT %l = f32[100]{0} all-to-all(%x), replica_groups={{0,4},{1,5},{2,6},{3,7}}
}
"""


def test_traffic_is_read_in_each_of_xlas_notations():
    assert transfers(PROGRAM) == [
        Transfer("all-gather", 3 * 44, (0, 1, 2, 3)),
        Transfer("all-reduce", 400, (0, 4)),
        Transfer("reduce-scatter", 400, (0, 1, 2, 3)),
        Transfer("all-reduce", 400, (0, 4)),
        Transfer("all-to-all", 400, (0, 4)),
    ]
    assert sent_bytes(PROGRAM, per_host=4) == (3 * 132 + 300, 400 + 400 + 200)


SHARDED_STEP = """
import json, jax
from axis_jax.training.fit import Layout
from axis_jax.training.traffic import transfers
from axis_jax.workflows.bench_train import SHAPES, bench_recipe, synthetic_job
from axis_jax.workflows.fit import Fitter, Hardware

sizes = {"batch_size": 32, "model.depth": 1, "model.action.width": 128, "model.action.mlp_width": 256}
recipe = bench_recipe("debug", sizes, SHAPES["libero"])
fitter = Fitter(*synthetic_job(recipe, SHAPES["libero"], 1), Hardware("cpu", jax.devices(), 4, 1))
layout = Layout(4, 2, "cheap")
step, state = fitter.compiled(layout), fitter.trainer(layout).abstract_state
large = sum(weight.size * 4 for weight in state.params.values() if weight.size >= 4096)
small = sum(weight.size * 4 for weight in state.params.values() if weight.size < 4096)
print(json.dumps([transfers(step.as_text()), large, small, fitter.memory(layout).held * 1e9]))
"""


def test_a_sharded_step_gathers_each_weight_once_and_never_its_optimiser_state():
    """Two hosts of four devices, with FSDP, recomputation and two passes."""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    sent, large, small, held = json.loads(
        subprocess.check_output([sys.executable, "-c", SHARDED_STEP], env=environment)
    )
    assert {kind for kind, _, _ in sent} <= {"all-gather", "all-reduce", "reduce-scatter"}
    gathers = [(size, group) for kind, size, group in sent if kind == "all-gather"]
    assert {tuple(group) for _, group in gathers} == {(0, 1, 2, 3)}
    assert 0.9 * large <= 4 * sum(size for size, _ in gathers) <= large
    batch = 4 * (2 * 28 * 28 * 3 + 4 * (24 + 1 + 32 + 10 * 32))
    assert held == pytest.approx(4 * (large / 4 + small) + batch, rel=0.02)  # weights, two moments and the average
