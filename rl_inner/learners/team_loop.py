"""The loop around team TD3, whose one actor serves all of a role's seats and preferences."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Team
from maple_evo.archive.state import Stateful
from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.arrays import HOST, on_host
from maple_evo.rl_inner.data.goals import rows_toward_goals
from maple_evo.rl_inner.data.replay import Floats
from maple_evo.rl_inner.data.steering import GAIN
from maple_evo.rl_inner.data.team_replay import TeamReplay
from maple_evo.rl_inner.data.team_steps import TeamSteps, preferences_of, team_steps
from maple_evo.rl_inner.exploring import Findings, Steerable
from maple_evo.rl_inner.kernels.fused_team_td3 import TeamBatch
from maple_evo.rl_inner.learner import TRAINING_SEEDS, Anchors, Block, Lesson
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.late_pay import LatePay
from maple_evo.rl_inner.learners.perceiver import Perceiver
from maple_evo.rl_inner.learners.team_batches import TeamBatches, falling, training_discount
from maple_evo.rl_inner.learners.team_td3 import TeamTd3
from maple_evo.rl_inner.rollout import play, play_in_place
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings
from maple_evo.rl_inner.tensors.graphs import Graphs, Metrics, Tensors
from maple_evo.rl_inner.tensors.torch_device import training_mode

REVIEWS = 8  # lateness is judged in each of so many lessons, and then once in so many
LATE_PAY_UPDATES = 64  # in a lesson, at most


class TeamLearner(Stateful):
    saved = ("_replay", "_updates", "_lessons", "_average")

    def __init__(
        self, algorithm: type[TeamTd3], settings: TeamTd3Settings, env: BatchedEnv, block: Block,
        backend: Backend,
    ) -> None:  # fmt: skip
        rng, role, spec = np.random.default_rng(block.seed), block.role, env.spec
        self._settings = settings = settings.of_a_replica(spec)
        self._env, self._block, self._peers = env, block, block.peers
        self._device, self._architecture = backend.device, settings.architecture(spec, role)
        self._seats = spec.seat_roles.count(role)
        self._chunk = settings.updates_at_once(spec, role)
        perception, seen = self._architecture.perception, self._architecture.sizes[0]
        home = HOST if perception else backend.home  # as a perception's episodes are
        self._replay = TeamReplay(settings.replay, spec, role, block.peers, perception, home)
        self.algorithm = algorithm(settings, spec, role, backend, rng)
        self.algorithm.actor.peers = self.algorithm.critics.peers = block.peers
        self._late_pay = LatePay(spec, role, seen, settings.critic_hidden, backend, rng)
        self._perceiver = perception and Perceiver(
            perception, spec, role, settings.replay, len(spec.objectives), backend, block.peers, rng
        )
        self._updates = self._lessons = 0
        self._average: Floats | None = None  # of the learned weights
        self.graphs = Graphs(backend.device, block.peers)

    def components(self) -> dict[str, Stateful]:
        actor, critics = self.algorithm.actor, self.algorithm.critics
        parts: dict[str, Stateful] = {
            "actor": actor,
            "critics": critics,
            "late_pay": self._late_pay,
        }
        return parts | ({"perceiver": self._perceiver} if self._perceiver else {})

    def anchors(self) -> Anchors:
        """All have the same policy. Each member carries its anchor's preference."""
        preferences = self._block.preferences
        policies = [self._policy()] * len(preferences)
        return Anchors.seated(policies, preferences, self._block.role, self._seats)

    def _policy(self) -> Policy:
        replay, architecture = self._replay, self._architecture
        layers = self._learned_weights() if self._average is None else self._average
        fixed = [replay.normaliser.terms().ravel(), replay.identities.ravel()]
        weights = np.concatenate([*fixed, layers])
        on_preference, bias = self._preference_layer(weights)
        on_preference *= GAIN  # the policy takes preferences as they are, and not `encoded`
        bias -= on_preference.mean(axis=0)
        return Policy(architecture, weights)

    def _learned_weights(self) -> Floats:
        """The actor's, and then any perception's, as in a policy."""
        actor = self.algorithm.actor.rows()[0]
        return np.concatenate([actor, self._perceiver.weights()]) if self._perceiver else actor

    def _preference_layer(self, weights: Floats) -> tuple[Floats, Floats]:
        """Views of a policy's weights on the preference, and of that layer's bias."""
        head = self._architecture.head
        parts, layer = head.views(weights), head.actor_layers[0]
        return parts[layer.weight][-head.steered_by :], parts[layer.bias]

    def _take(self, policy: Policy) -> None:
        """The reverse of `_policy`."""
        normaliser = self._replay.normaliser
        if self._perceiver:
            self._perceiver.take(policy.perception_weights)
        parameters = normaliser.adopt(policy.head)
        weights = np.concatenate([normaliser.terms().ravel(), parameters])
        on_preference, bias = self._preference_layer(weights)
        bias += on_preference.mean(axis=0)
        on_preference /= GAIN
        self.algorithm.actor.replace(0, weights[-self.algorithm.actor.weights.shape[1] :])
        self._average = None

    def train(self, lesson: Lesson) -> Anchors:
        rng, found = np.random.default_rng(lesson.seed), list[Findings]()
        metrics: Metrics = {}
        is_cut_short = False
        if lesson.team_steps:
            self._add(lesson.team_steps)
        for number in range(lesson.rounds):
            if lesson.exploring:
                if is_cut_short := self._may_overrun(lesson, sum(each.steps for each in found)):
                    break
                found.append(self._explore(lesson, rng, is_first=number == 0))
            metrics = self.learn(lesson, rng, is_first=number == 0)
            if metrics:
                self._add_to_average()
        return replace(
            self.anchors(),
            metrics={name: float(on_host(value)) for name, value in metrics.items()},
            env_steps=sum(each.steps for each in found),
            cut_short=is_cut_short,
            findings=Findings.joined(found),
        )

    def _add(self, steps: TeamSteps) -> None:
        if self._perceiver:
            self._perceiver.add(steps)
            steps = self._perceiver.perceived(steps)
        self._replay.add(steps)

    def _may_overrun(self, lesson: Lesson, taken: int) -> bool:
        if lesson.step_limit is None or not lesson.exploring:
            return False
        episodes = self._settings.own_episodes(lesson.exploring.episodes)
        most = taken + episodes * (self._env.spec.horizon or 0)
        return max(self._peers.gathered(most)) > lesson.step_limit

    def _explore(self, lesson: Lesson, rng: np.random.Generator, is_first: bool) -> Findings:
        """Plays for its own replay. The first round's teams are the lesson's."""
        assert lesson.exploring
        spec, role, policy = self._env.spec, self._block.role, self._policy()
        teams = lesson.teams
        if not is_first:  # all anchors have one policy, so one team can stand for them
            members = [
                replace(member, policy=policy.id)
                if member.role == role and seat not in lesson.pinned
                else member
                for seat, member in enumerate(teams[0].members)
            ]
            teams = [Team(tuple(members))] * len(teams)
        anchors = Steerable(teams, lesson.preferences, lesson.pinned)
        episodes = self._settings.own_episodes(lesson.exploring.episodes)
        seeds = rng.integers(TRAINING_SEEDS, size=episodes)
        matches = lesson.exploring.matches(spec, anchors, seeds, rng)
        rollout = play if self._perceiver else play_in_place
        played = rollout(self._env, matches, {**lesson.partners, policy.id: policy}, record=True)
        preferences = preferences_of(
            [m.team for m in matches], [len(m.seeds) for m in matches], len(spec.objectives)
        )
        self._add(team_steps(played.trajectories, spec, role, lesson.pinned, preferences))
        return Findings.of(played.scores)

    def _add_to_average(self) -> None:
        """A running mean whose window is the latest `average` share of the lessons so far."""
        latest = self._learned_weights()
        before = latest if self._average is None else self._average
        span = 1 + self._settings.average * self._lessons
        self._average = before + (latest - before) / np.float32(span)
        self._lessons += 1

    def learn(self, lesson: Lesson, rng: np.random.Generator, is_first: bool = True) -> Metrics:
        """One round's updates."""
        settings, replay, actor_lr = self._settings, self._replay, self._settings.lr
        if lesson.replacements and is_first:
            self._take(Counter(lesson.replacements.values()).most_common(1)[0][0])
            actor_lr = 0  # until the critics know what the new weights are worth
        if not len(replay):  # and then no replica has any steps
            return {}
        if self._perceiver:
            if actor_lr:  # a perception that was just taken over waits with its actor
                self._perceiver.learn(training_discount(replay, self._lessons, settings.gamma), rng)
            self._perceiver.renew(replay)
        with training_mode():
            if self._lessons < REVIEWS or self._lessons % REVIEWS == 0:
                self._late_pay.review(replay, rng)
            late_updates = min(
                math.ceil(LATE_PAY_UPDATES / self._peers.count**0.5), settings.updates
            )
            rewards, rows = self._late_pay.rewards(replay, late_updates, self._lessons, rng)
            rows = rows_toward_goals(replay, rows, self._lessons, rng)
            batches = TeamBatches(replay, rewards, rows, lesson, settings, self._lessons)
            wanted = settings.updates_after(self._lessons, self._env.spec)
            if replay.is_intricate:  # a fall's longer horizon takes more updates to fill
                wanted = round(wanted * (1 + falling(replay)))
            for done in range(0, wanted, self._chunk):
                drawn = batches.draw(min(self._chunk, wanted - done), rng)
                metrics = self._descend(drawn, actor_lr)
        return metrics

    def _descend(self, drawn: TeamBatch[Floats], actor_lr: float) -> Metrics:
        """On a GPU each update is one small graph. The CPU takes all of them in one call."""
        at_once = 1 if self.graphs.active else len(drawn.inputs)
        columns = (torch.as_tensor(c, device=self._device).split(at_once) for c in drawn)
        for batch in zip(*columns, strict=True):
            since_actor = self._updates % self._settings.policy_delay
            self._updates += at_once
            updates = partial(self._run_updates, since_actor, actor_lr)
            named = dict(zip(drawn._fields, batch, strict=True))
            metrics = self.graphs.run(updates, named, (since_actor, actor_lr))
        return metrics

    def _run_updates(self, since_actor: int, actor_lr: float, batch: Tensors) -> Metrics:
        return {
            "critic_loss": self.algorithm.updates(TeamBatch(**batch), since_actor, actor_lr) / 2
        }
