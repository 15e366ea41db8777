"""Random numbers that are drawn where they are used."""

from typing import Any

import numpy as np

from maple_evo.rl_inner.arrays import Array, is_on_host, namespace


class Chance:
    """Those calls of NumPy's generator that batches need, by torch on a tensor's device."""

    def __init__(self, rng: np.random.Generator, tensor: Array) -> None:
        self._torch = namespace(tensor)
        generator = self._torch.Generator(tensor.device).manual_seed(int(rng.integers(2**63)))
        self._source = {"generator": generator, "device": tensor.device}

    def integers(self, high: int, size: int) -> Array:
        return self._torch.randint(high, (size,), **self._source)

    def permutation(self, count: int) -> Array:
        return self._torch.randperm(count, **self._source)

    def random(self, shape: tuple[int, ...]) -> Array:
        return self._torch.rand(shape, **self._source)

    def uniform(self, low: float, high: float, shape: tuple[int, ...]) -> Array:
        return low + (high - low) * self.random(shape)

    def standard_normal(self, shape: tuple[int, ...], dtype: type[np.float32]) -> Array:
        return self._torch.randn(shape, **self._source)


def chance_beside(array: Array, rng: np.random.Generator) -> Any:
    """`rng` itself, or a generator that it seeds on the array's device."""
    return rng if is_on_host(array) else Chance(rng, array)
