"""Lends the global random generators to a third-party environment, and takes them back."""

import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def lent_generators(seed: int) -> Iterator[None]:
    """Inside, `random` and `np.random` follow from `seed`. Afterwards they are as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def generator_states() -> bytes:
    """It changes with any draw from `random`, `np.random` or, if that is loaded, torch."""
    torch = sys.modules.get("torch")
    of_torch = torch.get_rng_state().numpy() if torch else None
    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False), of_torch))  # noqa: NPY002
