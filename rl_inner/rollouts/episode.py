"""One world of a native task: its start and its steps, as either device compiles them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.archive.records import Scores
from maple_evo.envs import stream
from maple_evo.envs.native import Result, Task
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts.forward import Choices, Flags
from maple_evo.rl_inner.rollouts.packing import Integers

Reset = Callable[[Floats, stream.Stream], None]
Observe = Callable[[Floats, Floats, Flags], None]
Advance = Callable[[Floats, stream.Stream, Floats, Floats], Result]
Fields = tuple[Any, ...]  # those of a named tuple: numba takes plain ones from Python far faster


class Worlds(NamedTuple):
    """The arrays that the task's functions work in."""

    states: Floats  # [worlds, state_size]
    streams: NDArray[np.uint64]  # [worlds, 1], each world's random state
    observations: Floats  # [worlds, seats, observation_width]
    masks: Flags  # [worlds, seats, action_width]
    alive: Flags  # [worlds, seats]
    guide: Floats  # [seats, objectives], each agent's reward in the world that was just stepped

    @classmethod
    def blank(cls, task: Task, count: int) -> "Worlds":
        spec, seats = task.spec, len(task.spec.seats)
        return cls(
            states=task.states(count),
            streams=np.zeros((count, 1), np.uint64),
            observations=np.zeros((count, seats, spec.observation_width), np.float32),
            masks=np.ones((count, seats, spec.action_width), np.bool_),
            alive=np.ones((count, seats), np.bool_),
            guide=np.zeros((seats, len(spec.objectives)), np.float32),
        )


class Sums(NamedTuple):
    """The columns of `Scores` that the loop uses."""

    seeds: Integers
    returns: NDArray[np.float64]
    steps: Integers
    task: NDArray[np.float64]
    success: Flags
    agent_returns: Floats
    agent_preferences: Floats

    @classmethod
    def of(cls, scores: Scores) -> "Sums":
        return cls._make([getattr(scores, name) for name in cls._fields])


class Rules(NamedTuple):
    """What is compiled in of a task. A discount of 1 then costs nothing."""

    reset: Reset
    observe: Observe
    step: Advance
    seats: int
    objectives: int
    discount: float

    @classmethod
    def of(cls, task: Task) -> "Rules":
        sizes = len(task.spec.seats), len(task.spec.objectives)
        return cls(task.reset, task.observe, task.step, *sizes, task.spec.discount)


def beginning(rules: Rules) -> Callable[..., None]:
    reset, observe = rules.reset, rules.observe

    @register_jitable(forceinline=True)
    def begin(world: int, worlds: Worlds, played: Trajectories, sums: Sums, record: bool) -> None:
        states, streams, observations, masks, _, _ = worlds
        stream.start(streams[world], sums.seeds[world])
        reset(states[world], streams[world])
        observe(states[world], observations[world], masks[world])
        if record:
            _copy(observations[world], played.observations[world, 0])
            _copy(masks[world], played.masks[world, 0])

    return begin


def advancing(rules: Rules) -> Callable[..., bool]:
    _, observe, step, seats, objectives, _ = rules

    @register_jitable(forceinline=True)
    def advance(
        world: int, weight: float, worlds: Worlds, choices: Choices, played: Trajectories,
        sums: Sums, record: bool,
    ) -> bool:  # fmt: skip
        """Take the chosen actions. Only the sums are discounted, by `weight`.

        -> whether the episode is over
        """
        states, streams, observations, masks, alive, guide = worlds
        time, horizon = sums.steps[world], played.acted.shape[1]
        for seat in range(seats):
            for i in range(objectives):
                guide[seat, i] = 0
        task_reward, achieved, ended = step(
            states[world], streams[world], choices.actions[world], guide
        )
        observe(states[world], observations[world], masks[world])
        sums.steps[world] += 1
        sums.task[world] += task_reward
        sums.success[world] |= achieved
        for i in range(objectives):
            total = 0.0
            for seat in range(seats):
                total += guide[seat, i]
                sums.agent_returns[world, seat, i] += np.float32(weight) * guide[seat, i]
                sums.agent_preferences[world, seat, i] += choices.preferences[world, seat, i]
            sums.returns[world, i] += weight * total
            if record:
                played.objectives[world, time, i] = total
        if record:
            _copy(observations[world], played.observations[world, time + 1])
            _copy(masks[world], played.masks[world, time + 1])
            _copy(choices.drawn[world], played.actions[world, time])
            _copy(choices.preferences[world], played.preferences[world, time])
            _copy(choices.proposed[world], played.proposed[world, time])
            _copy(guide, played.guide[world, time])
            played.task[world, time] = task_reward
            for seat in range(seats):
                played.acted[world, time, seat] = True
                played.terminated[world, time, seat] = ended
        if not ended and time < horizon - 1:
            return False
        for seat in range(seats):
            alive[world, seat] = False
            for i in range(objectives):
                sums.agent_preferences[world, seat, i] /= np.float32(time + 1)
        return True

    return advance


@register_jitable
def _copy(source: NDArray[np.generic], target: NDArray[np.generic]) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
