"""The rollout that serves training, evaluation and `compose`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Architecture, Policy, Scores, Team
from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.envs.native import NativeEnv
from maple_evo.rl_inner.experience import Experience
from maple_evo.rl_inner.forward import WORLDS, Actor, pack
from maple_evo.rl_inner.fused import play_fused
from maple_evo.rl_inner.stepped import play_stepped


@dataclass(frozen=True)
class Match:
    """A team, and the episodes that it is to play."""

    team: Team
    seeds: NDArray[np.int64]  # [episodes], each below 2**32


@dataclass(frozen=True)
class Played:
    scores: list[Scores]  # one per match
    experience: list[Experience]  # one per role, if recorded


def play(
    env: BatchedEnv,
    matches: Sequence[Match],
    policies: Mapping[str, Policy],
    noise: float = 0.0,
    record: bool = False,
) -> Played:
    """An episode depends on its team, its seed and the noise, and on nothing else in the call."""
    if isinstance(env, NativeEnv):
        play_batch = functools.partial(play_fused, env.task)
    else:
        play_batch = functools.partial(play_stepped, env)

    size = min(WORLDS, env.capacity)
    scores, tapes = [], []
    for match in matches:
        index: dict[str, int] = {}
        lineup = np.array([index.setdefault(m.policy, len(index)) for m in match.team.members])
        bank = pack([policies[policy] for policy in index])
        parts = []
        for first in range(0, len(match.seeds), size):
            seeds = np.array(match.seeds[first : first + size], np.int64)
            returns, steps, tape = play_batch(bank, lineup, seeds, float(noise), record)
            parts.append(Scores(seeds, returns, steps))
            tapes += tape
        scores.append(Scores.pooled(parts))
    roles = range(len(env.spec.roles) if record else 0)
    experience = [
        Experience.joined([t.experience(env.spec, role) for t in tapes]) for role in roles
    ]
    return Played(scores, experience)


def compile_for(env: BatchedEnv) -> None:
    """Fill the disk cache with every kernel that `play` needs, so that other ranks only load."""
    spec = env.spec
    shapes = [Architecture(sizes=(r.observation_size, r.actions.size)) for r in spec.roles]
    bank = pack([Policy(shape, np.zeros(shape.size, np.float32)) for shape in shapes])
    lineup, seeds = np.array(spec.seat_roles), np.zeros(1, np.int64)
    if isinstance(env, NativeEnv):
        play_fused(env.task, bank, lineup, seeds, 0.0, False)
    else:
        Actor(bank, lineup, seeds)(Step.blank(spec, 1).observations)
