"""openpi's checkpoint layout, for its own loader."""

from axis_jax.errors import AxisError
from axis_jax.serving.formats.job import Job, as_quantiles, require_pi05
from axis_jax.storage import write_json
from axis_jax.training.arrays import save_arrays
from axis_jax.vla import loading
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.weights import openpi

_ASSET_IDS = {robot: asset for asset, robot in loading.KNOWN_ASSETS.items()}


def check(config: PolicyConfig) -> None:
    require_pi05(config, "openpi's layout")
    if config.model.state_input == "continuous":
        raise AxisError("openpi's π0.5 has no continuous state input. Export a bundle, stablehlo or onnx instead.")
    if config.pad_state:
        raise AxisError(
            "openpi does not pad the state in the prompt, as this checkpoint needs. Export a bundle instead."
        )


def write(job: Job) -> None:
    (embodiment,), model = job.config.embodiments, job.config.model
    save_arrays(job.folder / "params", {f"params/{n}": w for n, w in openpi.layout(model).to_theirs(job.params)})
    inside = "/".join(part for part in embodiment.name.split("/") if part.strip("."))  # a stored name is only text
    asset_id = _ASSET_IDS.get(embodiment.robot.name or "", inside or "robot")
    (assets := job.folder / "assets" / asset_id).mkdir(parents=True)
    state = as_quantiles(embodiment.state, embodiment.state_statistics, 1e-6)
    actions = as_quantiles(embodiment.actions, embodiment.action_statistics, 1e-6)
    write_json(assets / openpi.STATISTICS, {"norm_stats": {"state": state, "actions": actions}})
    job.notes.append(
        f"openpi stores no config. Use Pi0Config(pi05=True, action_dim={model.action_dim}, "
        f"action_horizon={model.action_horizon}, max_token_len={model.max_prompt_tokens}, "
        f"discrete_state_input={model.state_input == 'prompt'}), asset_id='{asset_id}', "
        f"num_steps={job.config.flow_steps}, and transforms for this robot: {embodiment.robot.to_json()}"
    )
    if not job.config.antialias:
        job.notes.append("It was trained on images resized without antialiasing. Send them at the model's size.")
    job.note_sizes("openpi")


def load(job: Job) -> ModelPolicy:
    (embodiment,), model = job.config.embodiments, job.config.model
    given = {"action_horizon": model.action_horizon, "state_in_prompt": model.state_input == "prompt"}
    return loading.load(
        job.folder, given | {"robot": embodiment.robot, "flow_steps": job.config.flow_steps, "dtype": "float32"}
    )
