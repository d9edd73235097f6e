"""MJX, with its Warp or its JAX implementation, on the device that holds the worlds."""

import copy
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from axis_jax.sim.frames import Array
from axis_jax.sim.physics import MOVING, Dynamics, Engine, Fault, Physics, scaled_fields
from axis_jax.sim.solids import JAX_CONTACTS


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MjxStepper:
    """Sizes, masses and frames are data, so models with the same bodies, joints and geom types share a program.

    Attributes:
        blank: One world's data, whose state each call replaces.
    """

    model: mjx.Model
    blank: mjx.Data
    substeps: int = field(metadata={"static": True})
    contacts: int = field(metadata={"static": True})

    @classmethod
    def of(cls, model: mujoco.MjModel, engine: Engine, substeps: int, worlds: int, contacts: int) -> MjxStepper:
        """For `worlds` worlds on each device, with room for `contacts` contacts in each."""
        model = copy.copy(model)
        model.numeric(JAX_CONTACTS).data[:] = contacts
        # MJX compiles these in, though they serve only shortcuts, sleep and height fields. They must not vary by scene.
        model.geom_sameframe[:], model.dof_length[:] = 0, 1
        for first, count in zip(model.body_bvhadr, model.body_bvhnum, strict=True):
            model.bvh_aabb[first : first + count] = 0  # of these it reads only the meshes'
        if engine == "jax":
            on_device = mjx.put_model(model, impl="jax").tree_replace(
                {"_impl.geom_rbound_hfield": np.ones(model.ngeom)}
            )
            return cls(on_device, mjx.make_data(model, impl="jax"), substeps, contacts)
        import warp

        warp.config.log_level = warp.LOG_WARNING
        on_device = mjx.put_model(model, impl="warp").tree_replace({"opt._impl.warn_overflow": 0})
        # Warp's buffer also holds the pairs that its broad phase passes, and a contact takes up to six rows.
        blank = mjx.make_data(model, impl="warp", naconmax=2 * worlds * contacts, njmax=5 * contacts)
        return cls(on_device, blank, substeps, contacts)

    def _overflowed(self, data: mjx.Data) -> Array:
        if self.model.impl == mjx.Impl.WARP:
            from mujoco.mjx.third_party.mujoco_warp._src.types import OverflowType as Flag

            return data._impl.overflow & int(Flag.ALL & ~(Flag.ITERATIONS | Flag.LS_ITERATIONS | Flag.BADQACC)) != 0
        # It keeps the deepest contacts of each dimension, so some may be lost once all that it keeps are touching.
        touching, dimension = data._impl.contact.dist < 0, data._impl.contact.dim
        return jnp.array([touching[dimension == kind].sum() >= self.contacts for kind in set(dimension)]).any()

    def _step_world(self, physics: Physics, control: Array, fields: dict[str, Array]) -> tuple[Physics, Array]:
        model, blank = self.model.tree_replace(fields), {name: getattr(self.blank, name) for name in Physics._fields}
        state = {name: getattr(physics, name)[: like.size].reshape(like.shape) for name, like in blank.items()}

        def substep(data: mjx.Data, _: None) -> tuple[mjx.Data, Array]:
            data = mjx.step(model, data)
            return data, self._overflowed(data)

        data, overflowed = jax.lax.scan(substep, self.blank.replace(ctrl=control, **state), length=self.substeps)
        moved = {name: getattr(physics, name).at[: blank[name].size].set(getattr(data, name)) for name in MOVING}
        tame = (abs(data.qacc) < mujoco.mjMAXVAL).all() & jnp.isfinite(data.qpos).all()
        return physics._replace(**moved), jnp.select([overflowed.any(), ~tame], [Fault.OVERFLOW, Fault.DIVERGED])

    def __call__(self, physics: Physics, control: Array, dynamics: Dynamics, active: Array) -> tuple[Physics, Array]:
        with jax.default_matmul_precision("highest"):  # TF32 spoils the solver
            return jax.vmap(self._step_world)(physics, control, scaled_fields(self.model, dynamics))
