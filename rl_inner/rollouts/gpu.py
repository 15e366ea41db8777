"""Native tasks on a GPU: one launch plays every episode of a population, one to a thread.

A thread runs the CPU's own episode loop on its one world, which it keeps in local memory. A team's
episodes are neighbours, so the threads of a warp read the same weight at the same time.
"""

import functools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import cuda
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores, Team
from maple_evo.envs.native import Task
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.devices import own_gpu
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts.forward import STREAMS, Choices, Exploration, Flags, start_seats
from maple_evo.rl_inner.rollouts.fused import (
    Advance,
    Fields,
    Observe,
    Reset,
    Sums,
    Worlds,
    episode_loop,
)
from maple_evo.rl_inner.rollouts.packing import AT, END, Integers, PackedTeam, pack

THREADS = 32  # to a block, so that a small population still fills many multiprocessors


class PlainMatch(Protocol):
    """What the kernel uses of a `rollout.Match`."""

    @property
    def team(self) -> Team: ...
    @property
    def seeds(self) -> Integers: ...
    @property
    def exploration(self) -> Exploration: ...


class Sizes(NamedTuple):
    """The sizes of a thread's local arrays, which are compiled in."""

    state: int
    seats: int
    observed: int
    actions: int
    objectives: int
    pitch: int


class Population(NamedTuple):
    """Every match's `PackedTeam` and exploration, and what else all threads read."""

    match_of: Integers  # [episodes]
    weights: Floats
    layers: Integers
    programs: Integers  # [matches, seats, columns]
    noise: Floats  # [matches, seats, action_width]
    sample: Flags  # [matches, seats]
    hold: Floats  # [matches, seats]
    groups: Integers  # as in `Choices`
    blank_state: Floats  # a world's state before its reset


def play_on_gpu(
    task: Task, matches: Sequence[PlainMatch], policies: Mapping[str, Policy], record: bool
) -> tuple[list[Scores], list[Trajectories]]:
    """-> each match's scores and, if `record`, its episodes"""
    _select_device()
    sizes, population, played, scores = arguments(task, matches, policies, record)
    gpu_population, gpu_played, gpu_sums = (
        tuple(map(cuda.to_device, arrays)) for arrays in (population, played, Sums.of(scores))
    )
    launch = _kernel(task.reset, task.observe, task.step, sizes, task.spec.discount)
    blocks = math.ceil(scores.episodes / THREADS)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Grid size")  # a small job, which is no fault
        launch[blocks, THREADS](gpu_population, gpu_played, gpu_sums, record)

    cuts = np.cumsum([len(match.seeds) for match in matches])[:-1]

    def by_match(columns: Iterable[NDArray[Any]]) -> Iterator[Fields]:
        return zip(*(np.split(column, cuts) for column in columns), strict=True)

    sums = Sums._make(column.copy_to_host() for column in gpu_sums)
    summed = scores.columns() | sums._asdict()
    match_scores = [Scores(*columns) for columns in by_match(summed.values())]
    if not record:
        return match_scores, []
    recorded = by_match(column.copy_to_host() for column in gpu_played)
    return match_scores, [Trajectories(*columns) for columns in recorded]


@functools.cache
def _select_device() -> None:
    cuda.select_device(own_gpu(len(cuda.gpus)))


def arguments(
    task: Task, matches: Sequence[PlainMatch], policies: Mapping[str, Policy], record: bool
) -> tuple[Sizes, Population, Trajectories, Scores]:
    """-> the kernel's sizes, what it reads, and the blank records that it fills, all on the host"""
    spec, weights, layers, programs = task.spec, [], [], []
    weights_before = layers_before = pitch = 0
    for match in matches:
        team = pack(match.team.members, policies)
        weights.append(team.weights[: -len(team.scratch)])
        # The team's tables point into its own arrays, which now come after other teams'.
        layers.append(team.layers.copy())
        layers[-1][:, AT] += weights_before
        programs.append(team.programs.copy())
        programs[-1][:, : END + 1] += layers_before
        weights_before += len(weights[-1])
        layers_before += len(team.layers)
        pitch = max(pitch, team.pitch)
    choices = [Choices.blank(spec, match.seeds[:0], match.exploration) for match in matches]
    population = Population(
        match_of=np.repeat(np.arange(len(matches)), [len(match.seeds) for match in matches]),
        weights=np.concatenate(weights),
        layers=np.concatenate(layers),
        programs=np.stack(programs),
        noise=np.stack([each.noise for each in choices]),
        sample=np.stack([each.sample for each in choices]),
        hold=np.stack([each.hold for each in choices]),
        groups=choices[0].groups,
        blank_state=task.states(1)[0],
    )
    sizes = Sizes(
        state=task.state_size,
        seats=len(spec.seats),
        observed=spec.observation_width,
        actions=spec.action_width,
        objectives=len(spec.objectives),
        pitch=1 << (pitch - 1).bit_length(),  # a power of two, so that few kernels are compiled
    )
    seeds = np.concatenate([match.seeds for match in matches], dtype=np.int64)
    played = Trajectories.blank(spec, len(seeds) if record else 1, spec.horizon or 0)
    return sizes, population, played, Scores.blank(seeds, sizes.seats, sizes.objectives)


@functools.cache
def _kernel(reset: Reset, observe: Observe, step: Advance, sizes: Sizes, discount: float) -> Any:
    return cuda.jit(thread(reset, observe, step, sizes, discount))


def thread(
    reset: Reset, observe: Observe, step: Advance, sizes: Sizes, discount: float = 1.0
) -> Callable[..., None]:
    """-> what one thread runs"""
    state, seats, observed, width, objectives, pitch = sizes
    episodes = register_jitable(episode_loop(reset, observe, step, seats, objectives, discount))

    def one_world(
        population_fields: Fields, played_fields: Fields, sum_fields: Fields, record: bool
    ) -> None:
        population = Population(*population_fields)
        played, sums = Trajectories(*played_fields), Sums(*sum_fields)
        world = cuda.grid(1)
        if world >= len(population.match_of):
            return
        match = population.match_of[world]
        states = cuda.local.array((1, state), np.float32)
        rng_state = cuda.local.array((1, 1), np.uint64)
        observations = cuda.local.array((1, seats, observed), np.float32)
        masks = cuda.local.array((1, seats, width), np.bool_)
        alive = cuda.local.array((1, seats), np.bool_)
        guide = cuda.local.array((seats, objectives), np.float32)
        actions = cuda.local.array((2, seats, width), np.float32)
        plans = cuda.local.array((2, seats, objectives), np.float32)
        streams = cuda.local.array((1, seats, STREAMS), np.uint64)
        scratch = cuda.local.array(pitch, np.float32)
        for i in range(state):
            states[0, i] = population.blank_state[i]
        observations[:] = actions[:] = plans[:] = scratch[:] = np.float32(0)
        masks[:] = alive[:] = True
        start_seats(streams[0], sums.seeds[world])

        team = PackedTeam(
            population.weights, population.layers, population.programs[match], scratch, pitch
        )
        choices = Choices(
            actions=actions[:1],
            drawn=actions[1:],
            preferences=plans[:1],
            proposed=plans[1:],
            streams=streams,
            noise=population.noise[match],
            sample=population.sample[match],
            hold=population.hold[match],
            groups=population.groups,
        )
        episodes(
            team,
            choices,
            Worlds(states, rng_state, observations, masks, alive, guide),
            _episodes_between(played, world if record else 0, world + 1 if record else 0),
            _sums_between(sums, world, world + 1),
            None,
        )

    return one_world


# numba cannot loop over a tuple of unlike arrays to build another, so each field is spelt out.
@register_jitable
def _episodes_between(played: Trajectories, start: int, stop: int) -> Trajectories:
    return Trajectories(
        observations=played.observations[start:stop],
        masks=played.masks[start:stop],
        actions=played.actions[start:stop],
        preferences=played.preferences[start:stop],
        proposed=played.proposed[start:stop],
        guide=played.guide[start:stop],
        objectives=played.objectives[start:stop],
        task=played.task[start:stop],
        acted=played.acted[start:stop],
        terminated=played.terminated[start:stop],
        truncated=played.truncated[start:stop],
    )


@register_jitable
def _sums_between(sums: Sums, start: int, stop: int) -> Sums:
    return Sums(
        seeds=sums.seeds[start:stop],
        returns=sums.returns[start:stop],
        steps=sums.steps[start:stop],
        task=sums.task[start:stop],
        success=sums.success[start:stop],
        agent_returns=sums.agent_returns[start:stop],
        agent_preferences=sums.agent_preferences[start:stop],
    )
