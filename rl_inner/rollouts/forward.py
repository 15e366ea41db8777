"""The one action rule: a packed team's forward pass, deterministic or exploring."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from maple_evo.envs import stream
from maple_evo.envs.compiler import compiled
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.kernels import simd, tile
from maple_evo.rl_inner.kernels.dense import dense, normalise
from maple_evo.rl_inner.kernels.simd import LINEAR, TANH
from maple_evo.rl_inner.kernels.tile import Floats, unsigned
from maple_evo.rl_inner.rollouts import packing
from maple_evo.rl_inner.rollouts.packing import (
    ACTOR,
    AT,
    END,
    FIRST,
    INPUTS,
    OUTPUTS,
    PLANNING,
    RANDOM,
    SAME,
    SOURCE,
    SQUASH,
    TARGET,
    UNPLANNED,
    Integers,
    PackedTeam,
)

Flags = NDArray[np.bool_]
ZERO, ONE = np.float32(0), np.float32(1)
# A seat's random state: the stream that it draws from, where that stood when the present noise was
# drawn, and the stream that says when to draw new noise.
DRAWS, MARK, CLOCK, STREAMS = range(4)


@dataclass(frozen=True)
class Exploration:
    """How a team departs from its deterministic rule. By default it does not.

    `noise` broadcasts to [seats, action_width]. It is the standard deviation of Gaussian noise on
    a continuous action, or the chance that a discrete action is a random legal one.
    `sample` broadcasts to [seats]: draw discrete actions from their softmax, and preferences from
    their Dirichlet, where the rule takes the likeliest action and the mean preference.
    `hold` broadcasts to [seats]: the mean number of moves for which a draw of the noise is kept.
    """

    noise: ArrayLike = 0.0
    sample: ArrayLike = False
    hold: ArrayLike = 1.0


class Choices(NamedTuple):
    """What `decide` writes, and what it needs besides the observations."""

    actions: Floats  # [worlds, seats, action_width]
    drawn: Floats  # the actions before clipping
    preferences: Floats  # [worlds, seats, objectives], as the actors got them
    proposed: Floats  # the same, as each planner gave them
    streams: NDArray[np.uint64]  # [worlds, seats, STREAMS], each seat's random state
    noise: Floats  # [seats, action_width]
    sample: NDArray[np.bool_]  # [seats]
    hold: Floats  # [seats]
    groups: NDArray[np.int64]  # [seats, action_width], the sizes of discrete choices, then zeros

    @classmethod
    def blank(cls, spec: EnvSpec, seeds: NDArray[np.int64], exploration: Exploration) -> "Choices":
        worlds, seats = len(seeds), len(spec.seats)
        actions = np.zeros((2, worlds, seats, spec.action_width), np.float32)
        preferences = np.zeros((2, worlds, seats, len(spec.objectives)), np.float32)
        streams = np.zeros((worlds, seats, STREAMS), np.uint64)
        _start_streams(streams, seeds)
        noise = np.full((seats, spec.action_width), exploration.noise, np.float32)
        sample = np.full(seats, exploration.sample, np.bool_)
        groups = np.zeros((len(spec.roles), actions.shape[-1]), np.int64)
        for row, role in zip(groups, spec.roles, strict=True):
            row[: len(role.groups)] = role.groups
        return cls(
            actions=actions[0],
            drawn=actions[1],
            preferences=preferences[0],
            proposed=preferences[1],
            streams=streams,
            noise=noise,
            sample=sample,
            hold=np.full(seats, exploration.hold, np.float32),
            groups=groups.take(spec.seat_roles, axis=0),
        )


@register_jitable
def start_seats(streams: NDArray[np.uint64], seed: int) -> None:
    """Start one world's seats. Seeds are below 2**32, so no seat shares a world's stream."""
    for seat in range(len(streams)):
        stream.start(streams[seat], (seat + 1) << 32 | seed)
        streams[seat, MARK] = streams[seat, DRAWS]
        stream.start(streams[seat, CLOCK:], (len(streams) + seat + 1) << 32 | seed)


@register_jitable
def _keep_or_renew_noise(streams: NDArray[np.uint64], hold: np.float32) -> None:
    """A seat whose stream is wound back draws the same noise as in its last move."""
    if stream.uniform(streams[CLOCK:], 0.0, 1.0) * hold < ONE:
        streams[MARK] = streams[DRAWS]
    else:
        streams[DRAWS] = streams[MARK]


def _start_streams(streams: NDArray[np.uint64], seeds: Integers) -> None:
    for world in range(len(seeds)):
        start_seats(streams[world], seeds[world])


@register_jitable
def _run_layers(
    team: PackedTeam, first: int, start: int, end: int, seat: int, observations: Floats
) -> int:
    """Normalise the seat's observations by row `first` of `layers`, and run rows `start` to `end`.

    -> where the output starts in each row of the scratch
    """
    worlds, pitch = len(observations), team.pitch
    size, terms = team.layers[first, OUTPUTS], team.weights[team.layers[first, AT] :]
    normalise(observations, seat, size, terms, team.scratch, pitch)
    for index in range(start, end):
        layer = team.layers[index]
        x, y = team.scratch[layer[SOURCE] :], team.scratch[layer[TARGET] :]
        weights, finish = team.weights[layer[AT] :], TANH if layer[SQUASH] else LINEAR
        dense(x, weights, y, pitch, worlds, layer[INPUTS], layer[OUTPUTS], finish)
    return team.layers[end - 1, TARGET]


@register_jitable
def _plan(team: PackedTeam, seat: int, observations: Floats, choices: Choices) -> None:
    """α = 1 + softplus(planner), or 1 for `random`."""
    program, pitch = team.programs[seat], team.pitch
    output = _run_layers(
        team, program[FIRST], program[FIRST] + 1, program[ACTOR], seat, observations
    )
    for world in range(len(observations)):
        alphas = team.scratch[world * pitch + output :]
        for i in range(choices.proposed.shape[2]):
            z, alphas[i] = alphas[i], ONE
            if program[PLANNING] != RANDOM:
                alphas[i] += max(z, ZERO) + math.log1p(math.exp(-abs(z)))
        propose(alphas, world, seat, choices)


@register_jitable(forceinline=True)
def propose(alphas: Floats, world: int, seat: int, choices: Choices) -> None:
    """p ~ Dirichlet(α), or its mean."""
    proposed, rng_state, total = choices.proposed[world, seat], choices.streams[world, seat], ZERO
    for i in range(len(proposed)):
        proposed[i] = stream.gamma(rng_state, alphas[i]) if choices.sample[seat] else alphas[i]
        total += proposed[i]
    for i in range(len(proposed)):
        proposed[i] /= total
        choices.preferences[world, seat, i] = proposed[i]


@register_jitable(forceinline=True)
def agree(planning: Integers, world: int, alive: Flags, choices: Choices) -> None:
    """Living members whose `planning` is SAME all take the mean of their preferences."""
    for i in range(choices.proposed.shape[2]):
        total = count = ZERO
        for seat in range(len(planning)):
            if planning[seat] == SAME and alive[world, seat]:
                total, count = total + choices.proposed[world, seat, i], count + ONE
        for seat in range(len(planning)):
            if planning[seat] == SAME and alive[world, seat]:
                choices.preferences[world, seat, i] = total / count


@register_jitable
def _choose(
    logits: Floats, mask: Flags, noise: np.float32, sample: bool, rng_state: stream.Stream
) -> int:
    """A legal action: any, with chance `noise`; else one from the softmax if `sample`, or the best.

    `logits` may be overwritten. If no action is legal, the first is taken.
    """
    at_random = noise > 0 and stream.uniform(rng_state, 0.0, 1.0) < noise
    best, total = -1, ZERO
    for action in range(len(logits)):
        if mask[action] and (best < 0 or logits[action] > logits[best]):
            best = action
    if best >= 0 and (at_random or sample):
        highest = logits[best]
        for action in range(len(logits)):
            odds = ONE if at_random else math.exp(logits[action] - highest)
            logits[action] = odds if mask[action] else ZERO
            total += logits[action]
        left = total * stream.uniform(rng_state, 0.0, 1.0)
        for action in range(len(logits)):
            if logits[action] > 0 and left >= 0:
                best, left = action, left - logits[action]
    return max(best, 0)


@register_jitable
def _act(team: PackedTeam, seat: int, observations: Floats, masks: Flags, choices: Choices) -> None:
    """Run the seat's actor, and write its action."""
    program, pitch = team.programs[seat], team.pitch
    if program[PLANNING] != UNPLANNED:
        at = team.layers[program[ACTOR] + 1, SOURCE]  # the second to run reads the preference
        for world in range(len(observations)):
            for i in range(choices.preferences.shape[2]):
                team.scratch[world * pitch + at + i] = choices.preferences[world, seat, i]
    output = _run_layers(team, program[FIRST], program[ACTOR], program[END], seat, observations)
    size = team.layers[program[END] - 1, OUTPUTS]
    act_on(team.scratch[output:], pitch, size, 0, len(observations), seat, masks, choices)


@register_jitable(forceinline=True)
def act_on(
    outputs: Floats, pitch: int, size: int, first: int, stop: int, seat: int, masks: Flags,
    choices: Choices,
) -> None:  # fmt: skip
    """The seat's action in worlds `first` to `stop`: clipped to [-1, 1], or one-hot in each group.

    A world's `size` outputs start at world * pitch. Continuous ones have been through their tanh.
    """
    noise = choices.noise[seat]
    if choices.hold[seat] > ONE:
        for world in range(first, stop):
            _keep_or_renew_noise(choices.streams[world, seat], choices.hold[seat])
    if choices.groups[seat, 0] == 0:
        unsigned_seat = np.uint64(seat)  # for the same reason as `unsigned`
        for i in unsigned(size):
            for world in range(np.uint64(first), np.uint64(stop)):
                drawn = outputs[world * np.uint64(pitch) + i]
                if noise[i] > 0:
                    drawn += noise[i] * stream.normal(choices.streams[world, unsigned_seat])
                choices.drawn[world, unsigned_seat, i] = drawn
                choices.actions[world, unsigned_seat, i] = min(max(drawn, -ONE), ONE)
        return
    for world in range(first, stop):
        logits, rng_state = outputs[world * pitch :], choices.streams[world, seat]
        action, chosen, at = choices.actions[world, seat], choices.drawn[world, seat], 0
        for count in choices.groups[seat]:
            if count == 0:
                break
            legal = masks[world, seat, at:]
            best = _choose(
                logits[at : at + count], legal, noise[0], choices.sample[seat], rng_state
            )
            for i in range(count):
                action[at + i] = chosen[at + i] = i == best
            at += count


@register_jitable
def is_alive_anywhere(alive: Flags, seat: int) -> bool:
    found = False
    for world in range(len(alive)):
        found |= alive[world, seat]
    return found


@register_jitable
def decide(
    team: PackedTeam, observations: Floats, masks: Flags, alive: Flags, choices: Choices
) -> None:
    """Every seat's action in up to WORLDS worlds. The arguments are as in a Step."""
    agreeing = False
    for seat in range(len(team.programs)):
        if team.programs[seat, PLANNING] != UNPLANNED and is_alive_anywhere(alive, seat):
            _plan(team, seat, observations, choices)
            agreeing |= team.programs[seat, PLANNING] == SAME
    if agreeing:
        for world in range(len(alive)):
            agree(team.programs[:, PLANNING], world, alive, choices)
    for seat in range(len(team.programs)):
        if is_alive_anywhere(alive, seat):
            _act(team, seat, observations, masks, choices)


def _decide(
    team: tuple[Any, ...],
    observations: Floats,
    masks: Flags,
    alive: Flags,
    choices: tuple[Any, ...],
) -> None:
    decide(PackedTeam(*team), observations, masks, alive, Choices(*choices))


_start_streams, _decide = compiled(_start_streams), compiled(_decide, packing, tile, simd)


def decide_now(
    team: PackedTeam, observations: Floats, masks: Flags, alive: Flags, choices: Choices
) -> None:
    """`decide`, called from Python. numba takes plain tuples far faster than named ones."""
    _decide(tuple(team), observations, masks, alive, tuple(choices))
