"""Grey patterns that repeat without a seam. The renderer uses one to blend a surface's two colours."""

import functools

import numpy as np

SIZE = 128
NAMES = (
    "plain",
    "wood",
    "planks",
    "marble",
    "granite",
    "cloth",
    "checks",
    "tiles",
    "bricks",
    "stripes",
    "dots",
    "plaid",
)


def _noise(seed: int, across: float, along: float) -> np.ndarray:
    """Unit-variance noise with features of about the given sizes, in pixels."""
    frequency = np.fft.fftfreq(SIZE)
    spectrum = 1 / (1 + (frequency[:, None] * across * 4) ** 2 + (frequency * along * 4) ** 2)
    field = np.fft.ifft2(np.fft.fft2(np.random.default_rng(seed).normal(size=(SIZE, SIZE))) * spectrum).real
    return (field - field.mean()) / field.std()


@functools.cache
def patterns() -> np.ndarray:
    """float32 `[pattern, SIZE, SIZE]` from 0 to 1, in the order of `NAMES`."""
    y, x = np.indices((SIZE, SIZE))
    grain = 0.4 + 0.22 * _noise(0, 2, 40)
    made = {
        "plain": 0.1 + 0.04 * _noise(1, 8, 8),
        "wood": grain,
        "planks": np.where(y % 32 < 2, 1, grain * 0.7 + y // 32 * 3 % 4 * 0.1),
        "marble": (1 - abs(np.sin((x + y) * 2 * np.pi / SIZE + 1.2 * _noise(2, 14, 14)))) ** 3,
        "granite": 0.4 + 0.25 * _noise(3, 1.5, 1.5),
        "cloth": 0.4 + 0.13 * (_noise(4, 1, 30) + _noise(5, 30, 1)),
        "checks": (x // 32 + y // 32) % 2,
        "tiles": (x % 64 < 4) | (y % 64 < 4),
        "bricks": np.where((y % 32 < 4) | ((x + y // 32 * 32) % 64 < 4), 1, 0.15 + 0.1 * _noise(6, 4, 4)),
        "stripes": x // 16 % 2,
        "dots": np.hypot(x % 32 - 16, (y + x // 32 * 16) % 32 - 16) < 7,
        "plaid": (x // 16 % 2 + y // 16 % 2) / 2,
    }
    return np.clip([made[name] for name in NAMES], 0, 1).astype(np.float32)
