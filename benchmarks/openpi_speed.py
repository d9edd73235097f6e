"""Times openpi's own training step and sampler beside `axis bench train` and `axis bench infer`.

    python benchmarks/openpi_speed.py --openpi_checkout openpi --openpi_python openpi/.venv/bin/python

Repeat --openpi_python to time several environments, such as openpi's pinned JAX and the latest one. Each speedup is
against the fastest of them. Arguments after `--`, such as `--config.batch_size=8`, are passed to `axis bench`.

openpi gets the model sizes, precision, batch size, optimiser and EMA of the recipe that `axis bench train` timed, and
keeps its own three camera slots, padded prompt, augmentation and rematerialisation. Every measurement runs in its own
process, one at a time, and is the median after two warm-up calls. openpi's inputs are already on the device, whereas
the axis-jax times include the transfer and, for inference, preprocessing and tokenisation.
"""

import json
import math
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import jax
from absl import app, flags, logging

from axis_jax import configs
from axis_jax.vla.config import ModelConfig
from axis_jax.vla.model import param_shapes

SHAPE_NAMES = ("libero", "aloha")
SIDE_SCRIPT = Path(__file__).with_name("openpi_speed_side.py")
OPENPI_IMPORT_DIRECTORIES = ("src", "scripts", "packages/openpi-client/src")
REQUIRED_SETTINGS = {
    "model.vision.image_size": 224,
    "model.vision.hues": 0,
    "model.language.lora_rank": 0,
    "model.action.lora_rank": 0,
    "execution.fp8": False,
    "flow_samples": 1,
    "flow_steps": 10,
}
"""Recipe settings for which the side script supports a single value."""

OPENPI_PYTHON = flags.DEFINE_multi_string(
    "openpi_python", None, "The Python interpreter of an environment with openpi's dependencies.", required=True
)
OPENPI_CHECKOUT = flags.DEFINE_string("openpi_checkout", None, "The root of a Git checkout of openpi.", required=True)
SHAPES = flags.DEFINE_list("shapes", list(SHAPE_NAMES), "The input shapes to time.")
REPEATS = flags.DEFINE_integer("repeats", 5, "Timed calls per measurement, after the warm-up.", lower_bound=1)
PRESET = flags.DEFINE_string("preset", None, "The preset to time. The default is that of `axis bench` for the device.")
JSON_OUTPUT = flags.DEFINE_bool("json", False, "Print JSON instead of a table.")

flags.register_validator(
    OPENPI_PYTHON,
    lambda interpreters: all(shutil.which(interpreter) for interpreter in interpreters or ()),
    "each value must be an executable file",
)
flags.register_validator(
    OPENPI_CHECKOUT,
    lambda checkout: checkout is None or Path(checkout, "scripts/train.py").is_file(),
    "the directory must contain scripts/train.py",
)
flags.register_validator(
    SHAPES,
    lambda shapes: bool(shapes) and set(shapes) <= set(SHAPE_NAMES),
    f"expected one or more of {', '.join(SHAPE_NAMES)}",
)


def run_command(command, environment=None):
    """Returns the command's standard output, and exits if the command fails."""
    command_line = shlex.join(str(argument) for argument in command)
    logging.info("Running %s", command_line)
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode:
        sys.exit(f"`{command_line}` exited with status {process.returncode}.")
    return process.stdout


def get_openpi_commit():
    """Returns the commit hash, with the suffix `-dirty` if a tracked file is modified."""
    command = ["git", "-C", OPENPI_CHECKOUT.value, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return run_command(command).strip()


def run_axis(benchmark, shape, bench_arguments):
    command = [sys.executable, "-m", "axis_jax", "bench", benchmark, "--json"]
    command += ["--shape", shape, "--repeats", str(REPEATS.value)]
    if PRESET.value:
        command += ["--preset", PRESET.value]
    return json.loads(run_command(command + bench_arguments))


def build_openpi_environment():
    """Returns the environment variables of the side script."""
    checkout = Path(OPENPI_CHECKOUT.value).resolve()
    environment = dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(str(checkout / directory) for directory in OPENPI_IMPORT_DIRECTORIES)
    # `axis bench` uses the same fraction of GPU memory; JAX's default is 0.75.
    if "XLA_CLIENT_MEM_FRACTION" not in environment:
        environment.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.95")
    return environment


def run_openpi(interpreter, benchmark, request):
    with tempfile.TemporaryDirectory() as directory:
        request_path = Path(directory, "request.json")
        result_path = Path(directory, "result.json")
        request_path.write_text(json.dumps(request))
        run_command([interpreter, SIDE_SCRIPT, benchmark, request_path, result_path], build_openpi_environment())
        return json.loads(result_path.read_text())


def check_comparable(config):
    """Exits if the side script cannot give openpi the same workload as `config`, a dumped `Recipe`."""
    settings = configs.flatten(config)
    for name, expected in REQUIRED_SETTINGS.items():
        if settings[name] != expected:
            sys.exit(f"The comparison with openpi requires {name}={expected}, but the recipe has {settings[name]}.")
    if config["freeze"]:
        sys.exit(f"The comparison with openpi trains every weight, but the recipe has freeze={config['freeze']}.")
    if config["model"]["state_input"] == "continuous":
        sys.exit("openpi's π0.5 has no equivalent of model.state_input=continuous.")


def count_parameters(model_sizes):
    """Returns the parameter count of the axis-jax model, including the whole embedding table."""
    model_config = configs.parse(ModelConfig, model_sizes, "axis bench train")
    return sum(math.prod(shape) for shape in param_shapes(model_config).values())


def measure_openpi(interpreter, request, expected_parameter_count):
    training = run_openpi(interpreter, "train", request)
    if training["parameter_count"] != expected_parameter_count:
        sys.exit(
            f"The models differ: openpi's has {training['parameter_count']:,} parameters, "
            f"and axis-jax's has {expected_parameter_count:,}."
        )
    inference = run_openpi(interpreter, "infer", request)
    return {"interpreter": interpreter} | training | inference


def compare_shape(shape, bench_arguments):
    training = run_axis("train", shape, bench_arguments)
    check_comparable(training["config"])
    inference = run_axis("infer", shape, bench_arguments)
    axis = {
        "python_version": platform.python_version(),
        "jax_version": metadata.version("jax"),
        "flax_version": metadata.version("flax"),
        "parameter_count": count_parameters(training["config"]["model"]),
        "step_s": training["step_s"],
        "samples_per_s": training["samples_per_s"],
        "compile_s": training["compile_s"],
        "latency_ms": inference["latency_ms"],
        "first_call_s": inference["in_process"]["first_call_s"],
    }

    workload = {key: training[key] for key in ("preset", "devices", "dtype", "batch_size", "shape_sizes", "config")}
    request = workload | {"repeats": REPEATS.value}
    openpi = [measure_openpi(interpreter, request, axis["parameter_count"]) for interpreter in OPENPI_PYTHON.value]
    return workload | {
        "axis": axis,
        "openpi": openpi,
        "train_speedup": min(result["step_s"] for result in openpi) / axis["step_s"],
        "infer_speedup": min(result["latency_ms"] for result in openpi) / axis["latency_ms"],
    }


def print_comparison(shape, comparison):
    rows = (
        ("JAX", "jax_version", ""),
        ("Flax", "flax_version", ""),
        ("Parameters", "parameter_count", ","),
        ("Training step (s)", "step_s", ".3f"),
        ("Samples per second", "samples_per_s", ".2f"),
        ("Step compile time (s)", "compile_s", ".1f"),
        ("Inference latency (ms)", "latency_ms", ".1f"),
        ("First inference (s)", "first_call_s", ".1f"),
    )
    results = [comparison["axis"], *comparison["openpi"]]
    headers = ["axis-jax"] + ["openpi"] * len(comparison["openpi"])
    print(
        f"\n{shape}: {comparison['preset']}, {comparison['dtype']}, "
        f"batch size {comparison['batch_size']}, {comparison['devices']}"
    )
    print_row("", headers)
    for label, key, format_spec in rows:
        print_row(label, [format(result[key], format_spec) for result in results])
    print_row("Training speedup", [f"{comparison['train_speedup']:.2f}x"])
    print_row("Inference speedup", [f"{comparison['infer_speedup']:.2f}x"])


def print_row(label, cells):
    print(label.ljust(24) + "".join(cell.rjust(16) for cell in cells))


def main(argv):
    # This process only counts parameters. Accelerator memory must stay free for the subprocesses.
    jax.config.update("jax_platforms", "cpu")
    commit = get_openpi_commit()
    comparisons = {shape: compare_shape(shape, argv[1:]) for shape in SHAPES.value}
    if JSON_OUTPUT.value:
        report = {"openpi_commit": commit, "repeats": REPEATS.value, "shapes": comparisons}
        print(json.dumps(report, indent=1))
        return

    print(f"openpi commit {commit}, --repeats={REPEATS.value}")
    for shape, comparison in comparisons.items():
        print_comparison(shape, comparison)


if __name__ == "__main__":
    app.run(main)
