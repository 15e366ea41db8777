"""Compiles a kernel once per machine, and again whenever any code inside it changes."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
_LIBRARIES = tuple(str(Path(inspect.getfile(library)).parent) for library in (numba, numpy))


def compiled(kernel: Kernel, *parts: Any) -> Kernel:
    """Compile `kernel`, which allocates nothing. `parts` are the functions in its closure, and
    any module that it uses but does not call by name.

    numba's disk cache watches only the kernel's own file, so it would go on running the old
    version of an edited task. It is keyed by name, so the name gets a digest of those files.
    """
    digest = hashlib.sha256(" ".join(part.__name__ for part in parts).encode())
    for file in _files([kernel, *parts]):
        digest.update(Path(file).read_bytes())
    kernel.__qualname__ = f"{kernel.__name__}_{digest.hexdigest()[:16]}"
    return numba.njit(kernel, cache=True, error_model="numpy", _nrt=False)


def _files(roots: list[Any]) -> list[str]:
    """The files of `roots`, and of every function that they name, directly or through others."""
    files: dict[str, None] = {}
    seen, waiting = set(), list(roots)
    for part in waiting:
        file = inspect.getfile(part)
        if part in seen or file.startswith(_LIBRARIES):
            continue
        seen.add(part)
        files[file] = None
        if inspect.isfunction(part):
            names = part.__code__.co_names
            named = [part.__globals__.get(name) for name in names]
            named += [vars(m).get(name) for m in named if inspect.ismodule(m) for name in names]
            named = [getattr(found, "py_func", found) for found in named]  # compiled ones too
            named = [getattr(found, "_defn", found) for found in named]  # and intrinsics
            waiting += [found for found in named if inspect.isfunction(found)]
    return list(files)
