"""The policies in every seat of every tile, as one stack of networks."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member
from maple_evo.rl_inner.arrays import beside, counting
from maple_evo.rl_inner.tensors.actors import Forward
from maple_evo.rl_inner.tensors.networks import Networks


class Population:
    """Those of one architecture. It has a network for each place, which is a tile's seat, and
    the outputs count only in the places that its members fill."""

    def __init__(self, architecture: Architecture, places: int, device: torch.device) -> None:
        self.architecture, self._forward = architecture, Forward(architecture)
        weights = torch.zeros(places, architecture.size, device=device)
        self._networks = Networks(weights, architecture.parts)
        self._identities = torch.zeros(places, architecture.embedding, device=device)
        self._preferences = torch.zeros(places, architecture.objectives, device=device)
        self._is_filled = torch.zeros(places, dtype=torch.bool, device=device)

    def seat(
        self, members: Sequence[Member], by_place: Tensor, policies: Mapping[str, Policy]
    ) -> None:
        """`by_place` has indices of `members`. Each policy's weights cross to the device once."""
        architecture, weights = self.architecture, self._networks.flat
        named = dict.fromkeys(member.policy for member in members)
        ours = [name for name in named if policies[name].architecture == architecture]
        rows = {name: row for row, name in enumerate(ours)}
        facts = np.zeros((len(members), 3), np.int64)
        preferences = np.zeros((len(members), architecture.objectives), np.float32)
        for index, member in enumerate(members):
            if member.policy in rows:
                facts[index] = True, rows[member.policy], member.agent
                preferences[index] = member.preference[: architecture.objectives]

        is_filled, policy_rows, agents = beside(weights, facts)[by_place].T
        distinct = beside(weights, [policies[name].weights for name in ours])
        torch.index_select(distinct, 0, policy_rows, out=weights)
        self._is_filled.copy_(is_filled)
        self._preferences.copy_(beside(weights, preferences)[by_place])
        if architecture.embedding:
            every_place = counting(weights, len(weights))
            self._identities.copy_(self._networks["embedding"][every_place, agents])

    def seen(self, observations: Tensor) -> Tensor:
        """[tiles, worlds, seats, observation_width] -> [places, worlds, 1, the networks' inputs]"""
        tiles, worlds, seats, _ = observations.shape
        width = self.architecture.sizes[0]
        mean, scale = self._networks["normaliser"].view(tiles, seats, 2, width).split(1, dim=2)
        seen = observations.new_empty(tiles, seats, worlds, width + self.architecture.embedding)
        torch.mul(observations.transpose(1, 2)[..., :width] - mean, scale, out=seen[..., :width])
        if self.architecture.embedding:
            seen[..., width:] = self._identities.view(tiles, seats, 1, -1)
        return seen.flatten(0, 1)[:, :, None]

    def alphas(self, seen: Tensor) -> Tensor:
        """The planners'. -> [places, worlds, objectives]"""
        if not self.architecture.planner_layers:
            return seen.new_ones(*seen.shape[:2], self.architecture.objectives)
        team_preference = self._preferences[:, None].expand(-1, seen.shape[1], -1)
        return self._forward.concentrations(self._networks, seen, team_preference)[:, :, 0]

    def outputs(self, seen: Tensor, planned: Tensor) -> Tensor:
        """planned: [tiles, worlds, seats, objectives] -> [places, worlds, actions]"""
        if self.architecture.planner:
            preferences = planned.transpose(1, 2).flatten(0, 1)
        else:
            preferences = self._preferences[:, None].expand(-1, seen.shape[1], -1)
        logits = self._forward.logits(self._networks, seen, preferences[:, :, None])[:, :, 0]
        return logits if self.architecture.discrete else logits.tanh_()

    def write(self, values: Tensor, target: Tensor) -> None:
        """Into its own places of a `target` [tiles, seats, worlds, width]."""
        part = target.flatten(0, 1)[..., : values.shape[2]]
        torch.where(self._is_filled[:, None, None], values, part, out=part)
