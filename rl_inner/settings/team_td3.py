"""The settings of `td3` where it learns the team's return."""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from maple_evo.archive.policy import Architecture
from maple_evo.envs.settings import Count, Share, by_environment
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.steering import identities
from maple_evo.rl_inner.data.team_steps import slots
from maple_evo.rl_inner.learner import (
    DEFAULT_WIDTH,
    Block,
    Lesson,
    MemoryUse,
    Workload,
    moves_per_step,
)
from maple_evo.rl_inner.settings.off_policy import REPLAY_BYTES
from maple_evo.rl_inner.settings.replicas import Replicas, off_policy_shares, part
from maple_evo.rl_inner.settings.td3_settings import UPDATES, SharedTd3Settings

FEWEST_STEPS = 32  # in a batch, since a whole step gives the critics only one error to learn from
DISCRETE_LR = 5e-4  # at larger steps, a discrete actor stops heeding the preference
REPLAY = 500_000  # moves
LESSON_MOVES, LESSON_VALUES = 128_000, 32_000_000  # the most that a lesson's batches hold
CHUNK_VALUES, CHUNK_UPDATES = 4_000_000, 100  # and the most that are drawn at once
# Where a step is costly and a body is hard to control, more is learned from each step.
INTRICATE = {"hidden": (128, 128), "critic_hidden": (128, 128), "lr": 7e-4, "tau": 0.01}
INTRICATE_UPDATES = 2  # times the usual
PERCEIVING_BYTES = 100_000_000  # a lesson's observations in several forms, and activations
USEFUL_REPLICAS = 24  # past this, messages cost more than further replicas save
# On a GPU, an update takes about as long on these many moves as on a few.
GPU_MOVES, GPU_VALUES = 8192, 2**20  # the most in a batch
GPU_REPLAY, GPU_REPLAY_BYTES = 4_000_000, 1_000_000_000
GPU_UPDATES, GPU_TAU = 25, 0.2  # the fewest, and the largest
GPU_STEP, GPU_DISCRETE_STEP = 6, 4  # the most, in times the CPU's `lr`
EAGER_LESSONS, LEAST_SHARE = 200, 1 / 4  # after so many, its updates fall, down to this share


class TeamTd3Settings(SharedTd3Settings):
    """One actor for all seats and preferences, whose critics add up to the team's return."""

    builder: ClassVar[str] = "team_td3"
    keeps_step_limit: ClassVar[bool] = True
    can_perceive: ClassVar[bool] = True

    credit: Literal["team"] = "team"
    """Whose return an agent learns: the team's, or its `own`."""
    gamma: Share | None = None  # type: ignore[assignment]
    """The discount in training; by default `env.discount`, or from the episodes' length."""
    n_step: Annotated[Count, Field(le=100)] | None = None  # type: ignore[assignment]
    """Rewards summed before the critic's estimate takes over; by default 1 to 3."""
    updates: Count = UPDATES
    """Critic updates per lesson; by default fewer for large teams and observations."""
    replay: Count = REPLAY
    """Single agents' moves that are kept; by default fewer where they would pass 256 MB."""
    replicas: Replicas = by_environment()
    """Copies that share each lesson, and average their gradients; by default from `width`."""

    @property
    def copies(self) -> int:
        return self.replicas or 1

    def widened(self, spec: EnvSpec, width: int, blocks: int) -> Self:
        """Replicas get the share of the ranks that learning tends to have of the work."""
        if width <= DEFAULT_WIDTH:
            ranks = min(width, 2) if spec.has_cheap_steps else 1
        elif spec.has_cheap_steps or spec.is_intricate:
            ranks = 3 * width // 4
        else:
            ranks = width // 4
        return self.with_defaults({"replicas": min(max(ranks // blocks, 1), USEFUL_REPLICAS)})

    def gpu_sizes(self, spec: EnvSpec, anchors: int, written: Collection[str]) -> dict[str, Any]:
        """The larger the batch, the fewer and the longer its steps."""
        if self.perceives or self.copies > 1:
            return {}
        usual = type(self).model_fields["batch"].default
        batch = self.batch
        if "batch" not in written:
            batch = max(min(GPU_MOVES, GPU_VALUES // spec.observation_width), usual)
        growth = max(batch / usual, 1)
        updates = self.model_copy(update={"batch": batch})._defaults(spec)["updates"]
        longest_step = GPU_DISCRETE_STEP if spec.has_discrete_actions else GPU_STEP
        return {
            "batch": batch,
            "updates": max(updates, GPU_UPDATES),
            "lr": self.lr * min(math.sqrt(growth), longest_step),
            "tau": min(self.tau * growth, GPU_TAU),
            "policy_delay": part(self.policy_delay, 1 / growth),
            "replay": max(min(GPU_REPLAY, GPU_REPLAY_BYTES // self._move_bytes(spec)), 1),
        }

    def of_a_replica(self, spec: EnvSpec) -> Self:
        """The settings by which each one learns."""
        if self.copies == 1:
            return self
        shares = off_policy_shares(self.copies)
        # Costly steps are dealt out, and are no more for it.
        kept = shares.steps if spec.has_cheap_steps else 1 / self.copies
        update = {
            "updates": part(self.updates, shares.updates),
            "replay": part(self.replay, kept),
            "lr": self.lr if spec.has_discrete_actions else self.lr * shares.lr,  # see DISCRETE_LR
            "tau": 1 - (1 - self.tau) ** (1 / shares.updates),
            "policy_delay": part(self.policy_delay, math.sqrt(shares.updates)),
        }
        return self.model_copy(update=update)

    def own_episodes(self, episodes: int) -> int:
        """Those that each replica plays, in place of a lone learner's `episodes`."""
        return part(episodes, off_policy_shares(self.copies).steps)

    def explored(self, episodes: int) -> int:
        """The same for all replicas together."""
        return self.copies * self.own_episodes(episodes)

    def lesson_steps(self, lesson: Lesson, length: float) -> float:
        if not (plan := lesson.exploring):
            return 0
        return lesson.rounds * self.explored(plan.episodes) * plan.length

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        moves = max(self._moves_per_batch(spec, role) for role in range(len(spec.roles)))
        width = max(self.architecture(spec, role).sizes[0] for role in range(len(spec.roles)))
        fitting = min(LESSON_MOVES // moves, LESSON_VALUES // (moves * width))
        updates = min(max(fitting, 20), UPDATES)
        replay = max(min(REPLAY, REPLAY_BYTES // self._move_bytes(spec)), 1)
        if spec.is_intricate:
            return INTRICATE | {"updates": INTRICATE_UPDATES * updates, "replay": replay}
        lr = DISCRETE_LR if spec.has_discrete_actions else self.lr
        return {"updates": updates, "replay": replay, "lr": lr}

    def updates_after(self, lessons: int, spec: EnvSpec) -> int:
        """Many updates a step pay off only while steps are few."""
        if lessons <= EAGER_LESSONS or not spec.is_intricate:
            return self.updates
        return math.ceil(self.updates * max(EAGER_LESSONS / lessons, LEAST_SHARE))

    def steps_per_batch(self, movers: int) -> int:
        return max(self.batch // movers, min(FEWEST_STEPS, self.batch))

    def own_steps_per_batch(self, movers: int) -> int:
        """Each replica's."""
        return part(self.steps_per_batch(movers), off_policy_shares(self.copies).batch)

    def _moves_per_batch(self, spec: EnvSpec, role: int) -> int:
        movers = slots(spec, role)
        return movers * self.steps_per_batch(movers)

    def _own_moves_per_batch(self, spec: EnvSpec, role: int) -> int:
        movers = slots(spec, role)
        return movers * self.own_steps_per_batch(movers)

    def updates_at_once(self, spec: EnvSpec, role: int) -> int:
        _, critic = self.network_sizes(spec, role)
        fitting = CHUNK_VALUES // (self._own_moves_per_batch(spec, role) * critic[0])
        return min(max(fitting, 1), CHUNK_UPDATES, self.updates)

    def architecture(self, spec: EnvSpec, role: int) -> Architecture:
        agents, width = identities(spec.seat_roles.count(role)).shape
        update = {"steered_by": len(spec.objectives)}
        if width:
            update |= {"agents": agents, "embedding": width}
        head = super().architecture(spec, role).model_copy(update=update)
        return head.behind(self.perception(spec, role))

    def network_sizes(self, spec: EnvSpec, role: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """-> those of the actor's layers, and of a critic's, which also sees the time"""
        inputs = self.architecture(spec, role).actor_layers[0].inputs
        actions, objectives = spec.roles[role].actions.size, len(spec.objectives)
        actor = (inputs, *self.hidden, actions)
        if spec.roles[role].groups:
            return actor, (inputs + 1, *self.critic_hidden, (1 + actions) * objectives)
        return actor, (inputs + 1 + actions, *self.critic_hidden, objectives)

    def _networks(self, spec: EnvSpec, role: int) -> list[Architecture]:
        """The network for late pay is no larger than two critics."""
        actor, critic = (Architecture(sizes=sizes) for sizes in self.network_sizes(spec, role))
        if perception := self.perception(spec, role):
            return [actor.behind(perception), *[critic] * 6]  # and so is the perception's predictor
        return [actor, *[critic] * 4]

    def _move_bytes(self, spec: EnvSpec) -> int:
        """With a perception, a move is kept both as it was seen and as it is perceived."""
        rest = 2 * spec.action_width + 2 * len(spec.objectives) + 4
        perceptions = [self.perception(spec, role) for role in range(len(spec.roles))]
        perceived = max((each.features + rest for each in perceptions if each), default=0)
        return 4 * (spec.observation_width + rest + perceived)

    def memory_use(self, spec: EnvSpec, block: Block, workload: Workload) -> MemoryUse:
        move, batch = self._move_bytes(spec), self._own_moves_per_batch(spec, block.role)
        room, copies = self.of_a_replica(spec).replay, self.copies
        replay = move * min(copies * room, workload.run_steps * moves_per_step(spec, block.role))
        drawn = 6 * move * batch * self.updates_at_once(spec, block.role)  # twice, in three forms
        if perception := self.perception(spec, block.role):  # whose features are drawn
            drawn = drawn * perception.features // (perception.observed + perception.features)
            drawn += PERCEIVING_BYTES
        widths = sum(sum(network.sizes) for network in self._networks(spec, block.role))
        return MemoryUse(
            held=copies * self.footprint(spec, block) + replay,
            saved=copies * self._state_bytes(spec, block) + replay,
            working=drawn + 4 * batch * widths,
            reserved=room * move,
        )
