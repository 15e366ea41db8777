"""Policies, members, teams and scores. All are immutable, and ids follow from content."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict


def _identify(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Architecture(BaseModel):
    """A normaliser followed by tanh layers.

    The flat vector is `mean[inputs]`, `scale[inputs]`, then each layer's `weight[in, out]` and
    `bias[out]`. The first layer sees `(observation - mean) * scale`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["mlp"] = "mlp"
    sizes: tuple[int, ...]  # inputs, hidden layers, actions

    @property
    def normaliser_size(self) -> int:
        return 2 * self.sizes[0]

    @property
    def size(self) -> int:
        return self.normaliser_size + sum((a + 1) * b for a, b in pairwise(self.sizes))


@dataclass(frozen=True)
class Origin:
    kind: Literal["anchor", "variant"]
    anchor: int
    generation: int
    parent: str = ""  # the policy that this one was trained or sampled from


@dataclass(frozen=True, eq=False)
class Policy:
    architecture: Architecture
    weights: NDArray[np.float32]  # [architecture.size]

    def __post_init__(self) -> None:
        if self.weights.shape != (self.architecture.size,):
            raise ValueError(f"{self.weights.shape} weights do not fit {self.architecture}")
        own = self.weights.astype("<f4")
        own.flags.writeable = False
        object.__setattr__(self, "weights", own)

    @cached_property
    def id(self) -> str:
        described = f"{self.architecture.kind}{list(self.architecture.sizes)}"
        return _identify(described.encode() + self.weights.tobytes())

    @property
    def normaliser(self) -> NDArray[np.float32]:
        """-> [2, inputs]: mean and scale."""
        return self.weights[: self.architecture.normaliser_size].reshape(2, -1)

    @property
    def parameters(self) -> NDArray[np.float32]:
        """The weights that training and variation may change: all but the normaliser."""
        return self.weights[self.architecture.normaliser_size :]

    def with_parameters(self, parameters: NDArray[np.floating]) -> "Policy":
        return Policy(self.architecture, np.concatenate([self.normaliser.ravel(), parameters]))

    def layers(self) -> list[NDArray[np.float32]]:
        """-> per layer [in + 1, out]: the weight matrix, with the bias as its last row."""
        layers, rest = [], self.parameters
        for inputs, outputs in pairwise(self.architecture.sizes):
            layers.append(rest[: (inputs + 1) * outputs].reshape(-1, outputs))
            rest = rest[layers[-1].size :]
        return layers


@dataclass(frozen=True)
class Member:
    """What fills a seat. Agent and preference matter only to a network that agents share."""

    policy: str
    role: int = 0
    agent: int = 0
    preference: tuple[float, ...] = ()

    @cached_property
    def id(self) -> str:
        if not self.agent and not self.preference:
            return self.policy
        return _identify(f"{self.policy} {self.agent} {list(self.preference)}".encode())

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Member":
        """The inverse of `asdict`, after a trip through JSON."""
        return cls(**{**state, "preference": tuple(state["preference"])})


@dataclass(frozen=True)
class Team:
    members: tuple[Member, ...]  # one per seat

    @cached_property
    def id(self) -> str:
        return _identify(" ".join(member.id for member in self.members).encode())

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Team":
        return cls(tuple(map(Member.restored, state["members"])))


@dataclass(frozen=True, eq=False)
class Scores:
    """One team's episodes: raw, undiscounted returns."""

    seeds: NDArray[np.int64]  # [episodes]
    returns: NDArray[np.float64]  # [episodes, objectives]
    steps: NDArray[np.int64]  # [episodes]

    @property
    def episodes(self) -> int:
        return len(self.seeds)

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        return self.returns.mean(axis=0)

    @property
    def stderr(self) -> NDArray[np.float64]:
        return self.returns.std(axis=0, ddof=1) / math.sqrt(self.episodes)

    def columns(self) -> dict[str, NDArray[Any]]:
        """The per-episode arrays, by the names that the constructor takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def latest(self, episodes: int) -> "Scores":
        return Scores(**{name: values[-episodes:] for name, values in self.columns().items()})

    def signed(self, signs: NDArray[np.float64]) -> "Scores":
        """Flip the minimised objectives. Adding zero keeps -0.0 out of reports."""
        return Scores(**{**self.columns(), "returns": self.returns * signs + 0.0})

    @staticmethod
    def pooled(parts: Sequence["Scores"]) -> "Scores":
        if len(parts) == 1:
            return parts[0]
        columns = [part.columns() for part in parts]
        return Scores(**{name: np.concatenate([c[name] for c in columns]) for name in columns[0]})
