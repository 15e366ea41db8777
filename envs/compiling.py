"""Compiles a kernel once per machine, and again whenever any code inside it changes."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(kernel: Kernel, *parts: Any) -> Kernel:
    """Compile `kernel`, which calls into the files of `parts` and allocates nothing.

    numba's disk cache watches only the kernel's own file, so it would go on running the old
    version of an edited task. It is keyed by name, so the name gets a digest of those files.
    """
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.__name__.encode() + Path(inspect.getfile(part)).read_bytes())
    kernel.__qualname__ = f"{kernel.__name__}_{digest.hexdigest()[:16]}"
    return numba.njit(kernel, cache=True, error_model="numpy", _nrt=False)
