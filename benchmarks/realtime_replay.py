"""Real-time chunking on recorded episodes, through the socket, with a delay added to every reply.

    axis train small --data DATA --out RUN --config.model.action_horizon=20 --config.steps=1000
    python benchmarks/realtime_replay.py RUN DATA EPISODES

The recording supplies each tick's observation, so the actions do not affect what is seen. Time is counted in ticks, at
the dataset's rate: a reply is held back for the delay, however fast this machine is. Figures are means over five
passes and the episodes, in raw units, on the joints that move.
"""

import functools
import itertools
import json
import sys
from concurrent.futures import Future

import numpy as np

import axis_jax
from axis_jax.policy.client import Client
from axis_jax.policy.realtime import Chunker
from axis_jax.workflows.serve import bind, serving


def blocking(client, observations, start, delay):
    """As openpi's clients run: hold still for the reply, take half of its chunk, and ask again."""
    tick = 0
    while tick < len(observations):
        chunk = client.infer(observations[tick])["actions"]
        yield from [(start if tick else None, False)] * delay
        taken = chunk[: len(chunk) // 2]
        yield from ((action, index == 0) for index, action in enumerate(taken))
        tick, start = tick + delay + len(taken), taken[-1]


def overlapped(client, observations, start, delay, **options):
    due = {}

    def request(observation):
        due[tick + delay] = Future(), client.infer(observation)
        return due[tick + delay][0]

    chunker = Chunker(request, start, np.inf, **options)
    for tick, observation in enumerate(observations):
        if tick in due:
            due[tick][0].set_result(due[tick][1])
        yield chunker.tick(observation.copy), tick in due


WAYS = {
    "blocking": blocking,
    "overlapped, every half chunk": functools.partial(overlapped, guided=False, replan=10),
    "overlapped, at once": functools.partial(overlapped, guided=False),
    "real-time chunking": overlapped,
    "real-time chunking, strength 5": functools.partial(overlapped, strength=5),
}


def score(commands, recorded):
    """The mean jump where a new chunk takes over, and the mean error. `commands` yields `(action, is_boundary)`."""
    moving, errors, jumps, last = np.ptp(recorded, axis=0) > 0, [], [], None
    for truth, (action, boundary) in zip(recorded, commands, strict=False):
        if action is not None:
            errors.append(float(np.abs(action - truth)[moving].mean()))
            if boundary and last is not None:
                jumps.append(float(np.abs(action - last)[moving].mean()))
            last = action
    return np.mean(jumps), np.mean(errors)


def recording(dataset, robot, episode):
    numbers = dataset.episode(episode)
    fields = {name: dataset.images(episode, name) for name in robot.cameras.values()}
    fields |= {name: numbers.columns[name] for name in robot.state} | {"prompt": numbers.prompts}
    observations = [{name: values[frame] for name, values in fields.items()} for frame in range(len(numbers.prompts))]
    return observations, np.concatenate([numbers.columns[name] for name in robot.action], axis=1)


def main(run, data, episodes):
    policy, dataset = axis_jax.load_policy(run), axis_jax.open_dataset(data, episodes=episodes)
    recordings = [recording(dataset, policy.embodiment.robot, episode) for episode in dataset.lengths]
    with serving(policy, bind("127.0.0.1", 0), max_batch=1) as url, Client(url) as client:
        for (name, way), delay_ms in itertools.product(WAYS.items(), (100, 300)):
            ticks = round(delay_ms / 1000 * dataset.fps)
            passes = [[score(way(client, seen, done[0], ticks), done) for seen, done in recordings] for _ in range(5)]
            jump, error = np.mean(passes, axis=0).T
            figures = {
                "jump": jump.mean().round(4),
                "error": error.mean().round(4),
                "by_episode": error.round(4).tolist(),
            }
            print(json.dumps({"way": name, "delay_ms": delay_ms} | figures, default=float), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
