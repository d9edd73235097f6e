"""The projection and the layer stack that the vision tower and both experts are built from."""

from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from axis_jax.mesh import keep_batch_sharded
from axis_jax.vla.config import Execution, OpenpiExecution
from axis_jax.vla.fp8 import fp8_matmul

EXPENSIVE = "expensive"
"""Names the values that `recompute="cheap"` keeps for the backward pass."""


class Linear(nn.Module):
    """`x @ kernel (+ bias)` in the dtype of `x`, with an optional low-rank adapter.

    The product's operands have the shorter of the two types.

    Adapters have openpi's form. The outputs fall into `lora_groups` equal blocks (heads, or gate and up) with a
    factor pair each, and the second factor is a sum of `lora_terms` matrices.
    """

    features: int
    use_bias: bool = True
    zero_init: bool = False
    lora_rank: int = 0
    lora_groups: int = 1
    lora_terms: int = 1
    fp8: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        inputs = x.shape[-1]
        start = nn.initializers.zeros if self.zero_init else nn.initializers.normal(inputs**-0.5)
        kernel = self.param("kernel", start, (inputs, self.features))
        rows, shorter = x.reshape(-1, inputs), min(x.dtype, kernel.dtype, key=lambda dtype: dtype.itemsize)
        if self.fp8:
            y = fp8_matmul(rows, kernel.astype(x.dtype))
        else:
            y = jnp.matmul(rows.astype(shorter), kernel.astype(shorter), preferred_element_type=x.dtype)
        if self.lora_rank:
            y += self._adapter(rows)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return checkpoint_name(y.reshape(*x.shape[:-1], self.features), EXPENSIVE)

    def _adapter(self, rows: jax.Array) -> jax.Array:
        groups, rank, start = self.lora_groups, self.lora_rank, nn.initializers.normal(0.01)
        a = self.param("lora_a", start, (rows.shape[-1], groups * rank))
        b = self.param("lora_b", start, (self.lora_terms, rank, self.features))
        low = einops.rearrange(rows @ a.astype(rows.dtype), "n (group r) -> n group r", group=groups)
        b = einops.rearrange(b.sum(0).astype(rows.dtype), "r (group out) -> group r out", group=groups)
        return jnp.einsum("ngr,gro->ngo", low, b).reshape(-1, self.features)


class Stack(nn.Module):
    """Runs `depth` layers, each as `x, output = layer(x, own, shared)`.

    Each layer has its own weights and is compiled in line, so no weight is sliced out of a stack and the compiler
    drops what the last layer computes for nothing. Python traces only the first.
    """

    layer: Any
    arguments: tuple[Any, ...]
    depth: int
    execution: Execution

    @nn.compact
    def __call__(self, x: jax.Array, per_layer: tuple[Any, ...] = (), shared: Any = None) -> tuple[jax.Array, Any]:
        """`per_layer` holds outputs of other stacks. Returns the last `x`, and the outputs, indexed by layer."""
        recompute = self.execution.recompute
        keep = jax.checkpoint_policies.save_only_these_names(*[EXPENSIVE] if recompute == "cheap" else [])
        if isinstance(self.execution, OpenpiExecution):
            layer = self.layer if recompute == "nothing" else nn.remat(self.layer, policy=keep, prevent_cse=False)
            layer = nn.scan(
                layer, {"params": 0}, split_rngs={"params": True}, in_axes=(0, nn.broadcast), length=self.depth
            )
            return layer(*self.arguments, name="stacked")(x, per_layer, shared)

        apply = self.layer(*self.arguments, parent=None).apply
        traced_once = jax.jit(apply if recompute == "nothing" else jax.checkpoint(apply, policy=keep))
        outputs = []
        for index in range(self.depth):
            inputs = keep_batch_sharded(x), tuple(values[index] for values in per_layer), shared
            if self.is_initializing():
                x, output = self.layer(*self.arguments, name=str(index))(*inputs)
            else:
                x, output = traced_once({"params": self.variables["params"][str(index)]}, *inputs)
            outputs.append(output)
        return x, outputs
