"""An Indexed Job with one pod for each host, and the headless service through which they find the first."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from axis_jax.errors import AxisError
from axis_jax.storage import is_remote

_PORT = 8476
_STOPPED = 143


@dataclass(frozen=True)
class KubernetesJob:
    """What to ask Kubernetes for.

    Attributes:
        gpus: In each pod.
        volumes: Persistent volume claims, each as `CLAIM:/path`.
        secrets: Secrets whose keys become environment variables.
        grace: Seconds that an evicted pod has to save.
        restarts: How often the pods start again after one has crashed. Evictions do not count.
    """

    name: str
    image: str
    nodes: int
    gpus: int
    cpus: int | None
    memory: str | None
    grace: int
    restarts: int
    volumes: Sequence[str] = ()
    secrets: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z]([-a-z0-9]{0,50}[a-z0-9])?", self.name):
            raise AxisError(f"--name '{self.name}' must be up to 52 of a-z, 0-9 and '-', starting with a letter.")
        for volume in self.volumes:
            if not re.fullmatch(r"[-.a-z0-9]+:/[^:]*", volume):
                raise AxisError(f"--volume '{volume}' must be CLAIM:/path.")
        if len({volume.partition(":")[2].rstrip("/") for volume in self.volumes}) < len(self.volumes):
            raise AxisError("Two --volume flags have the same path.")
        if not self.image or not all(re.fullmatch(r"[-.a-z0-9]+", secret) for secret in self.secrets):
            raise AxisError(
                "--image must not be empty, and --secret takes the name of a Kubernetes secret, not a value."
            )
        if self.memory and not re.fullmatch(r"\d+(\.\d+)?[MGT]i?", self.memory):
            raise AxisError(f"--memory '{self.memory}' must be a quantity such as 512Gi.")

    def _pod(self, words: Sequence[str]) -> dict[str, Any]:
        claims = {f"volume-{index}": volume.split(":") for index, volume in enumerate(self.volumes)}
        index = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
        container = {
            "name": "axis",
            "image": self.image,
            "command": ["axis"],
            "args": [word.replace("$", "$$") for word in words],  # Kubernetes expands $(NAME), and halves $$
            "env": [
                {"name": "AXIS_COORDINATOR", "value": f"{self.name}-0.{self.name}:{_PORT}"},
                {"name": "AXIS_PROCESSES", "value": str(self.nodes)},
                {"name": "AXIS_PROCESS_ID", "valueFrom": index},
            ],
            "envFrom": [{"secretRef": {"name": secret}} for secret in self.secrets],
            "resources": {
                "requests": {name: str(size) for name, size in (("cpu", self.cpus), ("memory", self.memory)) if size},
                "limits": {"nvidia.com/gpu": str(self.gpus)} if self.gpus else {},
            },
            "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]
            + [{"name": name, "mountPath": path} for name, (_, path) in claims.items()],
        }
        return {
            "subdomain": self.name,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": self.grace,
            "containers": [container],
            "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]  # NCCL outgrows the default 64 MB
            + [{"name": name, "persistentVolumeClaim": {"claimName": claim}} for name, (claim, _) in claims.items()],
        }

    def manifest(self, words: Sequence[str]) -> str:
        """JSON for `kubectl apply -f`."""
        service = {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {"job-name": self.name},
            "ports": [{"name": "coordinator", "port": _PORT}],
        }
        not_failures = [
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [_STOPPED]}},
        ]
        job = {
            "completionMode": "Indexed",
            "completions": self.nodes,
            "parallelism": self.nodes,
            "backoffLimit": self.restarts * self.nodes,  # one crash fails every pod
            "podFailurePolicy": {"rules": not_failures},
            "template": {"spec": self._pod(words)},
        }
        items = [
            {"apiVersion": version, "kind": kind, "metadata": {"name": self.name}, "spec": spec}
            for version, kind, spec in (("v1", "Service", service), ("batch/v1", "Job", job))
        ]
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2)

    def keeps(self, out: str) -> bool:
        """Whether a folder outlives the pods."""
        folder = PurePosixPath(posixpath.normpath(out))
        return is_remote(out) or any(folder.is_relative_to(volume.partition(":")[2]) for volume in self.volumes)
