"""TD3 on the team's return.

Each agent's critic sees that agent alone, and gives one value for each objective. Only the sum over
the agents is trained, on the team's rewards, as in VDN (Sunehag et al. 2018). An agent's term then
holds what its own move adds, whoever was paid for it, without the noise of the others' moves.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import dense_shapes
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.kernels.fused_team_td3 import (
    ILLEGAL,
    LOWER_SHARE,
    TEMPERATURE,
    TINY,
    TeamBatch,
)
from maple_evo.rl_inner.kernels.simd import RELU, TANH
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.stack import initial
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings
from maple_evo.rl_inner.tensors.graphs import side_by_side
from maple_evo.rl_inner.tensors.networks import Networks


class TeamTd3:
    def __init__(
        self, settings: TeamTd3Settings, spec: EnvSpec, role: int, backend: Backend,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        self._settings, self._groups = settings, list(spec.roles[role].groups)
        self._objectives = len(spec.objectives)
        actor, critic = settings.network_sizes(spec, role)
        first_actor = initial(dense_shapes("actor", actor), 1, rng, 1, {"actor": 0.1})
        self.actor = backend.stack(first_actor, targets=True)
        first_critics = initial(dense_shapes("v", critic), 2, rng, 1, {})
        self.critics = backend.stack(first_critics, targets=True)
        self._q1 = Networks(self.critics.weights[:1], self.critics.frozen.shapes)

    def updates(
        self, batch: TeamBatch[Tensor], since_actor: int, actor_lr: float
    ) -> Tensor | float:
        """`FusedTeamTd3` does these in one compiled loop. -> the critics' last loss"""
        for number, columns in enumerate(zip(*batch, strict=True), start=since_actor + 1):
            loss = self._update(TeamBatch(*columns), number, actor_lr)
        return loss

    def _update(self, batch: TeamBatch[Tensor], number: int, actor_lr: float) -> Tensor:
        """Both gradients are of the same weights, so neither waits for the other."""
        settings = self._settings
        if number % settings.policy_delay:
            loss, gradient = self._critics_gradient(batch)
            self.critics.step(gradient, settings.lr, None)
            return loss
        actor_gradient, (loss, gradient) = side_by_side(
            batch.inputs.device,
            partial(self._actor_gradient, batch),
            partial(self._critics_gradient, batch),
        )
        self.actor.step(actor_gradient, actor_lr, None)
        self.critics.step(gradient, settings.lr, None)
        self.actor.follow(settings.tau)
        self.critics.follow(settings.tau)
        return loss

    def _critics_gradient(self, batch: TeamBatch[Tensor]) -> tuple[Tensor, Tensor]:
        """-> their loss, and its gradient"""
        steps = len(batch.rewards)
        terms = self._terms(self.critics.trained, batch.inputs, batch.time, batch.actions)
        values = self._team_values(terms, batch.actions, batch.present, steps)
        loss = (values - self._target(batch)).square().sum() / steps
        return loss.detach(), torch.autograd.grad(loss, self.critics.trained.flat)[0]

    def _actor_gradient(self, batch: TeamBatch[Tensor]) -> Tensor:
        logits = self.actor.trained.mlp("actor", batch.inputs[None], TANH).squeeze(0)
        actions = batch.actions if self._groups else logits.tanh()
        terms = self._terms(self._q1, batch.inputs, batch.time, actions).squeeze(0)
        if self._groups:
            losses = self._imitation(logits, terms, batch)
        else:
            penalty = self._settings.saturation * logits.square().sum(dim=1)
            losses = penalty - (batch.weights * terms.squeeze(1)).sum(dim=1)
        loss = (batch.present[:, 0] * losses).mean()
        return torch.autograd.grad(loss, self.actor.trained.flat)[0]

    def _terms(self, critics: Networks, inputs: Tensor, time: Tensor, actions: Tensor) -> Tensor:
        """-> [critics, moves, terms, objectives]

        A continuous action is an input, and there is one term. Otherwise the first term is the
        observation's value, and each choice has a further one.
        """
        given = [inputs, time] if self._groups else [inputs, time, actions]
        outputs = critics.mlp("v", torch.cat(given, dim=1)[None], RELU)
        return outputs.unflatten(2, (-1, self._objectives))

    def _team_values(self, terms: Tensor, actions: Tensor, present: Tensor, steps: int) -> Tensor:
        """Σ_i Q(o_i, a_i) -> [critics, steps, objectives]"""
        values = terms[:, :, 0]
        if self._groups:
            values = values + (terms[:, :, 1:] * actions[..., None]).sum(dim=2)
        return (present * values).unflatten(1, (steps, -1)).sum(dim=2)

    def _target(self, batch: TeamBatch[Tensor]) -> Tensor:
        """y = r + γⁿ Σ_i Q'(o'_i, π'(o'_i)), leaning to the critic that promises less."""
        steps = len(batch.rewards)
        logits = self.actor.targets.mlp("actor", batch.next_inputs[None], TANH)[0]
        if self._groups:
            groups = _legal(logits, batch.next_masks).split(self._groups, dim=1)
            best = [torch.zeros_like(g).scatter_(1, g.argmax(1, keepdim=True), 1.0) for g in groups]
            actions = torch.cat(best, dim=1)
        else:
            actions = (logits.tanh() + batch.noise).clamp(-1, 1)
        terms = self._terms(self.critics.targets, batch.next_inputs, batch.next_time, actions)
        first, second = self._team_values(terms, actions, batch.next_present, steps)
        weights = batch.weights.unflatten(0, (steps, -1)).sum(dim=1)
        first_is_higher = (weights * (first - second)).sum(dim=1, keepdim=True) > 0
        lower = torch.where(first_is_higher, second, first)
        higher = torch.where(first_is_higher, first, second)
        return batch.rewards + batch.discounts * higher.lerp(lower, float(LOWER_SHARE))

    def _imitation(self, logits: Tensor, terms: Tensor, batch: TeamBatch[Tensor]) -> Tensor:
        """A discrete actor's cross-entropy to a softmax of λ·Q. -> [moves]

        The temperature follows the range of λ·Q over the choices, so units do not matter.
        """
        utilities = (batch.weights[:, None] * terms[:, 1:]).sum(dim=2)
        highs = _legal(utilities, batch.masks).split(self._groups, dim=1)
        lows = _legal(-utilities, batch.masks).split(self._groups, dim=1)
        extents = [
            high.amax(dim=1) + low.amax(dim=1) for high, low in zip(highs, lows, strict=True)
        ]
        ranges = torch.stack(extents, dim=1).clamp(min=0)  # [moves, groups]
        usual = (batch.present * ranges).sum() / (batch.present.sum() * len(self._groups))
        temperatures = float(TEMPERATURE) * (ranges + usual) + float(TINY)
        choices = _legal(logits, batch.masks).split(self._groups, dim=1)
        losses = [
            -((high / temperature[:, None]).softmax(dim=1) * choice.log_softmax(dim=1)).sum(dim=1)
            for high, choice, temperature in zip(highs, choices, temperatures.T, strict=True)
        ]
        return torch.stack(losses).sum(dim=0)


def _legal(scores: Tensor, masks: Tensor) -> Tensor:
    return scores.masked_fill(masks == 0, float(ILLEGAL))
