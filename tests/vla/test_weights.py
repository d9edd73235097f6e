import json
import shutil

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from builders import GOLDEN, shared

import axis_jax
from axis_jax import AxisError
from axis_jax.training.arrays import StoredArrays, save_arrays
from axis_jax.vla.weights.detect import open_checkpoint

LAYERS = "PaliGemma/llm/layers"


def golden_tree(name="stateless"):
    stored = StoredArrays(shared(f"golden/{name}/params")).read()
    return {path.removeprefix("params/").removesuffix("/value"): array for path, array in stored.items()}


def save_openpi(folder, tree):
    save_arrays(folder / "params", {f"params/{name}": array for name, array in tree.items()})
    return folder


def assert_same_weights(ours, theirs, tolerance=0.0):
    assert ours.keys() == theirs.keys()
    for name, weight in ours.items():
        np.testing.assert_allclose(weight, theirs[name], atol=tolerance, err_msg=name)


def test_openpi_lora_is_merged(tmp_path):
    random, plain = np.random.default_rng(0), golden_tree()
    adapted, merged = dict(plain), dict(plain)
    for path, weight in plain.items():
        if path.startswith(LAYERS) and "norm" not in path:
            rank = 3 if "_1/" in path else 2
            a = random.normal(0, 0.1, (*weight.shape[:-1], rank)).astype(np.float32)
            b = random.normal(0, 0.1, (*weight.shape[:-2], rank, weight.shape[-1])).astype(np.float32)
            stem = path.removesuffix("w") if path.endswith("/w") else f"{path}_"
            adapted |= {path: weight.astype(ml_dtypes.bfloat16), f"{stem}lora_a": a, f"{stem}lora_b": b}
            merged[path] = adapted[path].astype(np.float32) + a @ (
                b.sum(axis=1, keepdims=True) if "attn_vec" in path else b
            )
    first, second = (
        open_checkpoint(save_openpi(tmp_path / name, tree)) for name, tree in (("a", adapted), ("b", merged))
    )
    assert first.model == second.model
    assert_same_weights(first.read(), second.read(), 1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree: tree.pop("time_mlp_in/bias"), "missing: time_mlp_in/bias"),
        (lambda tree: tree.pop("action_in_proj/kernel"), "missing: action_in_proj/kernel"),
        (lambda tree: tree.update({"value_head/kernel": np.ones(3)}), "left over: value_head/kernel"),
        (
            lambda tree: tree.update({"action_out_proj/bias": np.ones(7)}),
            r"action_out_proj/bias is \(7,\), not \(32,\)",
        ),
        (lambda tree: tree.update({f"{LAYERS}/mlp/linear_lora_a": np.ones((3, 128, 2))}), "left over: .*linear_lora_a"),
        (lambda tree: tree.update({"state_proj/kernel": np.ones(3)}), "holds π0, not π0.5"),
    ],
)
def test_a_weight_that_does_not_fit_is_named(tmp_path, change, message):
    tree = golden_tree()
    change(tree)
    with pytest.raises(AxisError, match=message):
        open_checkpoint(save_openpi(tmp_path, tree))


def test_a_cut_checkpoint_is_named(tmp_path):
    shutil.copytree(shared("golden/stateless"), tmp_path / "cut")
    max((tmp_path / "cut").glob("params/*/d/*"), key=lambda file: file.stat().st_size).unlink()
    with pytest.raises(AxisError, match="damaged or incomplete"):
        open_checkpoint(tmp_path / "cut").read()


def test_what_changes_the_result_is_never_guessed(tmp_path):
    folder = shutil.copytree(shared("golden/stateless"), tmp_path / "copy")
    with pytest.raises(AxisError, match="does not store its action_horizon and state_in_prompt"):
        axis_jax.load_policy(folder)
    with pytest.raises(AxisError, match=r"no override 'horizon'.*action_horizon"):
        axis_jax.load_policy(folder, horizon=10)
    shutil.copytree(folder / "assets/physical-intelligence/libero", folder / "assets/ur5e")
    with pytest.raises(AxisError, match="one of: physical-intelligence/libero, ur5e"):
        axis_jax.load_policy(folder, action_horizon=10, state_in_prompt=False)
    with pytest.raises(AxisError, match="does not store its robot"):
        axis_jax.load_policy(folder, action_horizon=10, state_in_prompt=False, asset_id="ur5e")


def as_lerobot(tree):
    """openpi's tree under LeRobot's names, written out apart from the package's own table."""
    root, image = "model.paligemma_with_expert", "PaliGemma/img"
    tower, block = f"{root}.paligemma.model.vision_tower.vision_model", f"{image}/Transformer/encoderblock"
    out = {
        f"{tower}.embeddings.patch_embedding.weight": tree[f"{image}/embedding/kernel"].transpose(3, 2, 0, 1),
        f"{tower}.embeddings.patch_embedding.bias": tree[f"{image}/embedding/bias"],
        f"{tower}.embeddings.position_embedding.weight": tree[f"{image}/pos_embedding"][0],
        f"{root}.paligemma.lm_head.weight": tree["PaliGemma/llm/embedder/input_embedding"],
        f"{root}.gemma_expert.lm_head.weight": np.ones((2, 2), np.float32),
        f"{root}.paligemma.model.language_model.norm.weight": tree["PaliGemma/llm/final_norm/scale"],
    }

    def copy(name, path, layer=...):
        bias = out[f"{name}.bias"] = tree[f"{path}/bias"][layer].ravel()
        kernel = tree.get(f"{path}/kernel")
        out[f"{name}.weight"] = (
            tree[f"{path}/scale"][layer] if kernel is None else kernel[layer].reshape(-1, len(bias)).T
        )

    copy(f"{tower}.post_layernorm", f"{image}/Transformer/encoder_norm")
    copy(f"{root}.paligemma.model.multi_modal_projector.linear", f"{image}/head")
    copy(f"{root}.gemma_expert.model.norm.dense", "PaliGemma/llm/final_norm_1/Dense_0")
    for name in ("action_in_proj", "action_out_proj", "time_mlp_in", "time_mlp_out"):
        copy("model." + name.replace("time_mlp_out", "action_time_mlp_out"), name)
    for i in range(2):
        for short, long in (("q", "query"), ("k", "key"), ("v", "value"), ("out", "out")):
            copy(
                f"{tower}.encoder.layers.{i}.self_attn.{short}_proj",
                f"{block}/MultiHeadDotProductAttention_0/{long}",
                i,
            )
        for j in range(2):
            copy(f"{tower}.encoder.layers.{i}.layer_norm{j + 1}", f"{block}/LayerNorm_{j}", i)
            copy(f"{tower}.encoder.layers.{i}.mlp.fc{j + 1}", f"{block}/MlpBlock_0/Dense_{j}", i)
    for i in range(3):
        language, action = f"{root}.paligemma.model.language_model.layers.{i}", f"{root}.gemma_expert.model.layers.{i}"
        for layer, s in ((language, ""), (action, "_1")):
            (k,), (v,) = tree[f"{LAYERS}/attn/kv_einsum{s}/w"][i]
            gate, up = tree[f"{LAYERS}/mlp{s}/gating_einsum"][i]
            kernels = {"self_attn.k": k, "self_attn.v": v, "mlp.gate": gate, "mlp.up": up}
            kernels["self_attn.q"] = np.hstack(tree[f"{LAYERS}/attn/q_einsum{s}/w"][i])
            kernels["self_attn.o"] = np.vstack(tree[f"{LAYERS}/attn/attn_vec_einsum{s}/w"][i])
            kernels["mlp.down"] = tree[f"{LAYERS}/mlp{s}/linear"][i]
            out |= {f"{layer}.{name}_proj.weight": kernel.T for name, kernel in kernels.items()}
        for name, path in (("input_layernorm", "pre_attention_norm"), ("post_attention_layernorm", "pre_ffw_norm")):
            out[f"{language}.{name}.weight"] = tree[f"{LAYERS}/{path}/scale"][i]
            copy(f"{action}.{name}.dense", f"{LAYERS}/{path}_1/Dense_0", i)
    return {name: np.ascontiguousarray(array) for name, array in out.items()}


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", GOLDEN)
def test_safetensors_hold_the_same_weights(tmp_path, name, dtype):
    tensors = {key: array.astype(dtype) for key, array in as_lerobot(golden_tree(name)).items()}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(AxisError, match="Pass vision_heads"):
        open_checkpoint(tmp_path)
    ours, theirs = open_checkpoint(tmp_path, vision_heads=2), open_checkpoint(shared(f"golden/{name}"))
    assert ours.model == theirs.model
    assert_same_weights(
        ours.read(), {key: array.astype(dtype).astype(np.float32) for key, array in theirs.read().items()}
    )


def test_a_lerobot_checkpoint_acts_by_its_processor_files(tmp_path):
    golden = shared("golden/state_in_prompt")
    safetensors.numpy.save_file(as_lerobot(golden_tree("state_in_prompt")), tmp_path / "model.safetensors")
    stored = json.loads(next(golden.rglob("norm_stats.json")).read_text())["norm_stats"]
    features = {"observation.state": stored["state"], "action": stored["actions"]}
    statistics = {f"{key}.{name}": np.float32(values) for key, one in features.items() for name, values in one.items()}
    safetensors.numpy.save_file(statistics, tmp_path / "stats.safetensors")
    normalizer = {
        "config": {"norm_map": {"STATE": "QUANTILES", "ACTION": "QUANTILES"}},
        "state_file": "stats.safetensors",
    }
    rename = {"registry_name": "rename_observations_processor", "config": {"rename_map": {"top": "base_0_rgb"}}}
    inputs = {name: {"type": "VISUAL"} for name in ("base_0_rgb", "hand", "observation.images.empty_camera_0")}
    inputs["observation.state"] = {"type": "STATE", "shape": [8]}
    for name, content in {
        "config": {"chunk_size": 15, "input_features": inputs, "output_features": {"action": {"shape": [7]}}},
        "policy_preprocessor": {"steps": [rename, {"registry_name": "normalizer_processor", **normalizer}]},
        "policy_postprocessor": {"steps": [{"registry_name": "unnormalizer_processor", **normalizer}]},
    }.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))

    case, given = np.load(golden / "infer_0.npz"), {"tokenizer": golden / "tokenizer.model", "vision_heads": 2}
    request = {
        "top": case["image"],
        "hand": case["wrist_image"],
        "observation.state": case["state"],
        "task": case["prompt"],
    }
    with pytest.raises(AxisError, match="Pass pad_state"):
        axis_jax.load_policy(tmp_path, **given)
    policy = axis_jax.load_policy(tmp_path, pad_state=False, **given)
    np.testing.assert_allclose(policy.infer(request, noise=case["noise"])["actions"], case["actions"], atol=1e-3)
    padded = axis_jax.load_policy(tmp_path, pad_state=True, **given)
    state = np.pad(policy.prepare(request).sample.state, (0, 24))
    assert padded.prepare(request).tokens == policy.tokenizer.encode(str(case["prompt"]), state)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_statistics_that_are_not_finite_are_refused(tmp_path, value):
    folder = shutil.copytree(shared("golden/stateless"), tmp_path / "copy", copy_function=shutil.copyfile)
    stored = json.loads((file := next(folder.rglob("norm_stats.json"))).read_text())
    stored["norm_stats"]["state"]["q99"][2] = value
    file.write_text(json.dumps(stored))
    with pytest.raises(AxisError, match="statistics of dimension 2 are NaN or infinite"):
        axis_jax.load_policy(folder, preset="pi05_libero")
