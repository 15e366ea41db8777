"""The learner contract. A learner trains a block of anchors, and knows nothing of the method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Architecture, Member, Policy
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.settings import Settings
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.experience import Experience


class DeviceError(ValueError):
    """The device in the config is not there."""


@dataclass(frozen=True)
class Block:
    """Anchors of one role that are trained as one stack."""

    role: int
    preferences: NDArray[np.float64]  # [anchors, objectives]
    seed: int


@dataclass(frozen=True)
class Lesson:
    """What a block is given for one generation."""

    experience: Experience  # its role's, from every team that explored
    scale: NDArray[np.float64]  # [objectives]; divide rewards by this before weighting them
    seed: int
    replacements: Mapping[int, Policy] = field(default_factory=dict)  # by place in the block


@dataclass(frozen=True)
class Anchors:
    """A block's anchors as they stand."""

    members: list[Member]
    policies: list[Policy]  # one per member
    metrics: dict[str, float] = field(default_factory=dict)


class Learner(Protocol):
    def anchors(self) -> Anchors: ...

    def train(self, lesson: Lesson) -> Anchors: ...

    def state(self) -> dict[str, Any]:
        """Everything that later training depends on: nested dicts of arrays and JSON values."""

    def restore(self, state: dict[str, Any]) -> None: ...


class LearnerSettings(Settings, ABC):
    """A learner's entry point. Importing it must not import torch; `build` may."""

    name: str

    @abstractmethod
    def architecture(self, spec: EnvSpec, role: int) -> Architecture: ...

    @abstractmethod
    def memory(self, spec: EnvSpec, block: Block) -> int:
        """Roughly the bytes that a block needs."""

    @abstractmethod
    def build(self, env: BatchedEnv, block: Block, device: str) -> Learner: ...
