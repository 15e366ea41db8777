"""Forward and backward passes of stacked dense networks, and Adam, compiled for the CPU.

`weights` and their gradients are [networks, parameters], and inputs and outputs are
[networks, batch, width]. A batch goes through all layers in chunks that stay in cache.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.envs.compiling import compiled
from maple_evo.rl_inner.tile import LINEAR, RELU, RELU_SLOPE, TANH, TANH_SLOPE, padded, product

Floats = NDArray[np.float32]
CHUNK = 64
# Columns of `layers`. A layer starts at AT in a row of weights, with its bias as its last row, and
# at PLACE in padded scratch. Its input starts at COLUMN of a row of activations.
AT, INPUTS, OUTPUTS, FINISH, PLACE, COLUMN = range(6)


class Chain(NamedTuple):
    """Dense layers, each feeding the next."""

    layers: NDArray[np.int64]
    pitch: int  # the length of a row of activations
    scratch: Floats  # [3, size]


def chain(layers: Sequence[tuple[int, int, int, int]]) -> Chain:
    """layers: each one's AT, INPUTS, OUTPUTS and FINISH"""
    table, place, column = [], 0, 0
    for layer in layers:
        table.append([*layer, place, column])
        place += (padded(layer[INPUTS]) + 1) * padded(layer[OUTPUTS])
        column += padded(layer[INPUTS])
    pitch = column + padded(layers[-1][OUTPUTS])
    return Chain(np.array(table), pitch, aligned(3, max(place, (CHUNK + 1) * pitch)))


def chunked(rows: int) -> int:
    return -(-rows // CHUNK) * CHUNK


def aligned(rows: int, size: int) -> Floats:
    """Uninitialised, and on cache lines if `size` is padded."""
    memory = np.empty(rows * size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: rows * size].reshape(rows, size)


@register_jitable(forceinline=True)
def _copy(source: Any, source_row: int, target: Any, target_row: int, rows: int, size: int) -> None:
    for row in range(rows):
        a, b = source[row * source_row :], target[row * target_row :]
        for column in range(size):
            b[column] = a[column]


@compiled
def forward(
    layers: Any, pitch: int, scratch: Floats, weights: Floats, x: Floats, y: Floats, kept: Floats
) -> None:
    """x and y are [networks, batch * width]. `kept` takes the activations: it is
    [networks, chunked(batch) * pitch] for `backward` to use, or else one row for one chunk."""
    first, last, own = layers[0], layers[-1], scratch[0]
    batch, keep = x.shape[1] // first[INPUTS], len(kept) == len(weights)
    keep &= kept.shape[1] >= (batch + CHUNK - 1) // CHUNK * CHUNK * pitch
    own[:] = 0
    for network in range(len(weights)):
        for layer in layers:
            size = layer[OUTPUTS]
            _copy(
                weights[network, layer[AT] :], size, own[layer[PLACE] :], padded(size),
                layer[INPUTS] + 1, size,
            )  # fmt: skip
        for top in range(0, batch, CHUNK):
            rows, seen = (
                min(CHUNK, batch - top),
                kept[network, top * pitch :] if keep else kept[0, 0:],
            )
            _copy(
                x[network % len(x), top * first[INPUTS] :],
                first[INPUTS],
                seen,
                pitch,
                rows,
                first[INPUTS],
            )
            for layer in layers:
                inputs, stride, w = layer[INPUTS], padded(layer[OUTPUTS]), own[layer[PLACE] :]
                made = seen[layer[COLUMN] + padded(inputs) :]
                arrays = (seen[layer[COLUMN] :], w, w[inputs * stride :], made, made)
                product(arrays, (pitch, 1, stride, 0, pitch), rows, inputs, stride, layer[FINISH])
            size, made = last[OUTPUTS], seen[last[COLUMN] + padded(last[INPUTS]) :]
            _copy(made, pitch, y[network, top * size :], size, rows, size)


@register_jitable
def _transpose(layer: Any, weights: Floats, target: Floats) -> None:
    inputs, outputs = layer[INPUTS], layer[OUTPUTS]
    for column in range(outputs):
        source, row = (
            weights[layer[AT] + column :],
            target[layer[PLACE] + column * padded(inputs) :],
        )
        for i in range(inputs):
            row[i] = source[np.uint64(i * outputs)]


@register_jitable
def _start(layer: Any, pitch: int, dy: Floats, seen: Floats, deltas: Floats, rows: int) -> None:
    """The gradient at the last layer's sums."""
    size, at = layer[OUTPUTS], layer[COLUMN] + padded(layer[INPUTS])
    for row in range(rows):
        given, y, delta = dy[row * size :], seen[row * pitch + at :], deltas[row * pitch + at :]
        if layer[FINISH] == LINEAR:
            for i in range(size):
                delta[i] = given[i]
        else:
            for i in range(size):
                slope = (
                    np.float32(1) - y[i] * y[i] if layer[FINISH] == TANH else np.float32(y[i] > 0)
                )
                delta[i] = given[i] * slope


@compiled
def backward(
    layers: Any, pitch: int, scratch: Floats, weights: Floats, kept: Floats, dy: Floats,
    dx: Floats, dweights: Floats,
) -> None:  # fmt: skip
    """Write the gradients `dx` and, for these layers, `dweights`. Either may be left empty."""
    transposed, sums, deltas = scratch[0], scratch[1], scratch[2]
    first, last, zeros = layers[0], layers[-1], deltas[CHUNK * pitch :]
    batch, lowest = dy.shape[1] // last[OUTPUTS], 0 if len(dx) else 1
    scratch[:] = 0
    for network in range(len(weights)):
        for index in range(lowest, len(layers)):
            _transpose(layers[index], weights[network], transposed)
        sums[:] = 0
        for top in range(0, batch, CHUNK):
            rows, seen = min(CHUNK, batch - top), kept[network, top * pitch :]
            _start(last, pitch, dy[network, top * last[OUTPUTS] :], seen, deltas, rows)
            for index in range(len(layers) - 1, -1, -1):
                layer = layers[index]
                inputs, outputs, wide = layer[INPUTS], layer[OUTPUTS], padded(layer[INPUTS])
                x, delta = seen[layer[COLUMN] :], deltas[layer[COLUMN] + wide :]
                if len(dweights):
                    stride, dw = padded(outputs), sums[layer[PLACE] :]
                    arrays, strides = (x, delta, dw, dw, dw), (1, pitch, pitch, stride, stride)
                    product(arrays, strides, inputs, rows, stride, LINEAR)
                    bias = dw[wide * stride :]
                    for row in range(rows):
                        own = delta[row * pitch :]
                        for i in range(stride):
                            bias[i] += own[i]
                if index >= lowest:
                    before = layers[index - 1, FINISH] if index else LINEAR
                    slope = (
                        TANH_SLOPE if before == TANH else RELU_SLOPE if before == RELU else LINEAR
                    )
                    arrays = (delta, transposed[layer[PLACE] :], zeros, deltas[layer[COLUMN] :], x)
                    product(arrays, (pitch, 1, wide, 0, pitch), rows, outputs, wide, slope)
            if len(dx):
                size = first[INPUTS]
                _copy(deltas, pitch, dx[network, top * size :], size, rows, size)
        for index in range(len(layers) if len(dweights) else 0):
            layer = layers[index]
            inputs, size, stride = layer[INPUTS], layer[OUTPUTS], padded(layer[OUTPUTS])
            dw, target = sums[layer[PLACE] :], dweights[network, layer[AT] :]
            _copy(dw, stride, target, size, inputs, size)
            _copy(dw[padded(inputs) * stride :], 0, target[inputs * size :], 0, 1, size)


BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


@register_jitable(fastmath={"reassoc"})
def _length(vector: Floats) -> float:
    squares = 0.0
    for i in range(len(vector)):
        squares += np.float64(vector[i]) ** 2
    return math.sqrt(squares)


@compiled
def adam(
    weights: Floats, first: Floats, second: Floats, steps: Floats, gradient: Floats, lr: float,
    max_norm: float,
) -> None:  # fmt: skip
    """One step, after clipping each network's gradient. `steps` [networks, 1] counts it."""
    for network in range(len(weights)):
        w, m, v, g = weights[network], first[network], second[network], gradient[network]
        steps[network, 0] += 1
        clip = np.float32(1 if max_norm == math.inf else min(max_norm / (_length(g) + 1e-6), 1))
        rate = np.float32(lr / (1 - BETA1 ** float(steps[network, 0])))
        unbias = np.float32(1 / (1 - BETA2 ** float(steps[network, 0])))
        for i in range(len(w)):
            slope = clip * g[i]
            m[i] += np.float32(1 - BETA1) * (slope - m[i])
            v[i] += np.float32(1 - BETA2) * (slope * slope - v[i])
            w[i] -= rate * m[i] / (math.sqrt(v[i] * unbias) + np.float32(EPSILON))
