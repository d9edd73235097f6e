"""Devices: the mesh, how batches and weights are laid over it, the compute type and the compile cache."""

import math
import os
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from axis_jax.errors import AxisError
from axis_jax.storage import cache_folder, trim

Precision = Literal["auto", "float32", "bfloat16"]

BATCH = PartitionSpec(("data", "fsdp"))
SMALLEST_SHARDED = 4096
"""Weights with fewer values are replicated."""
COMPILE_CACHE_BYTES = 2 * 10**9


def make_mesh(fsdp: int = 1, devices: Sequence[jax.Device] | None = None) -> Mesh:
    """All devices share each batch, and each group of `fsdp` neighbours shares one copy of the weights.

    Devices are in order of process, so a group stays within one if it can, and each has one stretch of the batch.
    """
    ordered = np.array(sorted(devices or jax.devices(), key=lambda device: (device.process_index, device.id)))
    if len(ordered) % fsdp:
        raise AxisError(f"fsdp={fsdp} does not divide the number of devices, which is {len(ordered)}.")
    return Mesh(ordered.reshape(-1, fsdp), ("data", "fsdp"))


def batch_sharding(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, BATCH)


def weight_sharding(mesh: Mesh, shape: tuple[int, ...]) -> NamedSharding:
    """Splits a weight's longest axis that divides evenly."""
    shards = mesh.shape["fsdp"]
    axes = [axis for axis, length in enumerate(shape) if length % shards == 0]
    if shards == 1 or not axes or math.prod(shape) < SMALLEST_SHARDED:
        return NamedSharding(mesh, PartitionSpec())
    return NamedSharding(mesh, PartitionSpec(*[None] * max(axes, key=shape.__getitem__), "fsdp"))


def to_device(array: Any, dtype: DTypeLike, sharding: NamedSharding | None = None) -> jax.Array:
    """Waits for the copy, so that a caller that drops its host arrays as it goes never holds two of everything."""
    array = array.astype(dtype, copy=False)
    if sharding is None or sharding.is_fully_addressable:
        return jax.device_put(array, sharding).block_until_ready()
    # `device_put` would first gather every process's copy, to compare them.
    return jax.make_array_from_callback(array.shape, sharding, np.asarray(array).__getitem__).block_until_ready()


def keep_batch_sharded(x: jax.Array) -> jax.Array:
    """Under a mesh, keeps an activation split by sample, so that weights move to it and not it to them."""
    return x if jax.sharding.get_abstract_mesh().empty else jax.lax.with_sharding_constraint(x, BATCH)


def resolve_dtype(precision: Precision) -> np.dtype:
    """`auto` is bfloat16 on accelerators and float32 on CPUs, most of which emulate bfloat16 slowly."""
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


def use_compile_cache() -> None:
    """Keeps compiled programs on disk, unless the user has chosen a place for them already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        # JAX's own bound takes a lock for every read, which the hosts of a job would queue for in a shared home.
        trim(folder := cache_folder("compiled"), COMPILE_CACHE_BYTES)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def claim_accelerator_memory() -> None:
    """Lets JAX use 95% of a GPU instead of 75%. It must be called before the first use of a device."""
    if "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.95")
