"""The compiled form of a team's perception, which runs before its actors in every step.

A policy's perception works in a scratch matrix with a row for each world. A row starts with the
normalised images and plain values, and goes on with the images' codes and the memory's state, so
that the GRU finds its inputs side by side. The gates and the convolutions' outputs follow.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from maple_evo.archive.layers import Convolution, Dense
from maple_evo.archive.perception import CLIP, Perception
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Member
from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.kernels import simd, tile
from maple_evo.rl_inner.kernels.simd import LINEAR, RELU, TANH
from maple_evo.rl_inner.kernels.tile import Floats, product, unsigned
from maple_evo.rl_inner.rollouts.forward import Flags, is_alive_anywhere
from maple_evo.rl_inner.rollouts.packing import WORLDS, Integers

HALF, LIMIT = np.float32(0.5), np.float32(CLIP)

# The columns of `layers`. A dense layer has only the first five.
AT = 0  # where its weights start, among those of its perception
SOURCE, TARGET = 1, 2  # where in a row of the scratch it reads, and writes
INPUTS, OUTPUTS = 3, 4  # for a convolution: the values in one row of a patch, and the filters
PATCH_ROWS = 5  # 0 for a dense layer
ROWS, COLUMNS = 6, 7  # of its output
LINE, STRIDE, STEP = 8, 9, 10  # an image's row in values; between patches, in rows and in values


class _Program(NamedTuple):
    """A seat's row of `programs`. Without a perception, it has only plain values."""

    values: int  # this and the next three are widths
    codes: int = 0
    state: int = 0
    gathered: int = 0  # the images and the values
    weights: int = 0  # where its stretch of that array starts
    order: int = 0  # likewise
    first: int = 0  # its first row of `layers`
    end: int = 0  # and one past its last
    gru_at: int = 0  # this and the next two are places among its weights
    mean_at: int = 0
    scale_at: int = 0


VALUES, CODES, STATE, GATHERED, WEIGHTS, ORDER, FIRST, END, GRU_AT, MEAN_AT, SCALE_AT = range(11)


class PackedSenses(NamedTuple):
    weights: Floats
    orders: Integers  # each perception's `order`
    layers: Integers
    programs: Integers  # one per seat
    scratch: Floats
    pitch: int  # the length of a row of the scratch

    def blank_features(self, worlds: int) -> Floats:
        """[worlds, seats, width], as at an episode's start. They hold the memories' states."""
        width = self.programs[:, VALUES : STATE + 1].sum(axis=1).max()
        return np.zeros((worlds, len(self.programs), width), np.float32)


class _Layout(NamedTuple):
    layers: list[list[int]]
    gru_at: int
    pitch: int


def pack_senses(members: Sequence[Member], policies: Mapping[str, Policy]) -> PackedSenses | None:
    """None if no member has a perception."""
    if not any(policies[member.policy].architecture.perception for member in members):
        return None
    weights, orders, layers = list[Floats](), list[Integers](), list[list[int]]()
    programs, pitch = {}, 0
    for name in dict.fromkeys(member.policy for member in members):
        policy = policies[name]
        perception, observed = policy.architecture.perception, policy.architecture.observed
        if perception is None:
            programs[name] = _Program(values=observed)
            continue
        layout = _layout(perception)
        programs[name] = _Program(
            values=perception.values,
            codes=perception.learned - perception.memory,
            state=perception.memory,
            gathered=len(perception.order),
            weights=sum(map(len, weights)),
            order=sum(map(len, orders)),
            first=len(layers),
            end=len(layers) + len(layout.layers),
            gru_at=layout.gru_at,
            mean_at=perception.size - 2 * observed,
            scale_at=perception.size - observed,
        )
        weights.append(policy.perception_weights)
        orders.append(perception.order)
        layers += layout.layers
        pitch = max(pitch, layout.pitch)
    # A tile's unused rows may read past the last world's row, though never write there.
    reach = max((WORLDS * row[STEP] for row in layers), default=0)
    return PackedSenses(
        weights=np.concatenate(weights),
        orders=np.concatenate(orders),
        layers=np.array(layers, np.int64).reshape(-1, STEP + 1),
        programs=np.array([programs[member.policy] for member in members], np.int64),
        scratch=np.zeros(WORLDS * pitch + reach, np.float32),
        pitch=pitch,
    )


@functools.lru_cache(maxsize=64)
def _layout(perception: Perception) -> _Layout:
    starts, end = {}, 0
    for name, width in perception.inputs.items():
        starts[name], end = end, end + width
    next_code = end
    end += perception.learned + 6 * perception.memory  # the gates of the input, and of the state
    rows, at = [], 0
    for layer in perception.layers:
        source = starts[layer.reads[0]]
        if isinstance(layer, Convolution):
            (_, columns, channels), shape = layer.image, layer.output_shape
            rows.append([
                at, source, end, layer.patch[1] * channels, layer.filters, layer.patch[0],
                shape[0], shape[1], columns * channels, layer.stride, layer.stride * channels,
            ])  # fmt: skip
            starts[layer.name] = end
            end += math.prod(shape) + WORLDS * layer.filters  # whole tiles are written
        elif isinstance(layer, Dense):
            rows.append([at, source, next_code, layer.inputs, layer.outputs, 0, 0, 0, 0, 0, 0])
            starts[layer.name], next_code = next_code, next_code + layer.outputs
        else:  # the GRU comes last
            break
        at += sum(map(math.prod, layer.shapes.values()))
    return _Layout(rows, at, end)


@register_jitable
def _affine(
    x: Floats, weights: Floats, start: Floats, y: Floats, strides: tuple[int, int, int],
    rows: int, inputs: int, outputs: int, finish: int,
) -> None:  # fmt: skip
    """y = finish(start + x @ weights). `strides` are between the rows of x, start and y."""
    all_strides = (strides[0], 1, outputs, strides[1], strides[2])
    product((x, weights, start, y, y), all_strides, rows, inputs, outputs, finish)


@register_jitable
def _squash(y: Floats, pitch: int, rows: int, width: int) -> None:
    """y = tanh(y), in vectors: a product over no inputs leaves only its finish."""
    _affine(y, y, y, y, (0, pitch, pitch), rows, 0, width, TANH)


@register_jitable
def _convolve(layer: Integers, weights: Floats, row: Floats) -> None:
    """In one world's row of the scratch. Each row of a patch adds to the sums of those above it."""
    run, filters, patch_rows = layer[INPUTS], layer[OUTPUTS], layer[PATCH_ROWS]
    bias = weights[patch_rows * run * filters :]
    for top in range(layer[ROWS]):
        y = row[layer[TARGET] + top * layer[COLUMNS] * filters :]
        for below in range(patch_rows):
            x = row[layer[SOURCE] + (top * layer[STRIDE] + below) * layer[LINE] :]
            start, start_row = (y, filters) if below else (bias, 0)
            finish = RELU if below == patch_rows - 1 else LINEAR
            _affine(
                x, weights[below * run * filters :], start, y, (layer[STEP], start_row, filters),
                layer[COLUMNS], run, filters, finish,
            )  # fmt: skip


@register_jitable
def _remember(senses: PackedSenses, program: Integers, worlds: int) -> None:
    """The GRU, which replaces the state in the scratch. σ(x) is (1 + tanh(x / 2)) / 2."""
    pitch, width, inputs = senses.pitch, program[STATE], program[VALUES] + program[CODES]
    x = senses.scratch[program[GATHERED] - program[VALUES] :]
    state = x[inputs:]
    gates, state_gates = state[width:], state[4 * width :]
    weights = senses.weights[program[WEIGHTS] + program[GRU_AT] :]
    for source, count, target in ((x, inputs, gates), (state, width, state_gates)):
        bias = weights[count * 3 * width :]
        _affine(source, weights, bias, target, (pitch, 0, pitch), worlds, count, 3 * width, LINEAR)
        weights = bias[3 * width :]
    for world in range(worlds):
        ours, theirs = gates[world * pitch :], state_gates[world * pitch :]
        for i in unsigned(2 * width):
            ours[i] = HALF * (ours[i] + theirs[i])
    _squash(gates, pitch, worlds, 2 * width)
    candidates = gates[2 * width :]
    for world in range(worlds):
        reset, new = gates[world * pitch :], candidates[world * pitch :]
        recalled = state_gates[world * pitch + 2 * width :]
        for i in unsigned(width):
            new[i] += (HALF + HALF * reset[i]) * recalled[i]
    _squash(candidates, pitch, worlds, width)
    for world in range(worlds):
        keep, new = gates[world * pitch + width :], candidates[world * pitch :]
        old = state[world * pitch :]
        for i in unsigned(width):
            old[i] = new[i] + (HALF + HALF * keep[i]) * (old[i] - new[i])


@register_jitable
def _perceive_seat(
    senses: PackedSenses, seat: int, observations: Floats, alive: Flags, features: Floats
) -> None:
    program, worlds = senses.programs[seat], len(alive)
    scratch, pitch = senses.scratch, senses.pitch
    gathered, values, codes = program[GATHERED], program[VALUES], program[CODES]
    weights, order = senses.weights[program[WEIGHTS] :], senses.orders[program[ORDER] :]
    mean, scale = weights[program[MEAN_AT] :], weights[program[SCALE_AT] :]
    for world in range(worlds):
        seen, row = observations[world, seat], scratch[world * pitch :]
        for i in unsigned(gathered):
            place = np.uint64(order[i])
            row[i] = min(max((seen[place] - mean[place]) * scale[place], -LIMIT), LIMIT)
        _copy(features[world, seat, values + codes :], row[gathered + codes :], program[STATE])

    for index in range(program[FIRST], program[END]):
        layer = senses.layers[index]
        matrix = weights[layer[AT] :]
        if layer[PATCH_ROWS]:
            for world in range(worlds):
                if alive[world, seat]:
                    _convolve(layer, matrix, scratch[world * pitch :])
        else:
            _affine(
                scratch[layer[SOURCE] :], matrix, matrix[layer[INPUTS] * layer[OUTPUTS] :],
                scratch[layer[TARGET] :], (pitch, 0, pitch), worlds, layer[INPUTS], layer[OUTPUTS],
                TANH,
            )  # fmt: skip
    if program[STATE]:
        _remember(senses, program, worlds)

    for world in range(worlds):
        if alive[world, seat]:
            seen, found = observations[world, seat], features[world, seat]
            for i in range(values):
                found[i] = seen[order[gathered - values + i]]
            _copy(scratch[world * pitch + gathered :], found[values:], codes + program[STATE])


@register_jitable(forceinline=True)
def _copy(source: Floats, target: Floats, count: int) -> None:
    for i in unsigned(count):
        target[i] = source[i]


@register_jitable
def perceive(senses: PackedSenses, observations: Floats, alive: Flags, features: Floats) -> None:
    """Renew the features of the seats that are to move, in up to WORLDS worlds."""
    for seat in range(len(senses.programs)):
        program = senses.programs[seat]
        if program[CODES] + program[STATE] == 0:
            for world in range(len(alive)):
                _copy(observations[world, seat], features[world, seat], program[VALUES])
        elif is_alive_anywhere(alive, seat):
            _perceive_seat(senses, seat, observations, alive, features)


def _perceive(
    senses: tuple[Any, ...], observations: Floats, alive: Flags, features: Floats
) -> None:
    perceive(PackedSenses(*senses), observations, alive, features)


_perceive = compiled(_perceive, tile, simd)


def perceive_now(
    senses: PackedSenses, observations: Floats, alive: Flags, features: Floats
) -> None:
    """`perceive`, called from Python."""
    _perceive(tuple(senses), observations, alive, features)
