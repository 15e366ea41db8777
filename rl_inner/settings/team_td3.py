"""The settings of `td3` where it learns the team's return."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from maple_evo.archive.policy import Architecture
from maple_evo.envs.settings import Count, Share
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.steering import identities
from maple_evo.rl_inner.data.team_steps import slots
from maple_evo.rl_inner.learner import Block, MemoryUse, Workload, moves_per_step
from maple_evo.rl_inner.settings.off_policy import REPLAY_BYTES
from maple_evo.rl_inner.settings.td3_settings import UPDATES, SharedTd3Settings

FEWEST_STEPS = 32  # in a batch, since a whole step gives the critics only one error to learn from
DISCRETE_LR = 5e-4  # at larger steps, a discrete actor stops heeding the preference
REPLAY = 500_000  # moves
LESSON_MOVES, LESSON_VALUES = 128_000, 32_000_000  # the most that a lesson's batches hold
CHUNK_VALUES, CHUNK_UPDATES = 4_000_000, 100  # and the most that are drawn at once
# Where a step is costly and a body is hard to control, more is learned from each step.
INTRICATE = {"hidden": (128, 128), "critic_hidden": (128, 128), "lr": 7e-4, "tau": 0.01}
INTRICATE_UPDATES = 4  # times the usual
EAGER_LESSONS, LEAST_SHARE = 200, 1 / 8  # after so many, its updates fall, down to this share


class TeamTd3Settings(SharedTd3Settings):
    """One actor for all seats and preferences, whose critics add up to the team's return."""

    builder: ClassVar[str] = "team_td3"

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

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        moves = max(self._moves_per_batch(spec, role) for role in range(len(spec.roles)))
        fitting = min(LESSON_MOVES // moves, LESSON_VALUES // (moves * spec.observation_width))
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

    def _moves_per_batch(self, spec: EnvSpec, role: int) -> int:
        movers = slots(spec, role)
        return movers * self.steps_per_batch(movers)

    def updates_at_once(self, spec: EnvSpec, role: int) -> int:
        _, critic = self.network_sizes(spec, role)
        fitting = CHUNK_VALUES // (self._moves_per_batch(spec, role) * critic[0])
        return min(max(fitting, 1), CHUNK_UPDATES, self.updates)

    def architecture(self, spec: EnvSpec, role: int) -> Architecture:
        agents, width = identities(spec.seat_roles.count(role)).shape
        update = {"steered_by": len(spec.objectives)}
        if width:
            update |= {"agents": agents, "embedding": width}
        return super().architecture(spec, role).model_copy(update=update)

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
        return [actor, *[critic] * 4]

    def _move_bytes(self, spec: EnvSpec) -> int:
        return 4 * (spec.observation_width + 2 * spec.action_width + 2 * len(spec.objectives) + 4)

    def memory_use(self, spec: EnvSpec, block: Block, workload: Workload) -> MemoryUse:
        move, batch = self._move_bytes(spec), self._moves_per_batch(spec, block.role)
        replay = move * min(self.replay, workload.run_steps * moves_per_step(spec, block.role))
        drawn = 6 * move * batch * self.updates_at_once(spec, block.role)  # twice, in three forms
        widths = sum(sum(network.sizes) for network in self._networks(spec, block.role))
        return MemoryUse(
            held=self.footprint(spec, block) + replay,
            saved=self._state_bytes(spec, block) + replay,
            working=drawn + 4 * batch * widths,
            reserved=self.replay * move,
        )
