"""Policies and a native task in one compiled loop, so a team's weights stay in cache."""

import functools
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.envs import stream
from maple_evo.envs.compiling import compiled
from maple_evo.envs.contract import Step
from maple_evo.envs.native import Task
from maple_evo.rl_inner import forward, tile
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Bank, Floats, act, start_noise


def play_fused(
    task: Task, bank: Bank, lineup: Any, seeds: NDArray[np.int64], noise: float, record: bool
) -> tuple[NDArray[np.float64], NDArray[np.int64], list[Tape]]:
    """One team, up to WORLDS episodes -> returns [episodes, objectives], steps [episodes], tape."""
    spec, worlds = task.spec, len(seeds)
    assert spec.horizon is not None
    step = Step.blank(spec, worlds)
    steps = np.zeros(worlds, np.int64)
    tape = Tape.blank(spec, worlds if record else 0, spec.horizon)
    buffers = (
        np.zeros((worlds, task.state_size), np.float32),
        np.zeros((worlds, 1), np.uint64),
        np.zeros((worlds, len(lineup), 1), np.uint64),
        np.ones(worlds, np.bool_),
        step.observations,
        np.zeros((worlds, len(lineup), spec.action_width), np.float32),
        np.zeros(len(spec.objectives), np.float32),
        step.guide[0],
    )
    kernel = _kernel(task.reset, task.observe, task.step)
    kernel(tuple(bank), lineup, seeds, noise, buffers, tuple(tape), step.objectives, steps)
    return step.objectives, steps, [tape] if record else []


@functools.cache
def _kernel(reset: Any, observe: Any, step: Any) -> Any:
    def episodes(
        packed: Any, lineup: Any, seeds: Any, noise: float, buffers: Any, reels: Any,
        returns: Any, steps: Any,
    ) -> None:  # fmt: skip
        bank, tape = Bank(*packed), Tape(*reels)
        states, streams, noise_streams, running, observations, actions, objectives, guide = buffers
        record, horizon = len(tape.acted) > 0, tape.acted.shape[1]
        start_noise(noise_streams, seeds)
        for world in range(len(seeds)):
            stream.start(streams[world], seeds[world])
            reset(states[world], streams[world])
            observe(states[world], observations[world])
            if record:
                _copy(observations[world], tape.observations[world, 0])

        left = len(seeds)
        for time in range(horizon):
            for seat in range(len(lineup)):
                act(bank, lineup[seat], seat, observations, actions, noise, noise_streams)
            for world in range(len(seeds)):
                if not running[world]:
                    continue
                objectives[:] = 0
                guide[:] = 0
                ended = step(states[world], streams[world], actions[world], objectives, guide)
                observe(states[world], observations[world])
                for objective in range(len(objectives)):
                    returns[world, objective] += objectives[objective]
                steps[world] += 1
                if record:
                    _copy(observations[world], tape.observations[world, time + 1])
                    _copy(actions[world], tape.actions[world, time])
                    _copy(guide, tape.rewards[world, time])
                    tape.acted[world, time, :] = True
                    tape.terminated[world, time, :] = ended
                if ended:
                    running[world] = False
                    left -= 1
            if left == 0:
                break

    return compiled(episodes, reset, observe, step, stream, forward, tile, Tape)


@register_jitable
def _copy(source: Floats, target: Floats) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
