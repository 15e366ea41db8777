"""The one action rule: policies packed for the tiled kernel, and their forward pass."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.archive.records import Policy
from maple_evo.envs import stream
from maple_evo.envs.compiling import compiled
from maple_evo.rl_inner import tile
from maple_evo.rl_inner.tile import (
    LANES,
    NARROW_ROWS,
    WIDE_ROWS,
    WIDE_VECTORS,
    narrow_tile,
    wide_tile,
)

Floats = NDArray[np.float32]
WORLDS = 32  # rows in one pass; a multiple of both tiles' rows


class Bank(NamedTuple):
    """Policies side by side, each row of each layer padded to whole vectors."""

    weights: Floats
    starts: NDArray[np.int64]  # [policies], into `weights`
    depths: NDArray[np.int64]  # [policies], the number of layers
    sizes: NDArray[np.int64]  # [policies, layers + 1]
    scratch: Floats  # [2, WORLDS * pitch], activations


@register_jitable
def _padded(size: Any) -> Any:
    return (size + LANES - 1) // LANES * LANES


@functools.lru_cache(maxsize=256)
def _layout(shapes: tuple[tuple[int, ...], ...]) -> tuple[Any, Any, Any, int]:
    """-> a bank's starts (and end), depths and sizes, and the length of its scratch."""
    depths = np.array([len(shape) - 1 for shape in shapes])
    sizes = np.zeros((len(shapes), depths.max() + 1), np.int64)
    for row, shape in zip(sizes, shapes, strict=True):
        row[: len(shape)] = shape
    lengths = 2 * _padded(sizes[:, 0]) + ((sizes[:, :-1] + 1) * _padded(sizes[:, 1:])).sum(axis=1)
    return np.cumsum([0, *lengths]), depths, sizes, 2 * WORLDS * _padded(int(sizes.max()))


def pack(policies: Sequence[Policy]) -> Bank:
    starts, depths, sizes, scratch = _layout(tuple(p.architecture.sizes for p in policies))
    memory = np.zeros(starts[-1] + scratch + LANES, np.float32)
    memory = memory[-memory.ctypes.data % 64 // 4 :]  # a vector across cache lines costs two loads
    for index, policy in enumerate(policies):
        _pad_rows(policy.weights, memory[starts[index] :], sizes[index], depths[index])
    return Bank(memory, starts, depths, sizes, memory[starts[-1] :][:scratch].reshape(2, -1))


def _pad_rows(source: Floats, target: Floats, sizes: Any, depth: int) -> None:
    read = written = 0
    for layer in range(depth + 1):  # the normaliser's two rows come first
        for _ in range(sizes[layer - 1] + 1 if layer else 2):
            row, padded_row = source[read:], target[written:]
            for column in range(sizes[layer]):
                padded_row[column] = row[column]
            read, written = read + sizes[layer], written + _padded(sizes[layer])


@register_jitable
def _dense(x: Floats, layer: Floats, y: Floats, rows: int, inputs: int, stride: int) -> None:
    pitch = len(x) // WORLDS
    wide = WIDE_VECTORS * LANES
    wide_end = stride // wide * wide
    for column in range(0, wide_end, wide):
        for row in range(0, rows * pitch, WIDE_ROWS * pitch):
            wide_tile(x[row:], layer[column:], y[row + column :], inputs, stride, pitch)
    for column in range(wide_end, stride, LANES):
        for row in range(0, rows * pitch, NARROW_ROWS * pitch):
            narrow_tile(x[row:], layer[column:], y[row + column :], inputs, stride, pitch)


@register_jitable
def act(
    bank: Bank, policy: int, seat: int, observations: Floats, actions: Floats,
    noise: float, streams: Any,
) -> None:  # fmt: skip
    """Fill one seat's actions in up to WORLDS worlds.

    observations, actions: [worlds, seats, width]; streams: [worlds, seats, 1], for the noise.
    """
    worlds, sizes = len(observations), bank.sizes[policy]
    x, y = bank.scratch[0], bank.scratch[1]
    pitch = len(x) // WORLDS
    mean = bank.weights[bank.starts[policy] :]
    scale = mean[_padded(sizes[0]) :]
    for world in range(worlds):
        seen, row = observations[world, seat], x[world * pitch :]
        for i in range(sizes[0]):
            row[i] = (seen[i] - mean[i]) * scale[i]

    layer = scale[_padded(sizes[0]) :]
    for depth in range(bank.depths[policy]):
        inputs, stride = sizes[depth], _padded(sizes[depth + 1])
        _dense(x, layer, y, worlds, inputs, stride)
        x, y, layer = y, x, layer[(inputs + 1) * stride :]

    for world in range(worlds):
        action, row = actions[world, seat], x[world * pitch :]
        for i in range(sizes[bank.depths[policy]]):
            value = row[i]
            if noise > 0:
                value += np.float32(noise) * stream.normal(streams[world, seat])
            action[i] = min(max(value, np.float32(-1)), np.float32(1))


@register_jitable
def start_noise(streams: Any, seeds: Any) -> None:
    """Give each seat of each world a stream that no world's own stream shares."""
    for world in range(len(seeds)):
        for seat in range(streams.shape[1]):
            stream.start(streams[world, seat], (seat + 1) << 32 | seeds[world])


def _act_all(
    weights: Floats, starts: Any, depths: Any, sizes: Any, scratch: Floats, lineup: Any,
    observations: Floats, actions: Floats, noise: float, streams: Any,
) -> None:  # fmt: skip
    bank = Bank(weights, starts, depths, sizes, scratch)
    for seat in range(len(lineup)):
        act(bank, lineup[seat], seat, observations, actions, noise, streams)


def _start_all(streams: Any, seeds: Any) -> None:
    start_noise(streams, seeds)


_pad_rows = compiled(_pad_rows, tile)
_act_all, _start_all = compiled(_act_all, tile, stream), compiled(_start_all, stream)


class Actor:
    """One team acting from Python, in as many worlds as there are seeds (at most WORLDS)."""

    def __init__(self, bank: Bank, lineup: Any, seeds: Any, noise: float = 0.0) -> None:
        self._bank, self._lineup, self._noise = bank, lineup, float(noise)
        self._width = int(bank.sizes[lineup, bank.depths[lineup]].max())
        self._streams = np.zeros((len(seeds), len(lineup), 1), np.uint64)
        _start_all(self._streams, seeds)

    def __call__(self, observations: Floats) -> Floats:
        """observations: [worlds, seats, width] -> actions [worlds, seats, width] in [-1, 1]."""
        actions = np.zeros((*self._streams.shape[:2], self._width), np.float32)
        _act_all(*self._bank, self._lineup, observations, actions, self._noise, self._streams)
        return actions
