"""Policies and a native task in one compiled loop, so a team's weights stay in cache."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.archive.records import Scores
from maple_evo.envs import stream
from maple_evo.envs.compiler import compiled
from maple_evo.envs.native import Result, Task
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.kernels import simd, tile
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts import packing
from maple_evo.rl_inner.rollouts.forward import Choices, Flags, decide
from maple_evo.rl_inner.rollouts.packing import Integers, PackedTeam
from maple_evo.rl_inner.rollouts.senses import PackedSenses, perceive
from maple_evo.rl_inner.rollouts.sides import Lineup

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


def play_fused(
    task: Task, team: Lineup, choices: Choices, scores: Scores, record: bool
) -> Trajectories:
    """Play an episode for each seed of `scores`, up to WORLDS, and add to it.

    -> the episodes if `record`, and otherwise none
    """
    spec, count, seats = task.spec, scores.episodes, len(task.spec.seats)
    assert spec.horizon is not None
    played = Trajectories.blank(spec, count if record else 0, spec.horizon)
    worlds = Worlds(
        states=task.states(count),
        streams=np.zeros((count, 1), np.uint64),
        observations=np.zeros((count, seats, spec.observation_width), np.float32),
        masks=np.ones((count, seats, spec.action_width), np.bool_),
        alive=np.ones((count, seats), np.bool_),
        guide=np.zeros((seats, len(spec.objectives)), np.float32),
    )
    kernel = _kernel(
        task.reset, task.observe, task.step, seats, len(spec.objectives), spec.discount
    )
    senses = team.senses and (tuple(team.senses), team.senses.blank_features(count))
    kernel(*map(tuple, (team.heads, choices, worlds, played, Sums.of(scores))), senses)
    return played


@functools.cache
def _kernel(
    reset: Reset, observe: Observe, step: Advance, seats: int, objectives: int, discount: float
) -> Callable[..., None]:
    loop = episode_loop(reset, observe, step, seats, objectives, discount)
    return compiled(loop, reset, observe, step, packing, tile, simd, Trajectories)


def episode_loop(
    reset: Reset, observe: Observe, step: Advance, seats: int, objectives: int, discount: float
) -> Callable[..., None]:
    """-> a function for either device. The CPU gives it many worlds, and a GPU's thread one.

    `discount` is compiled in, so that a discount of 1 costs nothing. Only the sums are discounted.
    """

    def episodes(
        team_fields: Fields,
        choice_fields: Fields,
        worlds: Fields,
        played_fields: Fields,
        sum_fields: Fields,
        senses: tuple[Fields, Floats] | None,
    ) -> None:
        """Without `senses` and their features, no perception is compiled in."""
        team, choices = PackedTeam(*team_fields), Choices(*choice_fields)
        played, sums = Trajectories(*played_fields), Sums(*sum_fields)
        states, streams, observations, masks, alive, guide = worlds
        seeds = sums.seeds
        record, horizon = len(played.acted) > 0, played.acted.shape[1]
        for world in range(len(seeds)):
            stream.start(streams[world], seeds[world])
            reset(states[world], streams[world])
            observe(states[world], observations[world], masks[world])
            if record:
                _copy(observations[world], played.observations[world, 0])
                _copy(masks[world], played.masks[world, 0])

        running, weight = len(seeds), 1.0
        for time in range(horizon):
            seen = observations
            if senses is not None:
                sense_fields, seen = senses
                perceive(PackedSenses(*sense_fields), observations, alive, seen)
            decide(team, seen, masks, alive, choices)
            for world in range(len(seeds)):
                if not alive[world, 0]:
                    continue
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
                        sums.agent_preferences[world, seat, i] += choices.preferences[
                            world, seat, i
                        ]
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
                    played.acted[world, time, :] = True
                    played.terminated[world, time, :] = ended
                if ended or time == horizon - 1:
                    for seat in range(seats):
                        for i in range(objectives):
                            sums.agent_preferences[world, seat, i] /= np.float32(sums.steps[world])
                    alive[world, :] = False
                    running -= 1
            if running == 0:
                break
            weight *= discount

    return episodes


@register_jitable
def _copy(source: NDArray[np.generic], target: NDArray[np.generic]) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
