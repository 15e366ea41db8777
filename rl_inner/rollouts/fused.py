"""Policies and a native task in one compiled loop, so a team's weights stay in cache."""

import functools
from collections.abc import Callable

from maple_evo.archive.records import Scores
from maple_evo.envs.compiler import compiled
from maple_evo.envs.native import Task
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.kernels import simd, tile
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts import packing
from maple_evo.rl_inner.rollouts.episode import Fields, Rules, Sums, Worlds, advancing, beginning
from maple_evo.rl_inner.rollouts.forward import Choices, decide
from maple_evo.rl_inner.rollouts.packing import PackedTeam
from maple_evo.rl_inner.rollouts.senses import PackedSenses, perceive
from maple_evo.rl_inner.rollouts.sides import Lineup


def play_fused(
    task: Task, team: Lineup, choices: Choices, scores: Scores, record: bool
) -> Trajectories:
    """Play an episode for each seed of `scores`, up to WORLDS, and add to it.

    -> the episodes if `record`, and otherwise none
    """
    spec, count = task.spec, scores.episodes
    assert spec.horizon is not None
    played = Trajectories.blank(spec, count if record else 0, spec.horizon)
    worlds, kernel = Worlds.blank(task, count), _kernel(Rules.of(task))
    senses = team.senses and (tuple(team.senses), team.senses.blank_features(count))
    kernel(*map(tuple, (team.heads, choices, worlds, played, Sums.of(scores))), senses)
    return played


@functools.cache
def _kernel(rules: Rules) -> Callable[..., None]:
    begin, advance, discount = beginning(rules), advancing(rules), rules.discount

    def episodes(
        team_fields: Fields,
        choice_fields: Fields,
        world_fields: Fields,
        played_fields: Fields,
        sum_fields: Fields,
        senses: tuple[Fields, Floats] | None,
    ) -> None:
        """Without `senses` and their features, no perception is compiled in."""
        team, choices = PackedTeam(*team_fields), Choices(*choice_fields)
        played, sums = Trajectories(*played_fields), Sums(*sum_fields)
        worlds, record = Worlds(*world_fields), len(played.acted) > 0
        for world in range(len(sums.seeds)):
            begin(world, worlds, played, sums, record)

        running, weight = len(sums.seeds), 1.0
        while running:
            seen = worlds.observations
            if senses is not None:
                sense_fields, seen = senses
                perceive(PackedSenses(*sense_fields), worlds.observations, worlds.alive, seen)
            decide(team, seen, worlds.masks, worlds.alive, choices)
            for world in range(len(sums.seeds)):
                if worlds.alive[world, 0]:
                    running -= advance(world, weight, worlds, choices, played, sums, record)
            weight *= discount

    return compiled(episodes, packing, tile, simd, Trajectories)
