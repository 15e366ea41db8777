"""Worlds of one shape on a GPU. Their memory never moves, so that a step can be one graph."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Scores, Team
from maple_evo.envs.native import Task
from maple_evo.rl_inner.arrays import beside, on_host
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.rollouts.episode import Fields, Rules, Sums, Worlds
from maple_evo.rl_inner.rollouts.forward import Choices, Exploration
from maple_evo.rl_inner.rollouts.gpu.kernel import Kernel
from maple_evo.rl_inner.rollouts.gpu.population import Population
from maple_evo.rl_inner.rollouts.gpu.threads import Outputs, threads
from maple_evo.rl_inner.rollouts.packing import Integers, planning_of
from maple_evo.rl_inner.rollouts.sides import BY_WORLD
from maple_evo.rl_inner.tensors.graphs import Graphs, Metrics, Tensors

STEPS_UNSEEN = 64  # after so many, the host looks whether any episode is still going


class Shape(NamedTuple):
    tiles: int
    rows: int  # the worlds of a tile
    architectures: frozenset[Architecture]
    record: bool


class Cast(NamedTuple):
    """Who plays on a stage."""

    teams: Sequence[Team]
    explorations: Sequence[Exploration]  # one for each team
    team_of: Integers  # [tiles]
    seeds: Integers  # [tiles, rows], or NO_EPISODE


class Stage:
    def __init__(self, task: Task, shape: Shape, device: torch.device) -> None:
        self._task, self._shape, self._graphs = task, shape, Graphs(device)
        self._count = count = shape.tiles * shape.rows
        spec, anywhere = task.spec, torch.empty(0, device=device)
        seats, objectives = len(spec.seats), len(spec.objectives)

        def each(count: int, columns: Iterable[Any]) -> list[Any]:
            """So many copies of each column's one row."""
            rows = [beside(anywhere, column[0]) for column in columns]
            return [row.new_empty(count, *row.shape).copy_(row) for row in rows]

        one_seed = np.zeros(1, np.int64)
        choices = Choices.blank(spec, one_seed, Exploration())
        exploration = [column[None] for column in (choices.noise, choices.sample, choices.hold)]
        self._choices = Choices._make(
            [
                *each(count, (getattr(choices, name) for name in BY_WORLD)),
                *each(shape.tiles, exploration),
                beside(anywhere, choices.groups),
            ]
        )
        worlds = Worlds.blank(task, 1)
        self._worlds = Worlds._make(each(count, worlds._replace(guide=worlds.guide[None])))
        self._blank_state = beside(anywhere, worlds.states)
        self.sums = Sums._make(each(count, Sums.of(Scores.blank(one_seed, seats, objectives))))
        blank = Trajectories.blank(spec, 1, spec.horizon or 0)
        self.played = Trajectories._make(each(count if shape.record else 1, blank))
        by_place = (shape.tiles, seats, shape.rows)
        self._outputs = Outputs._make(
            [
                anywhere.new_ones(*by_place, objectives),
                anywhere.new_zeros(*by_place, spec.action_width),
                anywhere.new_zeros(by_place[:2], dtype=torch.int64),
                beside(anywhere, [spec.role_of(seat).actions.size for seat in range(seats)]),
                beside(anywhere, [shape.record]),
            ]
        )
        self.tensors: Fields = self._outputs, self._worlds, self._choices, self.played, self.sums
        self._populations = [
            Population(architecture, shape.tiles * seats, device)
            for architecture in shape.architectures
        ]
        self._start, self._plan, self._step = _kernels(Rules.of(task), device)

    @torch.no_grad()
    def play(self, cast: Cast, policies: Mapping[str, Policy]) -> None:
        """Fills `sums`, and `played` if it records."""
        self._seat(cast, policies)
        self._graphs.run(self._begin, {}, "begin")
        for time in range(self._task.spec.horizon or 0):
            if time and time % STEPS_UNSEEN == 0 and not on_host(self._worlds.alive.any()):
                break
            self._graphs.run(self._advance, {}, "advance")

    def _seat(self, cast: Cast, policies: Mapping[str, Policy]) -> None:
        def fill(target: Any, values: Any) -> None:
            target.copy_(beside(target, values))

        spec, numbers = self._task.spec, dict[Member, int]()
        lineups = [[numbers.setdefault(m, len(numbers)) for m in t.members] for t in cast.teams]
        by_tile = np.array(lineups)[cast.team_of]
        by_place = beside(self._blank_state, by_tile.ravel())
        for population in self._populations:
            population.seat(list(numbers), by_place, policies)
        planning = [planning_of(policies[member.policy].architecture) for member in numbers]
        fill(self._outputs.planning, np.array(planning)[by_tile])
        fill(self.sums.seeds, cast.seeds.ravel())

        seats = (len(cast.teams), len(spec.seats))
        noise = np.empty((*seats, spec.action_width), np.float32)
        sample, hold = np.empty(seats, np.bool_), np.empty(seats, np.float32)
        for team, how in enumerate(cast.explorations):
            noise[team], sample[team], hold[team] = how.noise, how.sample, how.hold
        fill(self._choices.noise, noise[cast.team_of])
        fill(self._choices.sample, sample[cast.team_of])
        fill(self._choices.hold, hold[cast.team_of])

    def _begin(self, _: Tensors) -> Metrics:
        _, worlds, choices, played, (_seeds, *totals) = self.tensors
        worlds.states.copy_(self._blank_state)
        chosen = choices.actions, choices.drawn, choices.preferences, choices.proposed
        for tensor in (worlds.observations, worlds.alive, *chosen, *totals, *played):
            tensor.zero_()
        worlds.masks.fill_(True)
        played.masks.fill_(True)
        self._start(self._count, self.tensors)
        return {}

    def _advance(self, _: Tensors) -> Metrics:
        outputs: Any = self._outputs
        observations = self._by_tile(self._worlds.observations)
        seen = {population: population.seen(observations) for population in self._populations}
        if planning := [each for each in self._populations if each.architecture.planner]:
            for population in planning:
                population.write(population.alphas(seen[population]), outputs.alphas)
            self._plan(self._count, self.tensors)
        planned = self._by_tile(self._choices.preferences)
        for population in self._populations:
            population.write(population.outputs(seen[population], planned), outputs.actors)
        self._step(self._count, self.tensors)
        return {}

    def _by_tile(self, column: Any) -> Tensor:
        return column.unflatten(0, (self._shape.tiles, self._shape.rows))


@functools.cache
def _kernels(rules: Rules, device: torch.device) -> list[Kernel]:
    return [Kernel(thread, device) for thread in threads(rules)]
