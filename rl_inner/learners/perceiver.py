"""Trains a policy's perception, for any learner, by having it predict what moves earn.

A small network reads each mover's features and action. Its sum over the movers is fitted to the
team's rewards in that step and from there on. So the features come to hold whatever in an image or
in the past decides what a move is worth. The learner's own networks take them as observations.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.perception import CLIP, Perception
from maple_evo.archive.policy import dense_shapes
from maple_evo.archive.state import Stateful
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.episodes import Episodes
from maple_evo.rl_inner.data.replay import Floats
from maple_evo.rl_inner.data.steering import encoded
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay
from maple_evo.rl_inner.data.team_steps import NOBODY, TeamSteps
from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.perception import initial_weights, learned_features
from maple_evo.rl_inner.learners.stack import descend, initial
from maple_evo.rl_inner.peers import Peers
from maple_evo.rl_inner.tensors.torch_device import training_mode

HIDDEN = (64, 64)  # the predictor's layers
# The step size falls, so that the features settle under the networks that read them.
FIRST_LR, LEAST_LR, HALVING_LESSONS = 3e-3, 2e-4, 20
MAX_NORM = 1.0
RECALLED_MOVES, FEWEST_EPISODES = 512, 4  # in a batch with memory, which has whole episodes
SINGLE_MOVES, FEWEST_STEPS = 128, 16  # in one without
# A lesson learns from so many moves, and renews twice as many, unless they hold more values.
LESSON_MOVES, LESSON_VALUES = 16_384, 2_000_000
VALUES_AT_ONCE = 2**19  # of images, so that a convolution's output stays in the cache


class Perceiver(Stateful):
    saved = ("_replay", "network", "predictor", "_terms", "_is_inherited", "_lessons", "_renewed")

    def __init__(
        self, perception: Perception, spec: EnvSpec, role: int, moves: int, rewards: int,
        backend: Backend, peers: Peers, rng: np.random.Generator,
    ) -> None:  # fmt: skip
        """It keeps the latest `moves`, whose steps each have so many `rewards`."""
        self.perception, self._device = perception, backend.device
        self._replay = replay = TeamReplay(moves, spec, role, peers)
        self._agents, actions = len(replay.identities), spec.roles[role].actions.size
        inputs = perception.features + replay.identities.shape[1] + len(spec.objectives) + 1
        inputs += 0 if replay.has_choices else actions
        shapes = dense_shapes("v", (inputs, *HIDDEN, (1 + actions) * 2 * rewards))
        self.network = backend.stack(initial_weights(perception, rng))
        self.predictor = backend.stack(initial(shapes, 1, rng, math.sqrt(3), {"v": 0.1}))
        self.network.peers = self.predictor.peers = peers
        self._terms = replay.normaliser.terms()
        self._is_inherited = False  # and so must keep the terms that it came with
        self._lessons = self._renewed = 0
        self._lesson_moves = min(LESSON_MOVES, LESSON_VALUES // perception.observed)

    def weights(self) -> Floats:
        """As in a policy."""
        return np.concatenate([self.network.rows()[0], self._terms.ravel()])

    def take(self, weights: Floats) -> None:
        """The reverse of `weights`."""
        layers, terms = np.split(weights, [-self._terms.size])
        self.network.replace(0, layers)
        self._terms, self._is_inherited = terms.reshape(2, -1).copy(), True

    def add(self, steps: TeamSteps) -> None:
        """An image's channel has one mean and scale, so that a filter means the same anywhere."""
        self._replay.add(steps)
        if self._is_inherited:
            return
        self._terms = self._replay.normaliser.terms()
        for image in self.perception.images:
            places = image.places.reshape(-1, image.shape[2])
            self._terms[:, places] = self._replay.normaliser.pooled(places)[:, None]

    def features(self, observations: Floats, chains: Rows) -> Floats:
        """observations: [moves, observed] -> [moves, features]. See `learned_features`."""
        perception = self.perception
        found = np.zeros((len(observations), perception.features), np.float32)
        found[:, : perception.values] = observations[:, perception.value_places]
        with training_mode(), torch.no_grad():
            for moves in self._chunks(chains):
                inputs = self._inputs(observations[moves])
                learned = learned_features(perception, self.network.frozen, inputs, chains[moves])
                found[moves, perception.values :] = learned.cpu().numpy()
        return found

    def _chunks(self, chains: Rows) -> Sequence[Rows]:
        """Moves to run at once. Where there is a memory, no chain is parted."""
        if not len(chains):
            return []
        size = max(VALUES_AT_ONCE // self.perception.observed, 1)
        moves, cuts = chains.argsort(kind="stable"), np.arange(size, len(chains), size)
        if self.perception.memory:
            cuts = np.unique(chains[moves].searchsorted(chains[moves[cuts]]))
        return np.split(moves, cuts[cuts > 0])

    def _inputs(self, observations: Floats) -> Tensor:
        mean, scale = self._terms
        with np.errstate(over="ignore"):
            normalised = ((observations - mean) * scale).clip(-CLIP, CLIP)
        return self._tensor(normalised.take(self.perception.order, axis=1))

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array.astype(np.float32, copy=False)).to(self._device)

    def perceived(self, steps: TeamSteps) -> TeamSteps:
        """With features in place of the observations."""
        is_last = steps.rows_left == 0
        features = self._by_slot(steps.observations, steps.agents, is_last.cumsum() - is_last)
        return replace(steps, observations=features)

    def _by_slot(self, observations: Floats, agents: NDArray[np.integer], episodes: Rows) -> Floats:
        """[rows, slots, observed], [rows, slots] and [rows] -> [rows, slots, features]"""
        present = agents != NOBODY
        chains = episodes[:, None] * self._agents + agents
        found = np.zeros((*agents.shape, self.perception.features), np.float32)
        found[present] = self.features(observations[present], chains[present])
        return found

    def renew(self, replay: TeamReplay) -> None:
        """Work out again the features of some episodes, each in its turn.

        `replay` has been given every step that this has, `perceived`, and has the same room.
        """
        own, episodes = self._replay, Episodes(self._replay)
        held = len(episodes.starts)
        count = min(math.ceil(2 * self._lesson_moves / episodes.moves), held)
        chosen = (self._renewed + np.arange(count)) % held
        self._renewed = (self._renewed + count) % held
        rows, places = episodes.rows_of(chosen)
        features = self._by_slot(own.by_slot("observations", rows), own.agents(rows), places)
        replay.rows.columns["observations"][rows] = features.reshape(len(rows), -1)

    def learn(self, gamma: float, rng: np.random.Generator) -> None:
        """One lesson's updates. `gamma` discounts the rewards that follow a move."""
        if not len(self._replay):  # and then no replica has any steps
            return
        replay, episodes = self._replay, Episodes(self._replay)
        returns = np.empty(replay.rewards.shape)
        returns[episodes.order] = replay.returns(replay.rewards.astype(float), gamma)
        outcomes = np.hstack([replay.rewards, returns])
        mean, spread = replay.moments(outcomes)
        outcomes = (outcomes - mean) / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)
        if self.perception.memory:
            moves = replay.peers.mean(np.array([episodes.moves]))[0]
            count = max(round(RECALLED_MOVES / moves), FEWEST_EPISODES)
        else:
            moves, count = replay.slots, max(SINGLE_MOVES // replay.slots, FEWEST_STEPS)
        lr = max(FIRST_LR / (1 + self._lessons / HALVING_LESSONS), LEAST_LR)
        with training_mode():
            for _ in range(math.ceil(self._lesson_moves / (count * moves))):
                if self.perception.memory:
                    rows, places = episodes.rows_of(rng.choice(episodes.whole, count))
                else:
                    rows, places = rng.integers(len(replay), size=count), np.arange(count)
                errors = self._predicted(rows, places) - self._tensor(outcomes[rows])
                descend([self.network, self.predictor], errors.square().mean(), lr, MAX_NORM)
        self._lessons += 1

    def _predicted(self, rows: Rows, episodes: Rows) -> Tensor:
        """-> [rows, outcomes]. A prediction has a term for each of the action's outputs, so that
        what a choice is worth reaches the features from the first update on."""
        replay, perception, agents = self._replay, self.perception, self._replay.agents(rows)
        row, _ = at = np.nonzero(agents != NOBODY)
        inputs = self._inputs(replay.by_slot("observations", rows)[at])
        chains = episodes[row] * self._agents + agents[at]
        actions = replay.by_slot("actions", rows)[at]
        context: list[NDArray[np.floating]] = [
            replay.identities[agents[at]],
            encoded(replay.by_slot("preferences", rows)[at]),
            replay.progress(rows)[row, None],
            *([] if replay.has_choices else [actions]),
        ]
        given = [
            inputs[:, inputs.shape[1] - perception.values :],
            learned_features(perception, self.network.trained, inputs, chains),
            self._tensor(np.hstack(context)),
        ]
        terms = self.predictor.trained.mlp("v", torch.cat(given, dim=1)[None], RELU)[0]
        factors = self._tensor(np.hstack([np.ones((len(row), 1)), actions]))
        by_move = (terms.unflatten(1, (factors.shape[1], -1)) * factors[..., None]).sum(dim=1)
        by_slot = by_move.new_zeros(*agents.shape, by_move.shape[1])
        by_slot[tuple(torch.from_numpy(index).to(self._device) for index in at)] = by_move
        return by_slot.sum(dim=1) / math.sqrt(replay.slots)
