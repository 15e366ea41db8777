"""Twins of TD3's and PPO's updates that bypass autograd. They need the compiled back end."""

import numpy as np
import torch
from torch import Tensor

from maple_evo.rl_inner.kernels import backprop, fused_td3, fused_team_td3, surrogate
from maple_evo.rl_inner.kernels.backprop import Floats
from maple_evo.rl_inner.kernels.simd import RELU, TANH
from maple_evo.rl_inner.learners.compiled import NOTHING, CompiledStack, activations
from maple_evo.rl_inner.learners.on_policy_loop import OnPolicyLearner
from maple_evo.rl_inner.learners.td3 import Td3
from maple_evo.rl_inner.learners.team_td3 import TeamTd3
from maple_evo.rl_inner.tensors.graphs import Metrics, Tensors


class FusedTd3(Td3):
    """A whole lesson's updates in one compiled loop."""

    actor: CompiledStack
    critics: CompiledStack

    def updates(self, batch: fused_td3.Batch[Tensor], since_actor: int) -> float:
        settings = self._settings
        plan = fused_td3.Plan(
            actor=self.actor.frozen.chain("actor", TANH),
            critic=self.critics.frozen.chain("v", RELU),
            edges=np.cumsum([0, *self._groups]),
            updates=settings.updates,
            since_actor=since_actor,
            policy_delay=settings.policy_delay,
            lr=settings.lr,
            tau=np.float32(settings.tau),
            penalty=np.float32(2 * settings.saturation / settings.batch),
        )
        arrays = fused_td3.Batch(*(column.numpy() for column in batch))
        return fused_td3.lesson(self.actor.arrays, self.critics.arrays, plan, arrays)


class FusedTeamTd3(TeamTd3):
    actor: CompiledStack
    critics: CompiledStack

    def updates(
        self, batch: fused_team_td3.TeamBatch[Tensor], since_actor: int, actor_lr: float
    ) -> float:
        settings = self._settings
        plan = fused_team_td3.TeamPlan(
            edges=np.cumsum([0, *self._groups]),
            since_actor=since_actor,
            policy_delay=settings.policy_delay,
            lr=float(settings.lr),
            actor_lr=float(actor_lr),
            tau=np.float32(settings.tau),
            saturation=np.float32(settings.saturation),
        )
        arrays = fused_team_td3.TeamBatch(*(column.numpy() for column in batch))
        chains = self.actor.frozen.chain("actor", TANH), self.critics.frozen.chain("v", RELU)
        mean = self.actor.peers.mean if self.actor.peers.count > 1 else None
        networks = self.actor.arrays, self.critics.arrays
        return fused_team_td3.updates(*networks, *chains, plan, arrays, mean)


class FusedOnPolicyLearner(OnPolicyLearner):
    """For an actor without a planner, whose only loss is PPO's."""

    actor: CompiledStack
    _noise: CompiledStack

    def _actor_step(self, batch: Tensors, chosen: Tensor) -> Metrics:
        settings, steps = self._settings, chosen.numpy()
        observations = batch["seen"].numpy().take(steps, axis=1)
        samples = surrogate.Samples._make(
            batch[name].numpy().take(steps, axis=1) for name in surrogate.Samples._fields
        )
        loss, dweights, dlog_std = self._gradients(observations, samples)
        self.actor.step(torch.from_numpy(dweights), settings.lr, settings.max_grad_norm)
        if self._learns_noise:
            self._noise.step(torch.from_numpy(dlog_std), settings.lr, settings.max_grad_norm)
        return {"actor_loss": loss}

    def _gradients(
        self, observations: Floats, samples: surrogate.Samples
    ) -> tuple[float, Floats, Floats]:
        """observations: [anchors, steps, agents, observation]

        -> the loss, and its gradients for the actor's weights and for log_std
        """
        actor, settings = self.actor.frozen, self._settings
        weights, chain = actor.array, actor.chain("actor", TANH)
        anchors, steps, agents, observed = observations.shape
        inputs, dinputs, has_embedding = observations, NOTHING, "embedding" in actor.shapes
        if has_embedding:
            embedding = actor.view(weights, "embedding")[:, None]
            identity = np.broadcast_to(embedding, (anchors, steps, *embedding.shape[2:]))
            inputs = np.concatenate([observations, identity], axis=-1)
            dinputs = np.empty((anchors, inputs[0].size), np.float32)

        logits = np.empty(samples.actions.shape, np.float32)
        kept = activations(anchors, (steps, agents), chain)
        backprop.forward(
            *chain, weights, inputs.reshape(anchors, -1), logits.reshape(anchors, -1), kept
        )
        loss, dlogits, dlog_std = surrogate.loss(
            logits, self._noise.frozen.array, samples, self._groups, settings.clip, settings.entropy
        )
        dweights = np.empty_like(weights)
        backprop.backward(*chain, weights, kept, dlogits.reshape(anchors, -1), dinputs, dweights)
        if has_embedding:
            by_agent = dinputs.reshape(inputs.shape).sum(axis=1)
            actor.view(dweights, "embedding")[:] = by_agent[..., observed:]
        return loss, dweights, dlog_std
