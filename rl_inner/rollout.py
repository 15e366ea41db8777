"""The rollout that serves training, evaluation and `compose`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Scores, Team
from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.envs.native import NativeEnv
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Choices, Exploration, decide_now
from maple_evo.rl_inner.fused import play_fused
from maple_evo.rl_inner.packing import WORLDS, pack
from maple_evo.rl_inner.stepped import play_stepped


@dataclass(frozen=True)
class Match:
    """A team, and the episodes that it is to play."""

    team: Team
    seeds: NDArray[np.int64]  # [episodes], each below 2**32
    exploration: Exploration = field(default_factory=Exploration)


@dataclass(frozen=True)
class Played:
    scores: list[Scores]  # one per match
    tapes: list[Tape]  # all episodes in order, if recorded


def play(
    env: BatchedEnv, matches: Sequence[Match], policies: Mapping[str, Policy], record: bool = False
) -> Played:
    """An episode depends on its team, seed and exploration, and on nothing else in the call."""
    if isinstance(env, NativeEnv):
        play_batch = functools.partial(play_fused, env.task)
    else:
        play_batch = functools.partial(play_stepped, env)
    spec, size = env.spec, min(WORLDS, env.capacity)
    scores, tapes = [], []
    for match in matches:
        bank, parts = pack(match.team.members, policies), []
        for first in range(0, len(match.seeds), size):
            seeds = np.array(match.seeds[first : first + size], np.int64)
            parts.append(Scores.blank(seeds, len(spec.seats), len(spec.objectives)))
            tape = play_batch(
                bank, Choices.blank(spec, seeds, match.exploration), parts[-1], record
            )
            tapes += [tape] if record else []
        scores.append(Scores.pooled(parts))
    return Played(scores, tapes)


def compile_for(env: BatchedEnv) -> None:
    """Fill the disk cache with every kernel that `play` needs, so that other ranks only load."""
    spec, seeds = env.spec, np.zeros(1, np.int64)
    shapes = [Architecture(sizes=(r.observation_size, r.actions.size)) for r in spec.roles]
    blank = {str(n): Policy(own, np.zeros(own.size, np.float32)) for n, own in enumerate(shapes)}
    team = Team(tuple(Member(str(role)) for role in spec.seat_roles))
    if isinstance(env, NativeEnv):
        play(env, [Match(team, seeds)], blank)
    else:
        step, choices = Step.blank(spec, 1), Choices.blank(spec, seeds, Exploration())
        decide_now(pack(team.members, blank), step.observations, step.masks, step.alive, choices)
