"""Where a demo writes."""

from pathlib import Path

from axis_jax import storage
from axis_jax.errors import AxisError


def claim(out: Path, **settings: object) -> None:
    """The folder must be new, or that of a demo with the same settings."""
    marker, record = out / "demo.json", {"format": "axis-demo", "version": 1, **settings}
    is_own = marker.exists() and storage.read_json(marker) == record
    if not is_own and (out.is_file() or any(out.glob("*"))):
        raise AxisError(f"--out {out} holds something other than this demo at this size. Choose a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    storage.write_json(marker, record)
