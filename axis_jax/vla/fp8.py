"""A matrix product on 8-bit floats, with one scale per tensor taken from its current values."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

Quantized = tuple[jax.Array, jax.Array]


def _quantize(x: jax.Array, dtype: DTypeLike) -> Quantized:
    largest = float(jnp.finfo(dtype).max)
    scale = jnp.maximum(jnp.abs(x).max().astype(jnp.float32), 1e-30) / largest
    return jnp.clip(x / scale, -largest, largest).astype(dtype), scale


def _product(a: Quantized, b: Quantized, axes: tuple[int, int], dtype: DTypeLike) -> jax.Array:
    contracted = (((axes[0],), (axes[1],)), ((), ()))
    return jax.lax.dot_general(a[0], b[0], contracted, preferred_element_type=dtype) * (a[1] * b[1]).astype(dtype)


@jax.custom_vjp
def fp8_matmul(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`x [n, in] @ kernel [in, out]` with E4M3 operands, and E5M2 for the incoming gradient."""
    return _forward(x, kernel)[0]


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[Quantized, Quantized]]:
    operands = _quantize(x, jnp.float8_e4m3fn), _quantize(kernel, jnp.float8_e4m3fn)
    return _product(*operands, (1, 0), x.dtype), operands


def _backward(operands: tuple[Quantized, Quantized], gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = operands
    small = _quantize(gradient, jnp.float8_e5m2)
    return _product(small, kernel, (1, 1), gradient.dtype), _product(x, small, (0, 0), gradient.dtype)


fp8_matmul.defvjp(_forward, _backward)
