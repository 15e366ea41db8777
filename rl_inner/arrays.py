"""Arrays that are NumPy's on the host, or torch's on a GPU. This module imports no torch.

Code that serves both is written in the array API's terms, with `xp = namespace(array)`. Values
cross between the two only through `beside` and `on_host`.
"""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = Any
HOST = np.empty(0)  # for `beside`


def is_on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray | np.generic | float)


def namespace(array: Array) -> Any:
    return np if is_on_host(array) else array_namespace(array)


def beside(other: Array, values: ArrayLike | Array) -> Array:
    """The values where `other` is. The host does not wait for them to arrive."""
    if is_on_host(other):
        return np.asarray(values)
    if isinstance(values, type(other)):
        return values
    return namespace(other).from_numpy(np.array(values)).to(other.device, non_blocking=True)


def on_host(array: Array) -> NDArray[Any]:
    """This waits for all of a GPU's work so far."""
    return np.asarray(array) if is_on_host(array) else array.to("cpu", copy=True).numpy()


def places(flags: Array) -> Array:
    """The indices of the true ones. The host waits to learn how many they are."""
    return namespace(flags).nonzero(flags)[0]


def counting(other: Array, count: int) -> Array:
    """0 to `count` - 1, where `other` is."""
    return namespace(other).arange(count, device=other.device)


def rows_of(array: Array, rows: Array) -> Array:
    """array[rows], which NumPy does several times faster by `take`."""
    return array.take(rows, axis=0) if is_on_host(array) else array[rows]


def floats(array: Array) -> Array:
    """As float32, row after row."""
    if is_on_host(array):
        return np.ascontiguousarray(array, np.float32)
    return array.float().contiguous()


def doubles(array: Array) -> Array:
    xp = namespace(array)
    return xp.astype(array, xp.float64)


def integers(array: Array) -> Array:
    xp = namespace(array)
    return xp.astype(array, xp.int64)
