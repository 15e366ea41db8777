"""Moves pay that comes long after it was earned back to the steps that earned it.

A critic can carry late pay back only if the observations show what is owed. So a network learns a
share for each move, such that an episode's shares add up to its pay (as in RUDDER, Arjona-Medina
et al. 2019). The shares are paid at once, and the rest at the end, so every return is unchanged.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.policy import dense_shapes
from maple_evo.archive.state import Stateful
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import Array, beside, counting, floats, on_host
from maple_evo.rl_inner.data.causes import described_moves
from maple_evo.rl_inner.data.episodes import Episodes
from maple_evo.rl_inner.data.lateness import late_objectives
from maple_evo.rl_inner.data.replay import Floats
from maple_evo.rl_inner.data.steering import identities
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay
from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.stack import average, descend, initial
from maple_evo.rl_inner.tensors.networks import Networks

# A batch of a few episodes is noisy, so the step size falls: by half after so many lessons.
FIRST_LR, LEAST_LR, HALVING_LESSONS = 2e-3, 2.5e-4, 6
MOVES, FEWEST_EPISODES = 2048, 4  # in a batch
MOVED = 64_000  # the moves that get their shares in one lesson, in whole episodes
RIDGE = 0.05  # on early shares, so that pay stays where it is if the last move explains it


class LatePay(Stateful):
    saved = ("network", "_is_late")

    def __init__(
        self,
        spec: EnvSpec,
        role: int,
        seen: int,
        hidden: tuple[int, ...],
        backend: Backend,
        rng: np.random.Generator,
    ) -> None:
        """`seen` is the width of a move's observation, or of its features, in the replay."""
        described, identity = spec.roles[role], identities(spec.seat_roles.count(role)).shape[1]
        inputs = 2 * seen + described.actions.size + identity + 1
        shapes = dense_shapes("v", (inputs, *hidden, len(spec.objectives)))
        self.network = backend.stack(initial(shapes, 1, rng, 1, {"v": 0.1}))
        self._home = backend.home
        self._is_late = np.zeros(len(spec.objectives), np.bool_)

    def review(self, replay: TeamReplay, rng: np.random.Generator) -> None:
        """Judge again which objectives are late."""
        self._is_late = replay.peers.mean(late_objectives(replay, rng).astype(float)) >= 0.5

    def rewards(
        self, replay: TeamReplay, updates: int, lessons: int, rng: np.random.Generator
    ) -> tuple[Floats, Rows]:
        """-> the replay's rewards, and the rows to learn from, in which late pay has been moved

        So many `lessons` came before this one.
        """
        is_late = self._is_late
        if not is_late.any():
            return replay.rewards, counting(replay.home, len(replay))
        episodes, rewards = _Episodes(replay, self._home), on_host(replay.rewards)
        paid = episodes.totals(rewards)
        spread = paid[episodes.whole].std(axis=0)
        surprise = (paid - paid[episodes.whole].mean(axis=0)) / np.where(spread > 0, spread, 1)
        lr = max(FIRST_LR / (1 + lessons / HALVING_LESSONS), LEAST_LR)
        for _ in range(updates):
            self._update(episodes, surprise, is_late, lr, rng)
        average([self.network.weights], replay.peers)

        moved = MOVED / math.sqrt(replay.peers.count)
        chosen = rng.permutation(episodes.whole)[: math.ceil(moved / episodes.moves)]
        rows, _ = episodes.rows_of(chosen)
        rewards = np.where(is_late, 0, rewards)
        if len(early := rows[~episodes.is_last[rows]]):
            chunks = np.array_split(early, math.ceil(len(early) * replay.slots / MOVES))
            shares = torch.cat([episodes.shares(self.network.frozen, chunk) for chunk in chunks])
            rewards[early] += on_host(shares - shares.mean(dim=0)) * spread * is_late
        # Where the discount has left almost nothing, it is not fully undone.
        last = episodes.last_rows
        rest = (paid - episodes.totals(rewards)) / episodes.worth[last].clip(min=0.02)
        rewards[last] += rest * is_late
        return beside(replay.home, rewards), beside(replay.home, rows)

    def _update(
        self, episodes: "_Episodes", surprise: Floats, is_late: NDArray[np.bool_], lr: float,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        chosen = rng.choice(episodes.whole, max(round(MOVES / episodes.moves), FEWEST_EPISODES))
        rows, places = episodes.rows_of(chosen)
        shares = episodes.shares(self.network.trained, rows)
        membership = (places == np.arange(len(chosen))[:, None]) * episodes.worth[rows].T
        totals = episodes.tensor(membership) @ shares
        errors = (totals - episodes.tensor(surprise[chosen])).square().sum(dim=0)
        ridge = episodes.tensor(~episodes.is_last[rows]) @ shares.square()
        loss = ((errors + RIDGE * ridge) * episodes.tensor(is_late)).sum() / len(chosen)
        descend([self.network], loss, lr)


class _Episodes(Episodes):
    def __init__(self, replay: TeamReplay, home: Array) -> None:
        """The network's inputs go where `home` is."""
        super().__init__(replay)
        self._replay, self._home = replay, home
        self.worth = (replay.discount ** on_host(replay.time))[:, None].astype(np.float32)
        # With these factors, the outputs that explain an episode's pay are of order 1.
        self._factors = np.where(self.is_last, 0.3 / replay.slots, self.moves**-0.75)[:, None]

    def totals(self, rewards: Floats) -> Floats:
        """[rows, objectives] -> [episodes, objectives], discounted as the objectives are"""
        return np.add.reduceat((rewards * self.worth)[self.order], self.starts)

    def shares(self, network: Networks, rows: Rows) -> Tensor:
        """-> [rows, objectives], summed over the movers"""
        moves, present = described_moves(self._replay, beside(self._replay.home, rows))
        outputs = network.mlp("v", self.tensor(moves)[None], RELU)[0]
        factors = self.tensor(present) * self.tensor(self._factors[rows])
        return (outputs * factors[..., None]).sum(dim=1)

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(beside(self._home, floats(array)))
