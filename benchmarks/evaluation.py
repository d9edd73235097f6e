"""Times `axis eval --suite`'s rollouts with a π0.5 of random weights, which never succeeds and so never stops early.

python benchmarks/evaluation.py [--preset pi05_libero] [--rollouts 512] [--seconds 5]
"""

import argparse
import json
import time
from dataclasses import replace

from axis_jax import mesh, registry
from axis_jax.data.normalization import Embodiment, Scaling
from axis_jax.data.statistics import Statistics
from axis_jax.tabletop import filming, scoring
from axis_jax.tabletop.suite import load_task
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.model import param_shapes
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.sampler import JaxSampler, place_weights
from axis_jax.vla.tokenizer import Tokenizer
from axis_jax.workflows import candidates
from axis_jax.workflows.bench_train import synthetic_weights


def random_policy(preset, instruction):
    model, dtype = replace(registry.preset(preset).model, action_dim=32, state_dim=32), mesh.resolve_dtype("auto")
    state, actions = Scaling((), ()).resized(7), Scaling((-0.01,) * 7, (0.02,) * 7)
    robot = Embodiment("fr3", filming.robot_spec("end_effector"), state, actions, Statistics(), Statistics())
    config, weights = PolicyConfig(model, (robot,)), place_weights(synthetic_weights(param_shapes(model)), dtype)
    return ModelPolicy(config, Tokenizer.build([instruction], 300), JaxSampler(config, weights, dtype))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--preset", default="pi05_libero")
    parser.add_argument("--rollouts", type=int, default=512)
    parser.add_argument("--seconds", type=float, default=5)
    arguments, task, in_policy = parser.parse_args(), load_task("pick-up-block"), []
    candidate = candidates.local(random_policy(arguments.preset, task.instruction))

    def infer(*request):
        started = time.perf_counter()
        actions = candidate.infer(*request)
        in_policy.append(time.perf_counter() - started)
        return actions

    def seconds_for(budget):
        in_policy.clear()
        started, protocol = time.perf_counter(), scoring.Protocol(arguments.rollouts, seconds=budget)
        list(scoring.score(candidate._replace(infer=infer), task, "clean", protocol, [task]))
        return time.perf_counter() - started

    result = {"warm_up_s": seconds_for(0.1), "rollouts_s": seconds_for(arguments.seconds), "policy_s": sum(in_policy)}
    print(json.dumps(vars(arguments) | result))


if __name__ == "__main__":
    main()
