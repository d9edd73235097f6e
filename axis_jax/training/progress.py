"""What the progress bar says about training."""

import datetime

from axis_jax.progress import Bar


class Progress(Bar):
    def __init__(self, start: int, total: int, batch_size: int) -> None:
        super().__init__(start, total, "compiling")
        self._batch_size = batch_size

    def show(self, step: int, loss: float, samples_per_s: float | None) -> None:
        text = f"step {step:,}/{self.total:,}  loss {loss:.4f}"
        if samples_per_s:
            left = datetime.timedelta(seconds=round((self.total - step) * self._batch_size / samples_per_s))
            text += f"  {samples_per_s:,.1f} samples/s  {left} left"
        self.update(step, text)
