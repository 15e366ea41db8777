"""Lays matches out on a GPU's stages, and collects what was played there."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores, Team
from maple_evo.envs.native import Task
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import beside, on_host
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.rollouts.episode import Sums
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.rollouts.gpu.kernel import THREADS
from maple_evo.rl_inner.rollouts.gpu.stage import Cast, Shape, Stage
from maple_evo.rl_inner.rollouts.gpu.threads import NO_EPISODE
from maple_evo.rl_inner.rollouts.packing import Integers
from maple_evo.rl_inner.tensors.graphs import rounded_up
from maple_evo.rl_inner.tensors.torch_device import choose_device

MOST_ROWS = 512  # worlds of a tile
FEWEST_MOVERS = 4096  # seats of all worlds; a step of fewer takes no less time
MOST_VALUES = 2**25  # of a step's observations, or of a layer's outputs
STAGES = 16  # that are kept


class PlainMatch(Protocol):
    """What is used here of a `rollout.Match`."""

    @property
    def team(self) -> Team: ...
    @property
    def seeds(self) -> Integers: ...
    @property
    def exploration(self) -> Exploration: ...


def play_on_gpu(
    task: Task, matches: Sequence[PlainMatch], policies: Mapping[str, Policy], record: bool
) -> tuple[Scores, list[Trajectories]]:
    """-> all episodes' scores, on the host, and if `record` their steps, on the GPU

    The products' rounding follows their shapes, and so depends on the whole call.
    """
    spec, device = task.spec, choose_device("cuda")
    teams, explorations = [m.team for m in matches], [m.exploration for m in matches]
    sums: list[list[Any]] = []
    recorded = []
    for team_of, seeds in _tiled(spec, matches, record):
        first, stop = team_of[0], team_of[-1] + 1
        named = {member.policy for team in teams[first:stop] for member in team.members}
        architectures = frozenset(policies[name].architecture for name in named)
        stage = _stage(task, Shape(len(seeds), seeds.shape[1], architectures, record), device)
        cast = Cast(teams[first:stop], explorations[first:stop], team_of - first, seeds)
        stage.play(cast, policies)
        episodes = beside(stage.sums.seeds, np.flatnonzero(seeds != NO_EPISODE))
        if record:
            recorded.append(Trajectories._make(column[episodes] for column in stage.played))
        sums.append([on_host(column[episodes]) for column in stage.sums])
    summed = Sums._make(np.concatenate(columns) for columns in zip(*sums, strict=True))
    blank = Scores.blank(summed.seeds, len(spec.seats), len(spec.objectives))
    return Scores(**blank.columns() | summed._asdict()), recorded


def _tiled(
    spec: EnvSpec, matches: Sequence[PlainMatch], record: bool
) -> Iterator[tuple[Integers, Integers]]:
    """-> for each turn on a stage, its tiles' matches [tiles] and seeds [tiles, rows]"""
    counts = np.array([len(match.seeds) for match in matches])
    most_worlds = MOST_VALUES // (len(spec.seats) * max(spec.observation_width, 64))
    usual = min(math.ceil(counts.mean()), MOST_ROWS, most_worlds)
    rows = max(1 << (usual - 1).bit_length(), THREADS)
    tiles = -(-counts // rows)
    match_of = np.repeat(np.arange(len(matches)), tiles)
    seeds = np.full((tiles.sum(), rows), NO_EPISODE)
    for match, first in zip(matches, rows * (tiles.cumsum() - tiles), strict=True):
        seeds.ravel()[first : first + len(match.seeds)] = match.seeds

    at_once = max(most_worlds // rows, 1)
    fewest = min(math.ceil(FEWEST_MOVERS / len(spec.seats) / rows), at_once)
    if record:  # spare worlds would hold whole episodes too
        fewest = 1
    for first in range(0, len(seeds), at_once):
        own = slice(first, first + at_once)
        spare = rounded_up(max(len(seeds[own]), fewest), steps=2) - len(seeds[own])
        yield (
            np.pad(match_of[own], (0, spare), mode="edge"),
            np.pad(seeds[own], ((0, spare), (0, 0)), constant_values=NO_EPISODE),
        )


@functools.lru_cache(maxsize=STAGES)
def _stage(task: Task, shape: Shape, device: torch.device) -> Stage:
    return Stage(task, shape, device)
