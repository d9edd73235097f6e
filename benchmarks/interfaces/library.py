"""A user's short scripts, which are timed whole: `library.py open_dataset PATH`, or `library.py make_env WORLDS`."""

import sys

import axis_jax


def open_dataset(path: str) -> None:
    """Reads every episode's numbers, and ten frames of each camera from the end of the last."""
    dataset = axis_jax.open_dataset(path)
    for episode in dataset.lengths:
        dataset.episode(episode)
    for camera in dataset.cameras:
        dataset.images(episode, camera, dataset.lengths[episode] - 10, dataset.lengths[episode])


def make_env(worlds: str) -> None:
    """Resets, takes 20 steps, and draws both cameras."""
    import jax

    env = axis_jax.make_env("put the apple in the basket", int(worlds))
    state = env.reset(jax.random.key(0))
    for _ in range(20):
        state = env.step(state, state.hand)
    jax.block_until_ready(env.render(state, 64))


if __name__ == "__main__":
    {"open_dataset": open_dataset, "make_env": make_env}[sys.argv[1]](sys.argv[2])
