"""A Slurm job: one task on each node, which saves on the warning signal and is then queued again."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from axis_jax.errors import AxisError
from axis_jax.workflows.launch.local import AXIS

_BODY = """
address=$(scontrol show node "$SLURMD_NODENAME" | grep -oP 'NodeAddr=\\K\\S+')
export AXIS_COORDINATOR=$address:$((20000 + SLURM_JOB_ID % 10000)) AXIS_PROCESSES=$SLURM_JOB_NUM_NODES
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
[ -n "$SRUN_CPUS_PER_TASK" ] || unset SRUN_CPUS_PER_TASK

for ((attempt = 0; attempt <= {restarts}; attempt++)); do
    srun --wait=60 sh -c 'AXIS_PROCESS_ID=$SLURM_PROCID exec "$@"' axis {command}
    status=$?
    case $status in
        0 | 1 | 2) break ;;  # finished, or a mistake that would only happen again
        143) scontrol requeue "$SLURM_JOB_ID"; break ;;  # saved on the warning signal
    esac
done
exit $status
"""


@dataclass(frozen=True)
class SlurmJob:
    """What to ask Slurm for.

    Attributes:
        gpus: On each node.
        cpus: On each node. None takes whole nodes.
        grace: Seconds between the warning and the time limit.
        restarts: How often the tasks start again, in the same allocation, after one has crashed.
        options: More of `sbatch`'s options, which win over ours.
    """

    name: str
    nodes: int
    gpus: int
    cpus: int | None
    time: str | None
    partition: str | None
    grace: int
    restarts: int
    options: Sequence[str] = ()

    def __post_init__(self) -> None:
        if limit := re.fullmatch(r"(?:(\d+):(?=\d+:))?(\d+)(?::(\d+))?", self.time or ""):
            hours, minutes, seconds = (int(part or 0) for part in limit.groups())
            if 0 < 3600 * hours + 60 * minutes + seconds <= self.grace:
                raise AxisError(
                    f"--time {self.time} is within the --grace of {self.grace} s. A bare number is minutes."
                )

    def script(self, words: Sequence[str]) -> str:
        options = [
            f"--job-name={self.name}",
            f"--nodes={self.nodes}",
            "--ntasks-per-node=1",
            *([f"--cpus-per-task={self.cpus}"] if self.cpus else ["--exclusive", "--mem=0"]),
            *([f"--gres=gpu:{self.gpus}"] if self.gpus else []),
            *([f"--time={self.time}"] if self.time else []),
            *([f"--partition={self.partition}"] if self.partition else []),
            f"--signal=TERM@{self.grace}",
            "--requeue",
            "--open-mode=append",
            "--output=%x-%j.log",
            *self.options,
        ]
        for option in options:
            if not option.startswith("-") or not option.isprintable():
                raise AxisError(f"{option!r} is not an option for sbatch. Give it on one line, as --sbatch=--qos=high.")
        header = "".join(f"#SBATCH {_quoted(option)}\n" for option in options)
        return "#!/bin/bash\n" + header + _BODY.format(restarts=self.restarts, command=shlex.join([*AXIS, *words]))


def _quoted(option: str) -> str:
    """sbatch reads its directives itself: a backslash protects any character, and only quotes protect a space."""
    escaped = "".join(f"\\{letter}" if letter in "\\\"'#" else letter for letter in option)
    return f'"{escaped}"' if " " in option else escaped


def submit(script: str) -> str:
    """Returns the job's number."""
    if not shutil.which("sbatch"):
        raise AxisError("sbatch is not on the PATH. Run this on a login node, or print the script with --dry-run.")
    done = subprocess.run(
        ["sbatch", "--parsable"], input=script, capture_output=True, text=True, errors="surrogateescape"
    )
    if done.returncode:
        raise AxisError(f"Slurm refused the job: {done.stderr.strip()}")
    return done.stdout.strip().partition(";")[0]
