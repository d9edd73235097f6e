"""A task as many worlds, with a pure `reset` and `step`."""

import functools
from collections.abc import Sequence
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from axis_jax import configs
from axis_jax.errors import AxisError, unknown_name
from axis_jax.mesh import make_mesh, use_compile_cache
from axis_jax.sim import physics, render
from axis_jax.sim.batch_stepper import BatchStepper, Host
from axis_jax.sim.frames import Array
from axis_jax.sim.physics import Physics, Stepper
from axis_jax.tabletop import layout, model, predicates, worlds
from axis_jax.tabletop.cameras import CAMERAS, Shot, Sight
from axis_jax.tabletop.randomization import Randomization, room_of
from axis_jax.tabletop.task import SLOTS, Task
from axis_jax.tabletop.worlds import Control, State

ACTION_SIZES: dict[Control, int] = {"end_effector": 7, "joints": 8}
_KEPT = ("dynamics", "pinned", "fixture", "table_height", "look", "key")
_UNREAD: Any = dict.fromkeys(("joints", "hand", "success", "done", "truth", "dynamics", "table_height", "look", "key"))


def _moving(state: Physics) -> Physics:
    return state._replace(mocap_pos=None, mocap_quat=None)


def batch_size(wanted: int) -> int:
    """How many worlds to run at once, to get through `wanted` of them in equal batches that fill the devices.

    Each size is compiled anew. On a CPU, idle worlds cost little, so a device has a power of two.
    """
    devices, on_cpu = jax.local_device_count(), jax.default_backend() == "cpu"
    batches = -(-wanted // (devices * (64 if on_cpu else 1024)))
    each = -(-wanted // (batches * devices))
    return devices * (1 << (each - 1).bit_length() if on_cpu else each)


class TabletopEnv:
    """`reset`, `restart`, `step` and `render` are compiled already, and also work under `jit` and `scan`."""

    def __init__(
        self,
        task: Task,
        num_envs: int = 1,
        control: Control = "end_effector",
        randomization: Randomization | None = None,
        engine: str | None = None,
        contacts: int = 96,
        devices: int | None = None,
    ) -> None:
        """
        Args:
            engine: `batch`, `warp` or `jax`. By default, the fastest on this machine.
            contacts: Room for each world in MJX's buffers.
            devices: How many share the worlds. By default, all.
        """
        use_compile_cache()
        if devices is not None and not 1 <= devices <= jax.local_device_count():
            raise AxisError(f"devices must be from 1 to the {jax.local_device_count()} that are here, not {devices}.")
        if not isinstance(randomization, Randomization | None):
            raise AxisError("randomization must be a Randomization. Randomization.only() turns all of it off.")
        strengths = configs.parse(Randomization, vars(randomization or Randomization()), "Bad randomization")
        self.task, self.num_envs, self.control = task, num_envs, control
        self.mesh = make_mesh() if devices is None else make_mesh(devices=jax.local_devices()[:devices])
        if control not in get_args(Control):
            raise unknown_name("control", control, get_args(Control))
        if num_envs < 1 or num_envs % self.mesh.size:
            raise AxisError(f"num_envs must be a positive multiple of the {self.mesh.size} device(s), not {num_envs}.")
        self.engine, self.action_size = physics.choose_engine(engine), ACTION_SIZES[control]
        self.max_steps = round(task.checker.seconds * model.RATE)
        self.model = model.physics_model(task, padded=self.engine != "batch")
        self.check = predicates.check_of(task)
        self._referee = self._everywhere(worlds.Referee(self.check, np.int32(self.max_steps)))
        self._setting = self._everywhere(self._make_setting(strengths))
        self._stepper = self._everywhere(self._make_stepper(contacts))

    def _everywhere(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))

    def _make_setting(self, strength: Randomization) -> worlds.Setting:
        roles = np.zeros(SLOTS, np.int32)
        roles[: len(self.task.objects)] = [1 if spec.role == "clutter" else 2 for spec in self.task.objects.values()]
        room, strength = room_of(self.task.scene.category), jax.tree.map(np.float32, strength)
        return worlds.Setting(layout.rules_of(self.task), roles, room, strength)

    def _make_stepper(self, contacts: int) -> Stepper:
        if self.engine == "batch":
            self._host = Host(self.model, model.SUBSTEPS)
            return BatchStepper(np.int32(self._host.number))
        from axis_jax.sim.mjx_stepper import MjxStepper

        return MjxStepper.of(self.model, self.engine, model.SUBSTEPS, self.num_envs // self.mesh.size, contacts)

    @functools.cached_property
    def _scene(self) -> Any:
        with jax.ensure_compile_time_eval():
            return self._everywhere((model.scene_shapes(self.task), self.check.things))

    def reset(self, key: Array) -> State:
        """A fresh start for every world, from one key or from one for each world."""
        if not hasattr(key, "dtype"):
            raise AxisError("reset takes a key, such as jax.random.key(0).")
        key = key if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(key)
        keys = key if key.ndim else jax.random.split(key, self.num_envs)
        return worlds.reset(self.mesh, self._referee, self._setting, keys)

    def restart(self, state: State, where: Array | None = None) -> State:
        """A fresh start for some worlds: by default, those that are done."""
        return worlds.choose(state.done if where is None else where, self.reset(state.key), state)

    def observe(self, state: State) -> State:
        """Brings `joints`, `hand`, `success` and the like up to date, in a state whose physics has been replaced."""
        return worlds.observe(self.mesh, self._referee, state)

    def step(self, state: State, action: Array, active: Array | None = None) -> State:
        """A twentieth of a second. An action is laid out as `state.hand`, or as `state.joints` under joint control.

        Args:
            active: Which worlds to step, if not all. On a CPU the others cost nothing.
        """
        if np.shape(action) != (expected := (self.num_envs, self.action_size)):
            raise AxisError(f"An action under {self.control} control has shape {expected}, not {np.shape(action)}.")
        active = np.ones(self.num_envs, bool) if active is None else active
        if np.shape(active) != (self.num_envs,):
            raise AxisError(f"active must have one entry for each of the {self.num_envs} worlds.")
        action, active = (np.array(x) if isinstance(x, list | tuple) else x for x in (action, active))
        before = state.physics
        targets, parked = worlds.aim(self.control, state.targets, before.qpos, state.pinned, action)
        after, faults = self._simulate(Physics(parked, *before[1:]), targets, state.dynamics, active)
        # Each array has a cost in a call, so those that are neither read nor changed stay out of it.
        kept: Any = {name: getattr(state, name) for name in _KEPT}
        moving = state._replace(physics=_moving(before), **_UNREAD)
        moved, faults = worlds.settle(self._referee, moving, _moving(after), targets, faults, active)
        physics.check(faults)
        whole = moved.physics._replace(mocap_pos=before.mocap_pos, mocap_quat=before.mocap_quat)
        return moved._replace(physics=whole, **kept)

    def _simulate(self, start: Physics, targets: Array, *rest: Any) -> tuple[Physics, Array]:
        """A callback costs more than a world's physics, so outside `jit` one device's worlds go straight to MuJoCo."""
        if self.engine == "batch" and self.mesh.size == 1 and not isinstance(targets, jax.core.Tracer):
            start, targets, *others = jax.tree.map(np.array, (start, targets, *rest))
            return start, self._host.step(start, targets, *others)
        return worlds.simulate(self.mesh, self._stepper, start, targets, *rest)

    def render(
        self,
        state: State | Sight,
        size: int | tuple[int, int] = 128,
        cameras: Sequence[str] = CAMERAS,
        parts: Sequence[str] = ("rgb",),
        shadows: bool = True,
    ) -> dict[str, dict[str, Array]]:
        """`images[camera][part]`, each `[world, height, width, ...]`. Parts are `rgb`, `depth` and `segmentation`."""
        for kind, names, known in (("camera", cameras, CAMERAS), ("part", parts, render.Image._fields)):
            for name in names:
                if name not in known:
                    raise unknown_name(kind, name, known)
        sides = np.broadcast_to(size, 2)
        if sides.dtype.kind != "i" or sides.min() < 1 or sides.max() > 4096:
            raise AxisError(f"An image's sides are whole numbers from 1 to 4096, not {size}.")
        shot = Shot((int(sides[0]), int(sides[1])), tuple(cameras), tuple(parts), shadows)
        return worlds.photograph(self.mesh, shot, self._scene, state.sight if isinstance(state, State) else state)
