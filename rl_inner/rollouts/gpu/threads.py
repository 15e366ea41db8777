"""What a GPU's thread does for its world, between the networks' matrix products.

Worlds come in tiles of equal size, and all worlds of a tile have the same team.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts.episode import Fields, Rules, Sums, Worlds, advancing, beginning
from maple_evo.rl_inner.rollouts.forward import Choices, Flags, act_on, agree, propose, start_seats
from maple_evo.rl_inner.rollouts.gpu.kernel import Thread
from maple_evo.rl_inner.rollouts.packing import UNPLANNED, Integers

NO_EPISODE = -1  # the seed of a world that only fills up a tile


class Outputs(NamedTuple):
    """The networks', and how to read them."""

    alphas: Floats  # [tiles, seats, worlds of a tile, objectives], the planners'
    actors: Floats  # [tiles, seats, worlds of a tile, action_width]: logits, or their tanh
    planning: Integers  # [tiles, seats]
    sizes: Integers  # [seats], of an action
    record: Flags  # [1]


class Threads(NamedTuple):
    """Each takes its world, and the fields of Outputs, Worlds, Choices, Trajectories and Sums.

    Here `Worlds.guide` has a first axis of worlds, and the exploration in Choices one of tiles.
    """

    start: Thread
    plan: Thread
    step: Thread


def threads(rules: Rules) -> Threads:
    begin, advance = beginning(rules), advancing(rules)
    seats, discount = rules.seats, rules.discount

    @register_jitable(forceinline=True)
    def start(world: int, arrays: Fields) -> None:
        outputs, worlds, choices, played, sums = _seen_from(world, arrays)
        if sums.seeds[world] != NO_EPISODE:
            start_seats(choices.streams[world], sums.seeds[world])
            begin(world, worlds, played, sums, outputs.record[0])
            for seat in range(seats):
                worlds.alive[world, seat] = True

    @register_jitable(forceinline=True)
    def step(world: int, arrays: Fields) -> None:
        outputs, worlds, choices, played, sums = _seen_from(world, arrays)
        if not worlds.alive[world, 0]:
            return
        tile, row = _place(world, outputs)
        for seat in range(seats):
            own, size = outputs.actors[tile, seat, row], outputs.sizes[seat]
            act_on(own, 0, size, world, world + 1, seat, worlds.masks, choices)
        weight = 1.0 if discount == 1 else discount ** np.float64(sums.steps[world])
        advance(world, weight, worlds, choices, played, sums, outputs.record[0])

    return Threads(start, _plan, step)


@register_jitable(forceinline=True)
def _plan(world: int, arrays: Fields) -> None:
    outputs, worlds, choices, _, _ = _seen_from(world, arrays)
    if not worlds.alive[world, 0]:
        return
    tile, row = _place(world, outputs)
    for seat in range(outputs.planning.shape[1]):
        if outputs.planning[tile, seat] != UNPLANNED:
            propose(outputs.alphas[tile, seat, row], world, seat, choices)
    agree(outputs.planning[tile], world, worlds.alive, choices)


@register_jitable(forceinline=True)
def _place(world: int, outputs: Outputs) -> tuple[int, int]:
    """-> its tile, and its row in that"""
    rows = outputs.actors.shape[2]
    return world // rows, world % rows


@register_jitable(forceinline=True)
def _seen_from(world: int, arrays: Fields) -> tuple[Outputs, Worlds, Choices, Trajectories, Sums]:
    """With the world's own guide, and its team's exploration."""
    output_fields, world_fields, choice_fields, played_fields, sum_fields = arrays
    outputs = Outputs(*output_fields)
    tile, _ = _place(world, outputs)
    states, streams, observations, masks, alive, guides = world_fields
    actions, drawn, preferences, proposed, seat_streams, noise, sample, hold, groups = choice_fields
    exploration = noise[tile], sample[tile], hold[tile]
    return (
        outputs,
        Worlds(states, streams, observations, masks, alive, guides[world]),
        Choices(actions, drawn, preferences, proposed, seat_streams, *exploration, groups),
        Trajectories(*played_fields),
        Sums(*sum_fields),
    )
