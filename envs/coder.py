"""Between an environment's own observations and actions, and a policy's flat vectors.

This file needs NumPy alone, and a role as plain data, because exported teams carry a copy of it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]

MASK = "action_mask"
# Stored policies act through these three numbers, so changing one needs a new archive format.
# An open action is WIDTH * sinh(GROWTH * u), which reaches 109. Exploration often plays u = ±1, and
# with a reach of 1,000 the rewards earned there hid all others from TD3's critics.
WIDTH, GROWTH = 4.0, 4.0
SATURATED = 0.999  # squashed scores past this tie, or the last bits of a tanh would make the choice


class MisfitError(ValueError):
    """A value does not fit the space that it should come from."""


class Choices:
    """A Discrete, MultiDiscrete or MultiBinary action: the best legal output of each group."""

    takes_masks = True

    def __init__(self, space: Mapping[str, Any]) -> None:
        self.space, self.size = space, sum(space["groups"])
        self.spans = list(pairwise(accumulate(space["groups"], initial=0)))
        self._firsts = np.array([first for first, _ in self.spans], int)
        self._starts = np.array(space["starts"])
        self._binary = set(space["groups"]) == {2} and space["dtype"] == "int8"

    def mask(self, given: Any, out: Flags) -> None:
        """`given` has a flag for each choice, or MultiBinary's 0, 1 or 2 (either) for each bit."""
        flags = _side_by_side(given)
        if self._binary and len(flags) == len(self.spans):
            out[0 : self.size : 2], out[1 : self.size : 2] = flags != 1, flags != 0
            return
        if len(flags) != self.size:
            raise MisfitError(f"has {self.size} actions, but a mask of {len(flags)}")
        out[: self.size] = flags
        # Where nothing is legal, Gymnasium takes the first choice.
        if len(self.spans) > 1:
            out[self._firsts] |= ~np.logical_or.reduceat(out[: self.size], self._firsts)
        elif not np.count_nonzero(flags):
            out[0] = True

    def actions(self, unit: Floats, masks: Flags | None) -> Any:
        if masks is not None and np.count_nonzero(masks) < masks.size:
            unit = np.where(masks, unit, -np.inf)
        best = [unit[:, first:stop].argmax(axis=1) for first, stop in self.spans]
        values = np.array(best).T + self._starts
        if not self.space["shape"]:
            return values[:, 0].tolist()
        return values.astype(self.space["dtype"]).reshape(len(unit), *self.space["shape"])


class Values:
    """A Box action. An output u in [-1, 1] becomes `origin + width * u` between two bounds, and
    `origin + width * sinh(shift + gain * u)` where a side is open."""

    takes_masks = False

    def __init__(self, space: Mapping[str, Any]) -> None:
        self.space, self.size = space, len(space["low"])
        bounds = list(zip(space["low"], space["high"], strict=True))
        self.open = np.array([None in pair for pair in bounds], np.bool_)
        terms = np.array([_mapping(*pair) for pair in bounds]).reshape(self.size, 4)
        self.origin, self.width, self.shift, self.gain = terms.T.copy()
        self.whole = "int" in space["dtype"]
        least, most = _limits(space["dtype"])
        self.low = np.array([least if low is None else low for low, _ in bounds])
        self.high = np.array([most if high is None else high for _, high in bounds])
        self._any_open = bool(self.open.any())
        self._as_given = not self.whole and set(bounds) == {(-1, 1)}

    def actions(self, unit: Floats, masks: Flags | None) -> Any:
        values: Any = unit[:, : self.size]
        if self._any_open:
            values = np.where(self.open, np.sinh(self.shift + self.gain * values), values)
        if not self._as_given:
            values = np.minimum(np.maximum(self.origin + self.width * values, self.low), self.high)
            if self.whole:
                values = values.round()
        return values.astype(self.space["dtype"]).reshape(len(unit), *self.space["shape"])

    def slopes(self, actions: Any) -> Any:
        """actions: [rows, size] -> how fast each changes with its output"""
        return np.where(
            self.open, self.gain * np.hypot(self.width, actions - self.origin), self.width
        )


class Nested:
    """A Dict or Tuple action. The outputs of its parts lie side by side."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        self._keys = space["nesting"]["keys"]  # None for a Tuple
        self._squashed = space["kind"] == "box"
        self._parts = [_action_coder(part) for part in space["nesting"]["parts"]]
        edges = list(accumulate((part.size for part in self._parts), initial=0))
        self._columns = [slice(first, stop) for first, stop in pairwise(edges)]
        self.size: int = edges[-1]
        self.takes_masks: bool = any(part.takes_masks for part in self._parts)

    def mask(self, given: Any, out: Flags) -> None:
        """`given` has a mask or None for each part, or all of the choices' flags side by side."""
        for part, columns, mask in zip(self._parts, self._columns, self._split(given), strict=True):
            if mask is not None and not isinstance(part, Values) and part.takes_masks:
                part.mask(mask, out[columns])

    def _split(self, given: Any) -> Sequence[Any]:
        if isinstance(given, Mapping):
            if self._keys is None or not set(given) <= set(self._keys):
                parts = "a Tuple of actions" if self._keys is None else f"actions {self._keys}"
                raise MisfitError(f"has {parts}, but a mask with the keys {list(given)}")
            return [given.get(key) for key in self._keys]
        if isinstance(given, tuple | list) and len(given) == len(self._parts):
            return given
        flags, counts = _side_by_side(given), [_count_choices(part) for part in self._parts]
        if len(flags) != sum(counts):
            raise MisfitError(
                f"has {sum(counts)} discrete actions in {len(counts)} parts, "
                f"but a mask of {len(flags)}"
            )
        return np.split(flags, np.cumsum(counts)[:-1])

    def actions(self, unit: Floats, masks: Flags | None) -> Any:
        by_part = []
        for part, columns in zip(self._parts, self._columns, strict=True):
            outputs = unit[:, columns]
            if self._squashed and isinstance(part, Choices):
                outputs = np.clip(outputs, -SATURATED, SATURATED)
            by_part.append(part.actions(outputs, None if masks is None else masks[:, columns]))
        rows = [tuple(actions[row] for actions in by_part) for row in range(len(unit))]
        if self._keys is None:
            return rows
        return [dict(zip(self._keys, row, strict=True)) for row in rows]

    def children(self) -> Iterator[tuple[Any, "Choices | Values | Nested", slice]]:
        """-> each part's key or position, its coder, and its columns of the outputs"""
        keys = range(len(self._parts)) if self._keys is None else self._keys
        return zip(keys, self._parts, self._columns, strict=True)


class Leaf(NamedTuple):
    """One array or number in an action."""

    path: tuple[Any, ...]  # the keys and positions that lead to it
    coder: Choices | Values
    first: int  # its first column in a policy's output

    @property
    def name(self) -> str:
        return _place("action", self.path)

    def of(self, actions: Sequence[Any]) -> NDArray[Any]:
        """This part of each action, as one array."""
        parts = [reduce(getitem, self.path, action) for action in actions]
        return np.array(parts, self.coder.space["dtype"])


class Coder:
    def __init__(self, role: Mapping[str, Any]) -> None:
        self._parts, self.observation_size = [], 0
        for part in role["observation"]:
            groups, count = np.array(part["groups"], int), math.prod(part["shape"])
            firsts = self.observation_size + groups.cumsum() - groups
            self._parts.append((part, self.observation_size, count, groups, firsts))
            self.observation_size += int(groups.sum()) or _seen_size(part)
        self._action, self.mask_place = _action_coder(role["actions"]), role["mask"]
        self.discrete = role["actions"]["kind"] == "discrete"  # wholly, so outputs are not squashed
        self.takes_masks, self.action_size = self._action.takes_masks, self._action.size
        self.leaves = list(_leaves(self._action, (), 0))

    def observe(self, observation: Any, out: NDArray[np.floating[Any]]) -> None:
        """Write the flat observation into `out`, which holds zeros."""
        for part, at, count, groups, firsts in self._parts:
            value = observation
            try:
                for key in part["path"]:
                    value = value[key]
                flat = np.asarray(value).ravel()
                if len(flat) == count and not len(groups):
                    if "shrink" in part:
                        flat = _block_means(flat.reshape(part["shape"]), part["shrink"])
                    out[at : at + len(flat)] = flat
                    continue
            except (LookupError, TypeError, ValueError):
                raise MisfitError(f"has no numbers at {_observed(part)}") from None
            if len(flat) != count:
                raise MisfitError(
                    f"observes shape {tuple(part['shape'])}, not {np.shape(value)}, "
                    f"at {_observed(part)}"
                )
            chosen = flat.astype(int) - part["starts"]
            if np.count_nonzero((chosen < 0) | (chosen >= groups)):
                raise MisfitError(f"has {value} at {_observed(part)}, which is outside its space")
            out[firsts + chosen] = 1

    def mask(self, observation: Any, info: Mapping[str, Any] | None, out: Flags) -> None:
        """Write which discrete actions are legal into `out`, which starts out all true."""
        holder = observation if self.mask_place == "observation" else info or {}
        if self.takes_masks and (given := holder.get(MASK)) is not None:
            assert not isinstance(self._action, Values)
            self._action.mask(given, out)

    def actions(self, unit: Floats, masks: Flags | None = None) -> Any:
        """unit: [agents, width], in [-1, 1] or one-hot -> each agent's own kind of action

        With `masks` of the same shape, only legal choices are made.
        """
        return self._action.actions(unit, masks)


def _seen_size(part: Mapping[str, Any]) -> int:
    blocks = part.get("shrink", [1] * len(part["shape"]))
    pairs = zip(part["shape"], blocks, strict=True)
    return math.prod(math.ceil(side / block) for side, block in pairs)


def _block_means(picture: NDArray[Any], blocks: Sequence[int]) -> Floats:
    """-> flat. The last block along an axis may be shorter than the others."""
    for axis, block in enumerate(blocks):
        if block > 1:
            lines = np.moveaxis(picture, axis, 0)
            totals = lines[::block].astype(np.float32)
            counts = np.ones(len(totals), np.float32)
            for offset in range(1, block):
                further = lines[offset::block]
                totals[: len(further)] += further
                counts[: len(further)] += 1
            picture = np.moveaxis((totals.T / counts).T, 0, axis)
    return picture.ravel()


def _action_coder(space: Mapping[str, Any]) -> Choices | Values | Nested:
    if space.get("nesting"):
        return Nested(space)
    return Choices(space) if space["kind"] == "discrete" else Values(space)


def _leaves(coder: Choices | Values | Nested, path: tuple[Any, ...], first: int) -> Iterator[Leaf]:
    if isinstance(coder, Nested):
        for key, part, columns in coder.children():
            yield from _leaves(part, (*path, key), first + columns.start)
    else:
        yield Leaf(path, coder, first)


def _count_choices(coder: Choices | Values | Nested) -> int:
    return sum(leaf.coder.size for leaf in _leaves(coder, (), 0) if leaf.coder.takes_masks)


def _side_by_side(mask: Any) -> NDArray[Any]:
    """The numbers of an array, or of tuples or lists of arrays to any depth, in one row."""
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        return np.concatenate([_side_by_side(part) for part in mask])
    flags = np.asarray(mask).ravel()
    if flags.dtype.kind not in "biuf":
        raise MisfitError(f"has {mask!r} in its mask, where an array of numbers should be")
    return flags


def _mapping(low: float | None, high: float | None) -> tuple[float, float, float, float]:
    """-> origin, width, shift and gain, as `Values` uses them"""
    if low is not None and high is not None:
        return (high + low) / 2, (high - low) / 2, 0, 0
    # A single bound takes the origin's place. A large one also tells the size of the values.
    if low is not None:
        return low, max(abs(low), WIDTH), GROWTH / 2, GROWTH / 2
    if high is not None:
        return high, max(abs(high), WIDTH), -GROWTH / 2, GROWTH / 2
    return 0, WIDTH, 0, GROWTH


def _limits(dtype: str) -> tuple[float, float]:
    """The least and the greatest float64 that a type can hold."""
    if "int" not in dtype:
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    limits = np.iinfo(dtype)
    most = float(limits.max)
    return float(limits.min), most if most <= limits.max else math.nextafter(most, 0)


def _place(whole: str, path: Sequence[Any]) -> str:
    return whole + "".join(f"[{key!r}]" for key in path)


def _observed(part: Mapping[str, Any]) -> str:
    return _place("observation", part["path"])
