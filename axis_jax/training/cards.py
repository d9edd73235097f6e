"""What is known of each GPU, for planning without one and for stating utilisation."""

from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from axis_jax.errors import unknown_name


class Card(NamedTuple):
    """Nominal figures."""

    kind: str
    """Part of the name that the driver reports."""
    memory_gb: float
    tflops: float
    """Dense bfloat16, with float32 sums."""
    capability: tuple[int, int]
    cores: int
    shared_kib: int


CARDS = {
    "h100": Card("H100 80GB HBM3", 85.0, 989, (9, 0), 132, 228),
    "h100-pcie": Card("H100 PCIe", 85.0, 756, (9, 0), 114, 228),
    "h200": Card("H200", 150.0, 989, (9, 0), 132, 228),
    "a100-80": Card("A100", 85.0, 312, (8, 0), 108, 164),
    "a100-40": Card("A100", 42.4, 312, (8, 0), 108, 164),
    "l40s": Card("L40S", 47.6, 362, (8, 9), 142, 100),
    "rtx4090": Card("RTX 4090", 25.2, 165, (8, 9), 128, 100),
}

PLANNING: dict[str, dict[str, Any]] = {
    "gpu": {
        "xla_gpu_autotune_level": 0,
        "xla_gpu_enable_triton_gemm": False,
        "xla_disable_hlo_passes": "rematerialization",
    },
    "cpu": {"xla_backend_optimization_level": 0},
}
"""Options for a program that is only read: no kernel is tuned, and a step that is too large is not slowed to fit."""


def named_card(name: str) -> Card:
    if name.lower() not in CARDS:
        raise unknown_name("card", name, CARDS)
    return CARDS[name.lower()]


def card_of(device: jax.Device) -> Card | None:
    return next((card for card in CARDS.values() if card.kind in device.device_kind), None)


def absent_devices(card: Card, hosts: int, per_host: int) -> list[Any]:
    """GPUs that programs can be compiled for, but not run on. It needs the `cuda` extra, and no GPU."""
    limits = {
        "core_count": card.cores,
        "fpus_per_core": 128,
        "clock_rate_ghz": 1.98,
        "device_memory_size": int(card.memory_gb * 1e9),
        "memory_bandwidth": 3350 * 10**9,
        "l2_cache_size": 50 << 20,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "threads_per_core_limit": 2048,
        "registers_per_block_limit": 1 << 16,
        "registers_per_core_limit": 1 << 16,
        "shared_memory_per_block": 48 << 10,
        "shared_memory_per_block_optin": (card.shared_kib - 1) << 10,
        "shared_memory_per_core": card.shared_kib << 10,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
        "cuda_compute_capability": "{{major: {} minor: {}}}".format(*card.capability),
    }
    hardware = " ".join(f"{name}: {value}" for name, value in limits.items())
    software = 'platform_name: "CUDA" runtime_version {major: 12 minor: 9} dnn_version_info {major: 9 minor: 20}'
    target = f"gpu_device_info {{{hardware}}} {software}"
    return topologies.get_topology_desc("plan", "cuda", target_config=target, topology=f"{hosts}x1x{per_host}").devices
