"""Files that are either whole and new, or as they were."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import h5py

from maple_evo.archive.errors import WriteError


def hdf5_bytes(fill: Callable[[h5py.File], None]) -> memoryview:
    """Built in memory, because h5py swallows write errors, or crashes, on a full disk."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        fill(file)
    return buffer.getbuffer()


def replace_file(path: Path, content: bytes | memoryview) -> None:
    """The caller holds the lock that covers `path`, so one temporary name is enough."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise WriteError(
            f"cannot write {path}: {error.strerror}. Everything saved before is intact; "
            "fix the cause and run the same command again"
        ) from None


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
