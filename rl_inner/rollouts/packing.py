"""A team's members, laid out for the compiled forward pass.

Compiled code cannot read `Architecture.layers`, so they become two tables of integers: `layers`,
with a row for each layer, and `programs`, which says for each seat which of those rows it runs.

Layers read and write one scratch matrix, with a row for each world. A row has up to three slots of
equal width. The normalised observation starts in slot 0, layers alternate between slots 0 and 1,
and an agent's preference waits in slot 2.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.layers import Dense
from maple_evo.archive.policy import (
    EMBEDDING,
    OBSERVATION,
    PREFERENCE,
    TEAM_PREFERENCE,
    Architecture,
    Policy,
)
from maple_evo.archive.records import Member
from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.kernels import tile
from maple_evo.rl_inner.kernels.tile import Floats, is_slim, padded

Integers = NDArray[np.int64]
WORLDS = 32  # rows in one pass; a multiple of both tiles' rows
CACHE_LINE = 64  # bytes

# The columns of `layers`. A member's first row is its normaliser, whose mean and scale are stored
# like the weight and bias of a layer with one input.
AT = 0  # where the layer's weights start
INPUTS, OUTPUTS = 1, 2
SOURCE, TARGET = 3, 4  # where in a row of the scratch it reads, and writes
SQUASH = 5  # whether tanh follows

# The columns of `programs`. The first three are rows of `layers`.
FIRST = 0  # the normaliser, which the planner's layers follow
ACTOR, END = 1, 2  # the actor's first layer, and one past its last
PLANNING = 3  # one of the modes below

UNPLANNED, LEARNED, SAME, RANDOM = range(4)
_PLANNING = {"learned": LEARNED, "same": SAME, "random": RANDOM}


class PackedTeam(NamedTuple):
    weights: Floats  # each row of each layer is padded to whole vectors
    layers: Integers
    programs: Integers  # one per seat
    scratch: Floats  # [WORLDS * pitch]
    pitch: int  # the length of a row of the scratch


class MemberLayers(NamedTuple):
    """A policy's layers as one member runs them, in order.

    A member's id embedding and team preference never change, so no layer here reads them:
    `member_weights` folds them into the biases.
    """

    planner: tuple[Dense, ...]
    actor: tuple[Dense, ...]


class _Layout(NamedTuple):
    layers: Integers
    programs: Integers  # one per architecture
    size: int  # of the padded weights
    pitch: int


def planning_of(architecture: Architecture) -> int:
    return _PLANNING[architecture.planner.mode] if architecture.planner else UNPLANNED


def pack(members: Sequence[Member], policies: Mapping[str, Policy]) -> PackedTeam:
    """Of each policy, the head. A member that fills several seats is stored once."""
    distinct: dict[Member, int] = {}
    lineup = [distinct.setdefault(member, len(distinct)) for member in members]
    layers, programs, size, pitch = _layout(
        tuple(policies[member.policy].architecture.head for member in distinct)
    )
    memory = _aligned_zeros(size + WORLDS * pitch)
    for member, program in zip(distinct, programs, strict=True):
        weights = _flat_weights(policies[member.policy], member)
        _pad_rows(weights, memory, layers[program[FIRST] : program[END]])
    return PackedTeam(memory, layers, programs[lineup], memory[size:][: WORLDS * pitch], pitch)


def _aligned_zeros(count: int) -> Floats:
    """At least `count`, from the start of a cache line: a vector across two costs two loads."""
    memory = np.zeros(count + CACHE_LINE // 4, np.float32)
    return memory[-memory.ctypes.data % CACHE_LINE // 4 :]


@functools.lru_cache(maxsize=256)
def member_layers(architecture: Architecture) -> MemberLayers:
    def without_constants(layer: Dense) -> Dense:
        if OBSERVATION not in layer.reads:
            return layer
        return replace(layer, reads=(OBSERVATION,), inputs=architecture.sizes[0])

    return MemberLayers(
        tuple(map(without_constants, _left_to_right(architecture.planner_layers))),
        tuple(map(without_constants, _left_to_right(architecture.actor_layers))),
    )


def _left_to_right(layers: Sequence[Dense]) -> list[Dense]:
    """Layers whose outputs are read side by side run from left to right.

    Each writes whole vectors, so its padding would overwrite a neighbour on its right.
    """
    by_name = {layer.name: layer for layer in layers}

    def ending_with(layer: Dense) -> list[Dense]:
        before = []
        for name in layer.reads:
            if name in by_name:
                before += ending_with(by_name[name])
        return [*before, layer]

    return ending_with(layers[-1]) if layers else []


def member_weights(policy: Policy, member: Member) -> dict[str, Floats]:
    """The normaliser, and then the matrices of `member_layers`."""
    architecture, parts = policy.architecture, policy.parts()
    constants = {TEAM_PREFERENCE: list(member.preference)}
    if architecture.embedding:
        constants[EMBEDDING] = list(parts["embedding"][member.agent])

    observed = architecture.sizes[0]
    for layer in architecture.layers:
        if OBSERVATION in layer.reads:  # whatever it reads after that is constant
            given = np.array([x for name in layer.reads[1:] for x in constants[name]], np.float32)
            weight = parts[layer.weight]
            parts[layer.weight] = weight[:observed]
            parts[layer.bias] = parts[layer.bias] + (given[:, None] * weight[observed:]).sum(axis=0)

    planner, actor = member_layers(architecture)
    names = [name for layer in planner + actor for name in layer.shapes]
    return {name: parts[name] for name in ("normaliser", *names)}


def _flat_weights(policy: Policy, member: Member) -> Floats:
    if not policy.architecture.embedding and not policy.architecture.objectives:
        return policy.weights  # nothing to fold or reorder
    return np.concatenate([part.ravel() for part in member_weights(policy, member).values()])


@functools.lru_cache(maxsize=256)
def _layout(architectures: tuple[Architecture, ...]) -> _Layout:
    widest = max(outputs for each in architectures for _, outputs in each.parts.values())
    encoder = max(each.planner.encoder if each.planner else 0 for each in architectures)
    slot = padded(widest) + padded(encoder)  # an encoder's output lies beside another layer's

    rows: list[list[int]] = []
    programs = []
    for architecture in architectures:
        first, (planner, actor) = len(rows), member_layers(architecture)
        rows.append(_row(inputs=1, outputs=architecture.sizes[0]))  # the normaliser
        rows += _rows(planner, slot) + _rows(actor, slot)
        if not architecture.discrete:  # the action is the tanh of the logits
            rows[-1][SQUASH] = True
        programs.append([first, len(rows) - len(actor), len(rows), planning_of(architecture)])

    size = 0
    for row in rows:
        row[AT] = size
        size += (row[INPUTS] + 1) * padded(row[OUTPUTS])
    return _Layout(np.array(rows), np.array(programs), size, slot * (3 if encoder else 2))


def _rows(layers: Sequence[Dense], slot: int) -> list[list[int]]:
    """One network's rows of `layers`, which place each output where its reader expects it."""
    on_the_right = {name for layer in layers for name in layer.reads[1:]}
    starts = {OBSERVATION: 0, PREFERENCE: 2 * slot}
    rows: list[list[int]] = []
    for layer in layers:
        source = starts[layer.reads[0]]
        if layer.name in on_the_right:
            target = rows[-1][TARGET] + rows[-1][OUTPUTS]
        else:
            target = slot if source == 0 else 0
        starts[layer.name] = target
        rows.append(_row(layer.inputs, layer.outputs, source, target, layer.activation == "tanh"))
    return rows


def _row(
    inputs: int, outputs: int, source: int = 0, target: int = 0, squash: bool = False
) -> list[int]:
    """AT is filled in once all rows are known."""
    return [0, inputs, outputs, source, target, squash]


def _pad_rows(source: Floats, target: Floats, layers: Integers) -> None:
    """Copy each layer's weight and bias to its place, in the form that `layer_output` takes."""
    for layer in layers:
        inputs, outputs, matrix = layer[INPUTS], layer[OUTPUTS], target[layer[AT] :]
        for row in range(inputs + 1):
            if row < inputs and is_slim(inputs, outputs):
                for column in range(outputs):
                    matrix[column * inputs + row] = source[column]
            else:
                padded_row = matrix[row * padded(outputs) :]
                for column in range(outputs):
                    padded_row[column] = source[column]
            source = source[outputs:]


_pad_rows = compiled(_pad_rows, tile)
