"""The on-policy training loop. An algorithm adds only its critics, advantages and losses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Team
from maple_evo.archive.state import Stateful
from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.arrays import on_host
from maple_evo.rl_inner.chance import chance_beside
from maple_evo.rl_inner.data.perceived_steps import perceived, steps_to_predict
from maple_evo.rl_inner.data.steps import Steps, flatten
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.learner import TRAINING_SEEDS, Anchors, Block, Lesson, Request, Rounds
from maple_evo.rl_inner.learners import shared_actor
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.batches import Batch, Minibatch, Views, shares
from maple_evo.rl_inner.learners.critic import Critic
from maple_evo.rl_inner.learners.perceiver import Perceiver
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import average, descend, initial
from maple_evo.rl_inner.rollout import Match, play, play_in_place
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.settings.on_policy import OnPolicySettings
from maple_evo.rl_inner.tensors.actors import with_identity
from maple_evo.rl_inner.tensors.graphs import Graphs, Metrics, rounded_up
from maple_evo.rl_inner.tensors.networks import Networks
from maple_evo.rl_inner.tensors.torch_device import training_mode

Configured = TypeVar("Configured", bound=OnPolicySettings)
GRAPH_SIZES = 4  # of a batch on a GPU, for each doubling


@dataclass(frozen=True)
class OnPolicyContext:
    """What an algorithm is built from."""

    architecture: Architecture  # the actor's
    anchors: int
    agents: int  # of this role
    local: int  # an agent's observation and a code for its id
    joint: int  # every seat's observation, side by side
    objectives: int
    rng: np.random.Generator
    backend: Backend

    def critic(self, *sizes: int) -> Critic:
        return Critic(sizes, self.anchors, self.rng, self.backend)


class Algorithm(Protocol):
    critics: dict[str, Critic]

    def prepare(self, actor: Networks, batch: Batch) -> Batch:
        """-> each agent's `advantage`, and whatever else `loss` needs from before the updates."""

    def logits(self, actor: Networks, seen: Tensor, batch: Batch) -> Tensor:
        """The actor's output, before any softmax or tanh."""

    def regressions(self, batch: Batch) -> list[Regression]:
        """What the critics learn from the batch."""

    def losses(self, actor: Networks, seen: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Any losses beside the actor's, such as a planner's, each summed over the anchors."""


class OnPolicyLearner(Stateful):
    saved = ("_episode_length", "_preferences")

    def __init__(
        self,
        algorithm: Callable[[Configured, OnPolicyContext], Algorithm],
        settings: Configured,
        env: BatchedEnv,
        block: Block,
        backend: Backend,
    ) -> None:
        spec, count, rng = env.spec, len(block.preferences), np.random.default_rng(block.seed)
        settings = settings.of_a_replica()
        self._settings: OnPolicySettings = settings
        self._peers = block.peers
        self._env, self._role = env, block.role
        self._preferences, self._backend = block.preferences, backend
        self._seats = [seat for seat, role in enumerate(spec.seat_roles) if role == block.role]
        self._architecture = settings.architecture(spec, block.role)
        head = self._architecture.head
        parts = initial(head.parts, count, rng, 3**0.5, {"actor": 0.01, "planner": 0.01})
        self.actor = backend.stack(parts)
        log_std = np.full((count, 1, 1, self._architecture.sizes[-1]), math.log(settings.std))
        self._noise = backend.stack({"log_std": log_std})
        self.actor.peers = self._noise.peers = block.peers
        self._first_noise = log_std[0].ravel().astype(np.float32)
        self._perceptions = [settings.perception(spec, role) for role in range(len(spec.roles))]
        self._views = views = Views(spec, block.role, block.peers, self._perceptions)
        context = OnPolicyContext(
            architecture=head,
            anchors=count,
            agents=len(self._seats),
            local=views.local,
            joint=views.joint,
            objectives=len(spec.objectives),
            rng=rng,
            backend=backend,
        )
        self.algorithm = algorithm(settings, context)
        for critic in self.algorithm.critics.values():
            critic.stack.peers = block.peers
        self._groups = spec.roles[block.role].groups
        self._learns_noise = settings.learns_std and not self._groups
        self.graphs = Graphs(backend.device, block.peers)
        self._episode_length = float(spec.horizon or settings.steps)
        self._perceivers: list[Perceiver] = []  # one for each anchor, or none
        if perception := self._architecture.perception:
            sizes = settings.perceived_moves(spec, block.role), len(spec.objectives) + 1
            self._perceivers = [
                Perceiver(perception, spec, block.role, *sizes, backend, block.peers, rng)
                for _ in range(count)
            ]

    def anchors(self) -> Anchors:
        terms, rows = self._views.agent.terms().ravel(), self.actor.rows()
        if self._perceivers:
            rows = np.hstack([rows, [perceiver.weights() for perceiver in self._perceivers]])
        policies = [Policy(self._architecture, np.concatenate([terms, row])) for row in rows]
        return Anchors.seated(policies, self._preferences, self._role, len(self._seats))

    def train(self, lesson: Lesson) -> Anchors:
        """`rounds`, with every request played on this rank."""
        rounds = self.rounds(lesson)
        rollout = play if any(self._perceptions) else play_in_place  # those are on the host
        try:
            request = next(rounds)
            while True:
                request = rounds.send(rollout(self._env, *request, record=True).trajectories)
        except StopIteration as end:
            return end.value

    def rounds(self, lesson: Lesson) -> Rounds:
        self._preferences = lesson.preferences
        rng, env_steps = np.random.default_rng(lesson.seed), 0
        for place, policy in lesson.replacements.items():
            self.actor.replace(place, self._views.agent.adopt(policy.head))
            if self._perceivers:
                self._perceivers[place].take(policy.perception_weights)
            self._noise.replace(place, self._first_noise)  # new weights must explore afresh
        for _ in range(1 if lesson.played else self._settings.rounds):
            played = list(lesson.played)
            if not played:
                request = self._request(lesson, rng)
                if self._may_overrun(request, lesson, env_steps):
                    return replace(self.anchors(), env_steps=env_steps, cut_short=True)
                played = self._received((yield request), lesson, rng)
                taken = sum(len(steps.last) for steps in played)
                env_steps += taken
                self._episode_length = taken / sum(len(match.seeds) for match in request.matches)
            losses = self.learn(played, lesson, rng)
        anchors = self.anchors()
        metrics = {name: float(on_host(loss)) / len(played) for name, loss in losses.items()}
        return Anchors(anchors.policies, anchors.members, metrics, env_steps)

    def _may_overrun(self, request: Request, lesson: Lesson, taken: int) -> bool:
        """Other environments' episodes go through the pool, which minds the budget itself."""
        spec = self._env.spec
        if lesson.step_limit is None or not spec.has_fixed_horizon:
            return False
        episodes = sum(len(match.seeds) for match in request.matches)
        return max(self._peers.gathered(taken + episodes * (spec.horizon or 0))) > lesson.step_limit

    def _request(self, lesson: Lesson, rng: np.random.Generator) -> Request:
        """Whole episodes, about `steps` steps of them per anchor. Partners do not explore."""
        spec, anchors, matches = self._env.spec, self.anchors(), []
        episodes = math.ceil(self._settings.steps / self._episode_length)
        sample = np.array(spec.seat_roles) == self._role
        sample[list(lesson.pinned)] = False
        for team, members, log_std in zip(
            lesson.teams, anchors.members, self._noise.rows(), strict=True
        ):
            ours = {seat: m for seat, m in zip(self._seats, members, strict=True) if sample[seat]}
            lineup = Team(tuple(ours.get(seat, member) for seat, member in enumerate(team.members)))
            noise = np.zeros((len(spec.seats), spec.action_width))
            noise[sample, : len(log_std)] = 0 if self._architecture.discrete else np.exp(log_std)
            seeds = rng.integers(TRAINING_SEEDS, size=episodes)
            matches.append(Match(lineup, seeds, Exploration(noise, sample)))
        policies = {policy.id: policy for policy in anchors.policies}
        return Request(matches, {**lesson.partners, **policies})

    def _received(
        self, recorded: list[Trajectories], lesson: Lesson, rng: np.random.Generator
    ) -> list[Steps]:
        """-> each anchor's steps. A perception learns first, so that the actor can follow it."""
        spec, anchors, played = self._env.spec, len(lesson.teams), []
        if spec.has_fixed_horizon:
            whole = Trajectories.joined(recorded)
            episodes = len(whole.acted) // anchors
            recorded = [whole.between(n * episodes, (n + 1) * episodes) for n in range(anchors)]
        each = len(recorded) // anchors
        for anchor in range(anchors):
            parts = recorded[anchor * each : (anchor + 1) * each]
            steps = flatten(parts)
            if self._perceivers:
                perceiver = self._perceivers[anchor]
                perceiver.add(steps_to_predict(parts, spec, self._role, lesson.pinned))
                perceiver.learn(self._settings.gamma, rng)
                steps = perceived(steps, spec, self._perceptions, self._role, perceiver.features)
            elif any(self._perceptions):
                steps = perceived(steps, spec, self._perceptions, self._role, None)
            for seat in lesson.pinned:  # whose moves are not this actor's
                steps.acted[:, seat] = False
            played.append(steps)
        return played

    def learn(self, played: list[Steps], lesson: Lesson, rng: np.random.Generator) -> Metrics:
        """One batch's updates. -> the last losses"""
        length, minibatches = max(len(steps.last) for steps in played), self._settings.minibatches
        if self._peers.count > 1:  # all must make the same number of updates
            length = math.ceil(length / minibatches) * minibatches
        elif self.graphs.active:
            length = rounded_up(length, GRAPH_SIZES)
        batch = self._views.batch(played, lesson, self._backend.device, length)
        batch["shares"] = shares(batch["acted"])
        with training_mode():
            self._prepare(batch)
            chance = chance_beside(self._backend.home, rng)
            orders = [chance.permutation(length) for _ in range(self._settings.epochs)]
            batch["orders"] = torch.stack(list(map(torch.as_tensor, orders)))
            kept = [name for name in batch if not name.startswith(("next_", "cut"))]
            return self.graphs.run(self._descend, {name: batch[name] for name in kept})

    @torch.no_grad()
    def _prepare(self, batch: Batch) -> None:
        """Add what the losses need from before the updates."""
        actor, log_std = self.actor.frozen, self._noise.frozen["log_std"]
        batch |= self.algorithm.prepare(actor, batch)
        batch["advantage"] = shared_actor.standardised(batch["advantage"], batch["shares"])
        logits = self.algorithm.logits(actor, with_identity(actor, batch["seen"]), batch)
        batch["old_log"], _ = shared_actor.log_and_entropy(logits, log_std, batch, self._groups)

    def _descend(self, batch: Batch) -> Metrics:
        """The critics share no weights with the actor, so each takes all of its steps in a row.

        Replicas average every gradient, and at the end the units of their critics' values.
        """
        settings, orders = self._settings, batch["orders"]  # [epochs, steps]
        minibatches = min(settings.minibatches, orders.shape[1])
        for order in orders:
            for chosen in order.tensor_split(minibatches):
                losses = self._actor_step(batch, chosen)
            # Actions are clipped, so noise above 1 costs no reward and its entropy would run away.
            self._noise.weights.clamp_(math.log(settings.min_std), 0)
        critic_loss: Tensor | float = 0
        for regression in self.algorithm.regressions(batch):
            # A step has one row for a central critic, and otherwise one for each agent.
            within_step = torch.arange(regression.rows // orders.shape[1], device=orders.device)
            for order in orders[..., None] * len(within_step) + within_step:
                for chosen in order.tensor_split(minibatches):
                    loss = regression.step(chosen.flatten(), settings.lr, settings.max_grad_norm)
            critic_loss += loss
        critics = self.algorithm.critics.values()
        average([tensor for critic in critics for tensor in critic.units()], self._peers)
        return {**losses, "critic_loss": critic_loss}

    def _actor_step(self, batch: Batch, chosen: Tensor) -> Metrics:
        """One Adam step on the `chosen` steps. -> the actor's losses"""
        losses = self.losses(Minibatch(batch, chosen, self._backend.gather))
        stacks = [self.actor, self._noise] if self._learns_noise else [self.actor]
        total = reduce(torch.add, losses.values())
        descend(stacks, total, self._settings.lr, self._settings.max_grad_norm)
        return {name: loss.detach() for name, loss in losses.items()}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        actor, settings = self.actor.trained, self._settings
        seen = with_identity(actor, batch["seen"])
        logits = self.algorithm.logits(actor, seen, batch)
        log_std = self._noise.trained["log_std"]
        actor_loss = self._backend.actor_loss(
            logits, log_std, batch, self._groups, settings.clip, settings.entropy
        )
        return {"actor_loss": actor_loss, **self.algorithm.losses(actor, seen, batch)}

    def components(self) -> dict[str, Stateful]:
        views = {"own_view": self._views.agent, "joint_view": self._views.everyone}
        perceivers = {f"perceiver{anchor}": each for anchor, each in enumerate(self._perceivers)}
        critics = self.algorithm.critics
        return {"actor": self.actor, "noise": self._noise, **views, **critics, **perceivers}
