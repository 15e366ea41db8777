"""A policy's layers: plain code for NUMBA_DISABLE_JIT, and the vector code that is compiled."""

import math
from typing import Any

from numba.extending import overload, register_jitable

from maple_evo.rl_inner.kernels.simd import TANH, scale_row
from maple_evo.rl_inner.kernels.tile import Floats, is_slim, layer_output, padded


@register_jitable
def normalise(
    observations: Floats, seat: int, size: int, terms: Floats, y: Floats, pitch: int
) -> None:
    """y = (observation - mean) * scale. `terms` has the mean, padded, and then the scale."""
    for world in range(len(observations)):
        for i in range(size):
            y[world * pitch + i] = (observations[world, seat, i] - terms[i]) * terms[
                padded(size) + i
            ]


@overload(normalise, target="cpu", jit_options={"forceinline": True}, strict=False)
def _normalise_on_cpu(*argument_types: Any) -> Any:
    def rows(
        observations: Floats, seat: int, size: int, terms: Floats, y: Floats, pitch: int
    ) -> None:
        worlds, seats, width = observations.shape
        for world in range(worlds):
            scale_row(observations, y, terms, (world * seats + seat) * width, world * pitch, size)

    return rows if argument_types[0].layout == "C" else None


@register_jitable
def dense(
    x: Floats,
    weights: Floats,
    y: Floats,
    pitch: int,
    rows: int,
    inputs: int,
    outputs: int,
    finish: int,
) -> None:
    """`layer_output`, one sum at a time."""
    # The distances from a weight to the next input's, and to the next output's.
    down, across = (1, inputs) if is_slim(inputs, outputs) else (padded(outputs), 1)
    for row in range(rows):
        for output in range(outputs):
            total = weights[inputs * padded(outputs) + output]
            for i in range(inputs):
                total += x[row * pitch + i] * weights[i * down + output * across]
            y[row * pitch + output] = math.tanh(total) if finish == TANH else total


@overload(dense, target="cpu", jit_options={"forceinline": True}, strict=False)
def _dense_on_cpu(*argument_types: Any) -> Any:
    return layer_output
