"""A replay of a role's steps, which keeps each episode's rows in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.perception import Perception
from maple_evo.archive.state import Stateful
from maple_evo.envs.compiler import compiled
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import (
    HOST,
    Array,
    beside,
    doubles,
    integers,
    is_on_host,
    namespace,
    on_host,
    places,
    rows_of,
)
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
        perception: Perception | None = None, home: Array = HOST,
    ) -> None:  # fmt: skip
        """It has room for so many single agents' `moves`, and holds one replica's episodes.

        With a `perception`, its observations are the features. Its rows, and the indices that
        select them, are where `home` is.
        """
        self.peers, self.home = peers, home
        self.slots, self.discount = slots(spec, role), spec.discount
        self.has_choices = bool(spec.roles[role].groups)
        self.is_intricate = spec.is_intricate
        self.rows = Replay(max(moves // self.slots, 1), home)
        self.normaliser = normaliser_for(spec.roles[role], perception)
        self.identities = identities(spec.seat_roles.count(role))
        self.longest = 1  # episode so far, in steps

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, steps: TeamSteps) -> None:
        moves = steps.observations.reshape(-1, steps.observations.shape[2])
        self.normaliser.add(rows_of(moves, places(steps.agents.ravel() != NOBODY)), self.peers)
        count = len(steps.time)
        longest = int(on_host(steps.time.max())) + 1 if count else 1
        self.longest = max(self.longest, *self.peers.gathered(longest))
        if count:
            self.rows.add({name: column.reshape(count, -1) for name, column in vars(steps).items()})

    @property
    def rewards(self) -> Floats:
        return self.rows.filled("rewards")

    @property
    def time(self) -> NDArray[np.int64]:
        return integers(self.rows.filled("time")[:, 0])

    @property
    def rows_left(self) -> Rows:
        """In each one's episode."""
        return integers(self.rows.filled("rows_left")[:, 0])

    @property
    def is_last(self) -> NDArray[np.bool_]:
        return self.rows.filled("rows_left")[:, 0] == 0

    @property
    def terminated(self) -> NDArray[np.bool_]:
        return self.rows.filled("terminated")[:, 0] > 0

    def after(self, rows: Rows) -> Rows:
        """The next row of each one's episode. A last row is followed by itself."""
        is_last = self.rows.columns["rows_left"][rows, 0] == 0
        return namespace(rows).where(is_last, rows, (rows + 1) % len(self))

    def by_slot(self, name: str, rows: Rows) -> Floats:
        """A column of TeamSteps. -> [rows, slots, width]"""
        column = self.rows.columns[name]
        shape = (len(rows), self.slots, column.shape[1] // self.slots)
        return rows_of(column, rows).reshape(shape)

    def agents(self, rows: Rows) -> Rows:
        """[rows, slots]: each mover's number within the role, or NOBODY"""
        return integers(self.by_slot("agents", rows)[..., 0])

    def progress(self, rows: Rows) -> NDArray[np.float64]:
        """The time, as an input of about unit variance."""
        return 3 * (doubles(self.rows.columns["time"][rows, 0]) / self.longest - 0.5)

    def moments(self, values: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        """-> each column's mean and spread over all replicas, whose networks need the same units"""
        xp = namespace(values)
        sums = on_host(xp.stack([xp.einsum("ij->j", terms) for terms in (values, values * values)]))
        mean, square = self.peers.mean(sums / len(values))
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def returns(self, rewards: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
        """The discounted sum from each row to its episode's end, the oldest row first."""
        order, time = self.rows.oldest_first(), self.time
        waited = time[self.after(order)] - time[order]
        returns = rows_of(rewards, order)
        discounts = namespace(order).where(self.is_last[order], 0, gamma**waited)
        if is_on_host(returns):
            _add_what_follows(returns, discounts)
        else:
            _add_by_doubling(returns, discounts, self.longest)
        return returns

    def movers(self, rows: Rows) -> Movers:
        agents = self.agents(rows)
        observations = self.normaliser.current().tamed(self.by_slot("observations", rows))
        return Movers(
            observations, rows_of(beside(rows, self.identities), agents), agents != NOBODY
        )


@compiled
def _add_what_follows(rewards: NDArray[np.float64], discounts: NDArray[np.float64]) -> None:
    for row in range(len(rewards) - 2, -1, -1):
        for objective in range(rewards.shape[1]):
            rewards[row, objective] += discounts[row] * rewards[row + 1, objective]


def _add_by_doubling(rewards: Array, discounts: Array, longest: int) -> None:
    """The same in a few passes over all rows, each of which doubles how far every sum reaches."""
    for power in range(min(longest - 1, len(rewards) - 1).bit_length()):
        reach = 2**power
        rewards[:-reach] += discounts[:-reach, None] * rewards[reach:]
        discounts[:-reach] = discounts[:-reach] * discounts[reach:]
