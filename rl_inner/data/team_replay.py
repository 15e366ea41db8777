"""A replay of a role's steps, which keeps each episode's rows in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.perception import Perception
from maple_evo.archive.state import Stateful
from maple_evo.envs.compiler import compiled
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.normaliser import normaliser_for
from maple_evo.rl_inner.data.replay import Floats, Replay
from maple_evo.rl_inner.data.steering import identities
from maple_evo.rl_inner.data.team_steps import NOBODY, TeamSteps, slots
from maple_evo.rl_inner.peers import ALONE, Peers

Rows = NDArray[np.int64]


class Movers(NamedTuple):
    """Each is [rows, slots, ...]."""

    observations: Floats  # normalised
    identities: Floats
    present: NDArray[np.bool_]  # somebody moves in this slot


class TeamReplay(Stateful):
    saved = ("rows", "normaliser", "longest")

    def __init__(
        self, moves: int, spec: EnvSpec, role: int, peers: Peers = ALONE,
        perception: Perception | None = None,
    ) -> None:  # fmt: skip
        """It has room for so many single agents' `moves`, and holds one replica's episodes.

        With a `perception`, its observations are the features.
        """
        self.peers = peers
        self.slots, self.discount = slots(spec, role), spec.discount
        self.has_choices = bool(spec.roles[role].groups)
        self.is_intricate = spec.is_intricate
        self.rows = Replay(max(moves // self.slots, 1))
        self.normaliser = normaliser_for(spec.roles[role], perception)
        self.identities = identities(spec.seat_roles.count(role))
        self.longest = 1  # episode so far, in steps

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, steps: TeamSteps) -> None:
        self.normaliser.add(steps.observations[steps.agents != NOBODY], self.peers)
        longest = self.peers.gathered(int(steps.time.max(initial=0)) + 1)
        self.longest = max(self.longest, *longest)
        if count := len(steps.time):
            self.rows.add({name: column.reshape(count, -1) for name, column in vars(steps).items()})

    @property
    def rewards(self) -> Floats:
        return self.rows.filled("rewards")

    @property
    def time(self) -> NDArray[np.int64]:
        return self.rows.filled("time")[:, 0].astype(np.int64)

    @property
    def rows_left(self) -> Rows:
        """In each one's episode."""
        return self.rows.filled("rows_left")[:, 0].astype(np.int64)

    @property
    def is_last(self) -> NDArray[np.bool_]:
        return self.rows_left == 0

    @property
    def terminated(self) -> NDArray[np.bool_]:
        return self.rows.filled("terminated")[:, 0] > 0

    def after(self, rows: Rows) -> Rows:
        """The next row of each one's episode. A last row is followed by itself."""
        is_last = self.rows.columns["rows_left"][rows, 0] == 0
        return np.where(is_last, rows, (rows + 1) % len(self))

    def by_slot(self, name: str, rows: Rows) -> Floats:
        """A column of TeamSteps. -> [rows, slots, width]"""
        column = self.rows.columns[name]
        shape = (len(rows), self.slots, column.shape[1] // self.slots)
        return column.take(rows, axis=0).reshape(shape)

    def agents(self, rows: Rows) -> Rows:
        """[rows, slots]: each mover's number within the role, or NOBODY"""
        return self.by_slot("agents", rows)[..., 0].astype(np.int64)

    def progress(self, rows: Rows) -> NDArray[np.float64]:
        """The time, as an input of about unit variance."""
        return 3 * (self.rows.columns["time"][rows, 0].astype(float) / self.longest - 0.5)

    def moments(self, values: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        """-> each column's mean and spread over all replicas, whose networks need the same units"""
        sums = np.array([np.einsum("ij->j", values), np.einsum("ij,ij->j", values, values)])
        mean, square = self.peers.mean(sums / len(values))
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def returns(self, rewards: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
        """The discounted sum from each row to its episode's end, the oldest row first."""
        order, time = self.rows.oldest_first(), self.time
        waited = time[self.after(order)] - time[order]
        returns = rewards[order]
        _add_what_follows(returns, np.where(self.is_last[order], 0, gamma**waited))
        return returns

    def movers(self, rows: Rows) -> Movers:
        agents = self.agents(rows)
        observations = self.normaliser.current().tamed(self.by_slot("observations", rows))
        return Movers(observations, self.identities.take(agents, axis=0), agents != NOBODY)


@compiled
def _add_what_follows(rewards: NDArray[np.float64], discounts: NDArray[np.float64]) -> None:
    for row in range(len(rewards) - 2, -1, -1):
        for objective in range(rewards.shape[1]):
            rewards[row, objective] += discounts[row] * rewards[row + 1, objective]
