"""Native tasks: scalar functions over one world, and the batched contract on top of them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs import stream
from maple_evo.envs.compiling import compiled
from maple_evo.envs.contract import Step
from maple_evo.envs.spec import EnvSpec

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Task:
    """Three `register_jitable` functions that write into the caller's buffers.

    reset(state, stream)
    observe(state, observations[seats, width])
    step(state, stream, actions[seats, width], objectives[d], guide[seats, d]) -> terminated

    `step` adds to rewards that arrive as zeros. A world that has not terminated after
    `spec.horizon` steps is truncated.
    """

    spec: EnvSpec
    state_size: int
    reset: Callable[[Floats, stream.Stream], None]
    observe: Callable[[Floats, Floats], None]
    step: Callable[[Floats, stream.Stream, Floats, Floats, Floats], bool]


class NativeEnv:
    """A task one step at a time. Policies are rolled out by the fused kernel instead."""

    capacity = 4096

    def __init__(self, task: Task) -> None:
        self.task = task
        self.spec = task.spec
        self._reset, self._step = _kernels(task.reset, task.observe, task.step)

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        self.states = np.zeros((len(seeds), self.task.state_size), np.float32)
        self._streams = np.zeros((len(seeds), 1), np.uint64)
        self._running = np.ones(len(seeds), np.bool_)
        self._time = 0
        first = Step.blank(self.spec, len(seeds))
        self._reset(seeds, self.states, self._streams, first.observations)
        first.alive[:] = True
        return first

    def step(self, actions: Floats) -> Step:
        step = Step.blank(self.spec, len(self.states))
        objectives = step.objectives.astype(np.float32)
        self._step(
            self.states, self._streams, self._running, actions,
            step.observations, objectives, step.guide, step.terminated,
        )  # fmt: skip
        step.objectives[:] = objectives
        self._time += 1
        self._running &= ~step.terminated[:, 0]
        if self._time == self.spec.horizon:
            step.truncated[self._running] = True
            self._running[:] = False
        step.alive[self._running] = True
        return step

    def close(self) -> None:
        pass


@functools.cache
def _kernels(reset: Any, observe: Any, step: Any) -> tuple[Any, Any]:
    def reset_worlds(seeds: Any, states: Floats, streams: Any, observations: Floats) -> None:
        for world in range(len(seeds)):
            stream.start(streams[world], seeds[world])
            reset(states[world], streams[world])
            observe(states[world], observations[world])

    def step_worlds(
        states: Floats, streams: Any, running: Any, actions: Floats,
        observations: Floats, objectives: Floats, guide: Floats, terminated: Any,
    ) -> None:  # fmt: skip
        for world in range(len(states)):
            if running[world]:
                terminated[world, :] = step(
                    states[world], streams[world], actions[world], objectives[world], guide[world]
                )
                observe(states[world], observations[world])

    parts = (reset, observe, step, stream)
    return compiled(reset_worlds, *parts), compiled(step_worlds, *parts)
