"""Most tests compile for much longer than they run, so they trade the speed of programs for that of the compiler."""

import contextlib
import os

import jax

_OPTIONS = {  # XLA's default, and the quick value
    "xla_backend_optimization_level": ("3", "0"),
    "xla_llvm_disable_expensive_passes": ("false", "true"),
    "xla_cpu_parallel_codegen_split_count": ("32", "1"),
}


def compile_quickly(quick):
    """Sets the mode, here and in subprocesses, and returns the one before. It changes how programs round."""
    flags = dict(flag.partition("=")[::2] for flag in os.environ.get("XLA_FLAGS", "").split())
    before = flags.get("--xla_backend_optimization_level") == "0"
    flags |= {f"--{name}": values[quick] for name, values in _OPTIONS.items()}
    flags["--xla_flags_reset"] = "true"  # XLA then reads them for each program, and not just once
    os.environ["XLA_FLAGS"] = " ".join(f"{name}={value}" if value else name for name, value in flags.items())
    if quick != before:
        jax.clear_caches()  # or a test would run whichever programs the tests before it had left
    return before


@contextlib.contextmanager
def compiling(quick):
    before = compile_quickly(quick)
    try:
        yield
    finally:
        compile_quickly(before)
