"""Compiles a training step for H100s on a machine that has no GPU, and predicts how well it would scale.

    python benchmarks/h100_plan.py pi05_libero [--devices 64] [--baseline] [execution.fp8=true ...]

It needs the `cuda` extra. cuDNN needs a device, so attention is the plain kind, which takes more memory. The layout is
the preset's unless `--fit` chooses it, as `axis train` does. With `--devices`, each has 32 samples.

The prediction takes the model's FLOPs at 45% of the card's peak, and adds all communication to that with no overlap.
"""

import argparse
import json
import logging
import re
import time

from axis_jax.training.cards import CARDS
from axis_jax.workflows.bench_train import SHAPES, bench_recipe, synthetic_job
from axis_jax.workflows.dry_run import named_hardware, report
from axis_jax.workflows.fit import Fitter

UTILISATION = 0.45
NVLINK_GB_S, NETWORK_GB_S = 450, 400 / 8


def efficiency(plan, share_of_line_rate):
    computing = plan["tflop"] / (UTILISATION * CARDS["h100"].tflops)
    sending = plan["sent_within_host_gb"] / NVLINK_GB_S + plan["sent_between_hosts_gb"] / NETWORK_GB_S
    return computing / (computing + sending / share_of_line_rate)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset")
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--devices", type=int)
    parser.add_argument("--baseline", action="store_true")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_intermixed_args()
    logging.getLogger("axis_jax").setLevel(logging.INFO)
    logging.basicConfig(format="%(message)s")
    hardware, shape = named_hardware("h100", arguments.devices or 1, per_host=8), SHAPES["libero"]
    typed = dict(word.split("=") for word in arguments.settings)
    sizes = {"batch_size": 32 * arguments.devices} if arguments.devices else {}
    recipe = bench_recipe(arguments.preset, {"dtype": "bfloat16"} | sizes | typed, shape)
    training, sample = synthetic_job(recipe, shape, 1, arguments.baseline)
    fitter, started = Fitter(training, sample, hardware), time.process_time()
    layout = fitter.choose(typed) if arguments.fit else fitter.given
    plan = report(fitter, layout)
    program = fitter.compiled(layout).as_text()
    plan["fp8_products"] = len(re.findall(r'custom_call_target="__cublas\$lt\$matmul\$f8"', program))
    plan["predicted_efficiency"] = {"line_rate": efficiency(plan, 1), "80%_of_it": efficiency(plan, 0.8)}
    print(json.dumps(plan | {"compile_cpu_s": time.process_time() - started}))


if __name__ == "__main__":
    main()
