"""The one thread that runs the model. It batches the requests that are waiting, and never waits for more."""

import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from axis_jax.policy.examples import example_observation
from axis_jax.policy.observations import Committed
from axis_jax.vla.inputs import prompt_slots
from axis_jax.vla.policy import ModelPolicy, Request

USUAL_INSTRUCTION_TOKENS = 24


class Program(NamedTuple):
    """What decides which compiled program a request needs, but for the batch size."""

    text_slots: int
    guided: bool


class Result(NamedTuple):
    actions: np.ndarray
    infer_ms: float
    batch_size: int


class Scheduler:
    """Only the programs that `warm_up` compiles ever run.

    Prompts get one of two lengths: room for a usual instruction, or the model's limit. Usual ones are batched in
    powers of two, with no padding; long ones run alone.
    """

    def __init__(self, policy: ModelPolicy, max_batch: int) -> None:
        self.policy, model = policy, policy.config.model
        width = model.state_dim if policy.config.pad_state else policy.embodiment.state_dim
        _, fixed = policy.tokenizer.reach([""], width if model.state_input == "prompt" else None)
        self._usual = prompt_slots(model, fixed + USUAL_INSTRUCTION_TOKENS)
        sizes = [2**power for power in range(max_batch.bit_length())]
        self._sizes = {model.max_prompt_tokens: [1]} | {self._usual: sizes}
        self._inbox: queue.SimpleQueue[tuple[Request, Future] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def warm_up(self) -> None:
        """Compiles and runs every program, two at a time: compiling releases the interpreter lock."""
        policy = self.policy
        plain = policy.prepare(example_observation(policy.embodiment, 8) | {"prompt": ""})
        guided = plain._replace(committed=Committed(np.zeros((1, policy.embodiment.action_dim), np.float32), 0))
        kinds = (plain, guided) if policy.family.guided else (plain,)
        jobs = [([one] * n, slots) for slots, sizes in self._sizes.items() for n in sizes for one in kinds]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda job: policy.run(*job), jobs))

    def submit(self, request: Request) -> Future[Result]:
        future: Future[Result] = Future()
        self._inbox.put((request, future))
        return future

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    def _program(self, request: Request) -> Program:
        slots = self._usual if len(request.tokens) <= self._usual else self.policy.config.model.max_prompt_tokens
        return Program(slots, request.committed is not None)

    def _work(self) -> None:
        waiting: dict[Future, Request] = {}
        while True:
            while not waiting or not self._inbox.empty():
                if (item := self._inbox.get()) is None:
                    return
                if item[1].set_running_or_notify_cancel():
                    waiting[item[1]] = item[0]
            program = self._program(next(iter(waiting.values())))  # the oldest goes first, so none starves
            alike = [future for future, request in waiting.items() if self._program(request) == program]
            size = max(size for size in self._sizes[program.text_slots] if size <= len(alike))
            self._run({future: waiting.pop(future) for future in alike[:size]}, program.text_slots)

    def _run(self, batch: dict[Future, Request], text_slots: int) -> None:
        started = time.perf_counter()
        try:
            chunks = self.policy.run(list(batch.values()), text_slots)
        except Exception as error:  # these clients are told, and the others carry on
            for future in batch:
                future.set_exception(error)
            return
        for future, actions in zip(batch, chunks, strict=True):
            future.set_result(Result(actions, 1000 * (time.perf_counter() - started), len(batch)))
