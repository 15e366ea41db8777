"""The settings of the on-policy learners."""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from maple_evo.archive.policy import Architecture
from maple_evo.envs.settings import Count, Positive, Share, Weight, Whole, by_environment
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.rl_inner.learner import (
    DEFAULT_WIDTH,
    Block,
    MemoryUse,
    Workload,
    move_bytes,
    moves_per_step,
    network_bytes,
    normaliser_bytes,
    team_step_bytes,
)
from maple_evo.rl_inner.settings.built_in import BuiltInSettings
from maple_evo.rl_inner.settings.replicas import LONGEST_STEP, Replicas, on_policy_shares, part

# Steps of an environment that is not compiled are costly, so each is used more.
COSTLY = {"steps": 1024, "rounds": 1, "epochs": 6, "lr": 1e-3}
USEFUL_REPLICAS = 63  # past this, each would have only an episode or two
PERCEIVED_BATCHES, PERCEIVED_VALUES = 16, 16_000_000  # the most that a perception keeps
GPU_MOVES, GPU_VALUES = 2**19, 2**25  # the most in a batch on a GPU, over all anchors
BATCH_COPIES = 4.5  # of the steps: flattened, stacked, and as the actor and the critics see them


class OnPolicySettings(BuiltInSettings):
    keeps_step_limit: ClassVar[bool] = True
    learns_std: ClassVar[bool] = True
    can_perceive: ClassVar[bool] = True

    hidden: Annotated[tuple[Count, ...], Field(min_length=1)] = (64, 64)
    """The actor's tanh layers."""
    critic_hidden: tuple[Count, ...] = (64, 64)
    """Each critic's ReLU layers."""
    embedding: Whole = 8
    """The width of the agent-id embedding."""
    lr: Positive = 3e-3
    """Adam's step size."""
    gamma: Share = 0.95
    """The discount in training. That of reported returns is `env.discount`."""
    gae: Share = 0.7
    """The λ of advantage estimation."""
    steps: Count = 2048
    """About how many steps, in whole episodes, make one batch for one anchor."""
    rounds: Count = 4
    """Batches played and learned from per generation."""
    epochs: Count = 2
    """Passes over each batch."""
    minibatches: Count = 4
    """Updates per pass."""
    clip: Share = 0.2
    """How far PPO lets a probability ratio move."""
    entropy: Weight = 0.01
    """The weight of the actor's entropy."""
    value_weight: Positive = 0.5
    """The weight of the critics' loss."""
    max_grad_norm: Positive = 0.5
    """Each network's gradient is clipped to this length."""
    std: Annotated[Positive, Field(le=1)] = 0.5
    """The first standard deviation of continuous actions, which span -1 to 1. It is learned."""
    min_std: Annotated[Positive, Field(le=1)] = 0.01
    """The floor under that standard deviation."""
    objective_weight: Weight = 1.0
    """The weight of the team's objectives, under its preference, beside the task reward."""
    guide_weight: Weight = 0.2
    """λ2, the weight of an agent's own rewards."""
    replicas: Replicas = by_environment()
    """Copies that share each batch, and average their gradients; by default from `width`."""

    @property
    def copies(self) -> int:
        return self.replicas or 1

    def widened(self, spec: EnvSpec, width: int, blocks: int) -> Self:
        """Costly episodes go to all ranks in any case, and leave little to learn in parallel."""
        if not spec.has_cheap_steps and self.copies > 1:
            raise EnvError(
                f"replicas is {self.copies}, but those of {self.name} need a compiled task. Leave "
                "it out: all ranks then play this environment's episodes"
            )
        ranks = width - 1 if spec.has_cheap_steps and width > DEFAULT_WIDTH else 1
        return self.with_defaults({"replicas": min(max(ranks // blocks, 1), USEFUL_REPLICAS)})

    def gpu_sizes(self, spec: EnvSpec, anchors: int, written: Collection[str]) -> dict[str, Any]:
        """As with replicas, a larger batch takes longer steps."""
        if self.perceives or self.copies > 1:
            return {}
        moves = min(GPU_MOVES, GPU_VALUES // spec.observation_width)
        steps = max(moves // (anchors * len(spec.seats)), self.steps)
        if "steps" in written:
            steps = self.steps
        return {"steps": steps, "lr": self.lr * min(math.sqrt(steps / self.steps), LONGEST_STEP)}

    def of_a_replica(self) -> Self:
        """The settings by which each one learns."""
        shares = on_policy_shares(self.copies)
        update = {"steps": part(self.steps, shares.steps), "lr": self.lr * shares.lr}
        return self.model_copy(update=update)

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        return {} if spec.has_cheap_steps else dict(COSTLY)

    def architecture(self, spec: EnvSpec, role: int) -> Architecture:
        actions = spec.roles[role].actions
        head = Architecture(
            sizes=(spec.roles[role].observation_size, *self.hidden, actions.size),
            discrete=actions.kind == "discrete",
            agents=spec.seat_roles.count(role) if self.embedding else 0,
            embedding=self.embedding,
        )
        return head.behind(self.perception(spec, role))

    def perceived_moves(self, spec: EnvSpec, role: int) -> int:
        """The latest moves, from which one anchor's perception learns."""
        batch = math.ceil(self.steps * moves_per_step(spec, role))
        return max(min(PERCEIVED_BATCHES * batch, PERCEIVED_VALUES // spec.observation_width), 1)

    def own_steps(self, length: float) -> float:
        return self.rounds * self.copies * max(self.of_a_replica().steps, length)

    def footprint(self, spec: EnvSpec, block: Block) -> int:
        return self.copies * self._state_bytes(spec, block)

    def memory_use(self, spec: EnvSpec, block: Block, workload: Workload) -> MemoryUse:
        """Every block's episodes may be played before the first block learns from its own."""
        length = planned = workload.episode_steps
        if workload.lessons * self.rounds == 1:  # a first batch is sized before any episode ends
            planned = spec.horizon or self.steps
        steps = len(block.preferences) * self.batch_steps(planned) * length / planned
        played = steps * team_step_bytes(spec)
        trajectories = played / 2 * (1 + 1 / length)  # each observation is there once
        units = 2 * sum(self.hidden) + sum(self.critic_hidden)
        activations = 4 * steps * spec.seat_roles.count(block.role) * units
        kept = self.footprint(spec, block)
        if perception := self.perception(spec, block.role):
            moves = self.copies * self.of_a_replica().perceived_moves(spec, block.role)
            kept += len(block.preferences) * moves * move_bytes(spec, block.role) // 2
            played *= 1 + perception.learned / spec.observation_width
        return MemoryUse(
            held=kept + trajectories,
            saved=kept,
            working=BATCH_COPIES * played + activations,
        )

    def batch_steps(self, length: float) -> float:
        """One anchor's, where an episode takes `length` steps."""
        return self.copies * math.ceil(self.of_a_replica().steps / length) * length

    def _critic_inputs(self, spec: EnvSpec) -> list[int]:
        """By critic: one on everyone's observations, and one on an agent's."""
        return [len(spec.seats) * spec.observation_width, spec.observation_width]

    def _state_bytes(self, spec: EnvSpec, block: Block) -> int:
        """Each network has weights, Adam's two moments and a gradient."""
        networks = [self.architecture(spec, block.role)]
        networks += [
            Architecture(sizes=(inputs, *self.critic_hidden, 1))
            for inputs in self._critic_inputs(spec)
        ]
        normalisers = normaliser_bytes((len(spec.seats) + 1) * spec.observation_width)
        return 4 * len(block.preferences) * sum(map(network_bytes, networks)) + normalisers


class PpoSettings(OnPolicySettings):
    builder: ClassVar[str] = "ppo"
    central: ClassVar[bool]

    task_weight: Weight = 1.0
    """The weight of the task reward."""

    def _critic_inputs(self, spec: EnvSpec) -> list[int]:
        joint, local = super()._critic_inputs(spec)
        return [joint if self.central else local]


class IppoSettings(PpoSettings):
    """PPO with a critic on each agent's own observation"""

    central: ClassVar[bool] = False
    name: str = "ippo"


class MappoSettings(PpoSettings):
    """PPO with a critic on all agents' observations"""

    central: ClassVar[bool] = True
    name: str = "mappo"
