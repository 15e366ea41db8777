"""A policy: an architecture and one flat vector, which together decide all of its behaviour.

`Architecture.layers` is the one description of the network. The flat vector's layout follows from
it, and each back end (the compiled kernel, torch, NumPy, ONNX) runs a policy by interpreting it.
"""

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from maple_evo.archive.layers import Activation, Dense, Shapes, shapes_of
from maple_evo.archive.perception import Description, Perception

# What a layer can read, besides the outputs of earlier layers, which go by those layers' names.
OBSERVATION = "observation"  # or a perception's features, after the normaliser
EMBEDDING = "embedding"  # the agent's row of the id embedding
TEAM_PREFERENCE = "team_preference"  # the weights on the objectives that the team was given
PREFERENCE = "preference"  # the agent's own weights at this step, which its planner decides


def identify(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _mlp(name: str, reads: tuple[str, ...], sizes: Sequence[int]) -> list[Dense]:
    """Dense layers `name.0`, `name.1` and so on, with tanh after all but the last."""
    layers = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        activation: Activation = "linear" if index == len(sizes) - 2 else "tanh"
        layers.append(Dense(f"{name}.{index}", reads, inputs, outputs, activation))
        reads = (layers[-1].name,)
    return layers


def dense_shapes(name: str, sizes: Sequence[int]) -> Shapes:
    """The matrices of a plain stack of dense layers, such as a critic."""
    return shapes_of(_mlp(name, (), sizes))


class Planner(Description):
    """Gives an agent its own preference at each step, which the actor then takes as an input."""

    mode: Literal["learned", "same", "random"]
    objectives: PositiveInt
    hidden: tuple[PositiveInt, ...]
    encoder: PositiveInt  # the width of the actor's layer for the preference


class Architecture(Description):
    """docs/archive.md gives the forward pass."""

    sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=2)]  # observation, hidden, actions
    discrete: bool = False
    agents: NonNegativeInt = 0  # rows of the id embedding, if agents share the network
    embedding: NonNegativeInt = 0
    planner: Planner | None = None
    steered_by: NonNegativeInt = 0  # objectives, if the actor itself reads the team's preference
    perception: Perception | None = None  # whose features the rest takes as its observation

    @model_validator(mode="after")
    def _takes_the_features(self) -> Self:
        if self.perception and self.perception.features != self.sizes[0]:
            raise ValueError("its perception does not fit its first layer")
        return self

    @property
    def observed(self) -> int:
        """The width of the flat observation."""
        return self.perception.observed if self.perception else self.sizes[0]

    @property
    def head(self) -> "Architecture":
        """All that follows the perception."""
        return self.model_copy(update={"perception": None}) if self.perception else self

    def behind(self, perception: Perception | None) -> "Architecture":
        if perception is None:
            return self
        sizes = (perception.features, *self.sizes[1:])
        return self.model_copy(update={"sizes": sizes, "perception": perception})

    @property
    def objectives(self) -> int:
        """How many weights the preference of its members has; 0 if they have none."""
        return self.planner.objectives if self.planner else self.steered_by

    @property
    def planner_layers(self) -> tuple[Dense, ...]:
        """The last one gives z, and PREFERENCE ~ Dirichlet(1 + softplus(z)).

        There are none without a planner, or with a `random` one.
        """
        return _planner_layers(self)

    @property
    def actor_layers(self) -> tuple[Dense, ...]:
        """The last one gives the logits, whose tanh is the action if that is continuous."""
        return _actor_layers(self)

    @property
    def layers(self) -> tuple[Dense, ...]:
        """The head's, in the order of the flat vector. Each comes after those that it reads."""
        return self.planner_layers + self.actor_layers

    @property
    def parts(self) -> Shapes:
        """The matrices in the flat vector, in order."""
        return _parts(self)

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.parts.values()))

    def views(self, weights: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        """The `parts` of a flat vector, by name. Writing to one changes the vector."""
        views, start = {}, 0
        for name, shape in self.parts.items():
            stop = start + math.prod(shape)
            views[name], start = weights[start:stop].reshape(shape), stop
        return views


def _agent_inputs(architecture: Architecture) -> tuple[tuple[str, ...], int]:
    """-> what the first layers of both the planner and the actor read, and its width"""
    reads = (OBSERVATION, EMBEDDING) if architecture.embedding else (OBSERVATION,)
    return reads, architecture.sizes[0] + architecture.embedding


@functools.lru_cache(maxsize=256)
def _planner_layers(architecture: Architecture) -> tuple[Dense, ...]:
    planner = architecture.planner
    if planner is None or planner.mode == "random":
        return ()
    reads, width = _agent_inputs(architecture)
    sizes = (width + planner.objectives, *planner.hidden, planner.objectives)
    return tuple(_mlp("planner", (*reads, TEAM_PREFERENCE), sizes))


@functools.lru_cache(maxsize=256)
def _actor_layers(architecture: Architecture) -> tuple[Dense, ...]:
    reads, width = _agent_inputs(architecture)
    if architecture.steered_by:
        reads, width = (*reads, TEAM_PREFERENCE), width + architecture.steered_by
    layers = _mlp("actor", reads, (width, *architecture.sizes[1:]))
    planner = architecture.planner
    if planner is None:
        return tuple(layers)
    # The preference has a layer to itself, whose output joins that of the actor's first layer.
    encoder = Dense("preference.0", (PREFERENCE,), planner.objectives, planner.encoder, "tanh")
    first, second, *rest = layers
    second = replace(
        second, reads=(first.name, encoder.name), inputs=first.outputs + encoder.outputs
    )
    return (encoder, first, second, *rest)


@functools.lru_cache(maxsize=256)
def _parts(architecture: Architecture) -> Shapes:
    parts = {"normaliser": (2, architecture.sizes[0])}
    if architecture.embedding:
        parts["embedding"] = (architecture.agents, architecture.embedding)
    parts |= shapes_of(architecture.layers)
    return parts | architecture.perception.parts if architecture.perception else parts


@dataclass(frozen=True, eq=False)
class Policy:
    architecture: Architecture
    weights: NDArray[np.float32]  # [architecture.size]

    def __post_init__(self) -> None:
        if self.weights.shape != (self.architecture.size,):
            raise ValueError(f"{self.weights.shape} weights do not fit {self.architecture}")
        frozen = self.weights.astype("<f4")
        frozen.flags.writeable = False
        object.__setattr__(self, "weights", frozen)

    @functools.cached_property
    def id(self) -> str:
        described = self.architecture.model_dump_json(exclude_defaults=True)
        return identify(described.encode() + self.weights.tobytes())

    @property
    def normaliser(self) -> NDArray[np.float32]:
        """-> [2, inputs]: mean and scale."""
        return self.weights[: 2 * self.architecture.sizes[0]].reshape(2, -1)

    @property
    def parameters(self) -> NDArray[np.float32]:
        """The weights that training and variation may change: all but the normalisers."""
        return self.weights[self._variable]

    @property
    def _variable(self) -> slice:
        perception = self.architecture.perception
        return slice(self.normaliser.size, -2 * perception.observed if perception else None)

    def with_parameters(self, parameters: NDArray[np.floating]) -> "Policy":
        weights = self.weights.copy()
        weights[self._variable] = parameters
        return Policy(self.architecture, weights)

    @property
    def head(self) -> "Policy":
        """A policy that acts on this one's features."""
        head = self.architecture.head
        return Policy(head, self.weights[: head.size])

    @property
    def perception_weights(self) -> NDArray[np.float32]:
        return self.weights[self.architecture.head.size :]

    def parts(self) -> dict[str, NDArray[np.float32]]:
        return self.architecture.views(self.weights)

    def reordered(self, order: Sequence[int]) -> "Policy":
        """The same behaviour where objective i is this policy's objective `order[i]`."""
        objectives, parts = self.architecture.objectives, self.parts()
        if not objectives:
            return self
        new_order = list(order)
        for layer in self.architecture.layers:
            if layer.reads[-1] in (PREFERENCE, TEAM_PREFERENCE):
                others, by_objective = np.split(parts[layer.weight], [-objectives])
                parts[layer.weight] = np.vstack([others, by_objective[new_order]])
        if self.architecture.planner_layers:
            last = self.architecture.planner_layers[-1]
            for name in (last.weight, last.bias):
                parts[name] = parts[name][:, new_order]
        return Policy(self.architecture, np.concatenate([p.ravel() for p in parts.values()]))
