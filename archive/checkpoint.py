"""Checkpoints: one file per part, made real by a manifest that is renamed into place last.

A part is nested dicts whose leaves are arrays or JSON values. Nothing is pickled.
"""

import functools
import io
import json
import math
import re
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from maple_evo.archive import upgrades
from maple_evo.archive.durable import hdf5_bytes, replace_file
from maple_evo.archive.errors import ArchiveError
from maple_evo.archive.layout import FORMAT_VERSION
from maple_evo.archive.state import Tree
from maple_evo.archive.store import check_version

MANIFEST = "manifest.json"
LARGE, SMALL, SMALL_BYTES = "$array", "$small array", 65_536
_PART = re.compile(r"\.?generation\d+-\w+\.h5(\.partial)?")


class PartFile(NamedTuple):
    """A part on disk. Learners' parts are written and read by the ranks that hold them."""

    path: Path
    crc32: int

    @classmethod
    def written(cls, path: Path, tree: Tree) -> "PartFile":
        content = hdf5_bytes(functools.partial(_write_tree, tree=tree))
        replace_file(path, content)
        return cls(path, zlib.crc32(content))

    def read(self) -> Tree:
        content = self.path.read_bytes() if self.path.is_file() else None
        if content is None or zlib.crc32(content) != self.crc32:
            raise ArchiveError(f"{self.path} is missing or damaged, so the run cannot resume")
        with h5py.File(io.BytesIO(content), "r") as root:
            return _read_tree(root)


Parts = Mapping[str, Tree | PartFile]


def free_paths(folder: Path, generation: int) -> Callable[[str], Path]:
    """-> what gives a new part, by its name, a path that no committed file has"""
    taken = {file["name"] for file in _committed(folder)[1].values()}

    def path_for(part: str) -> Path:
        name = f"generation{generation}-{part}.h5"
        return folder / (f"generation{generation}-{part}_again.h5" if name in taken else name)

    return path_for


def commit(folder: Path, generation: int, parts: Parts) -> None:
    """These parts take the place of all that is committed, whose files stay until they have."""
    _commit(folder, generation, parts, kept={})


def amend(folder: Path, generation: int, parts: Parts) -> None:
    """Add these parts to what is committed, or replace those of their names."""
    version, files = _committed(folder)
    if version < FORMAT_VERSION:  # one manifest has one format
        commit(folder, generation, load(folder) | dict(parts))
    else:
        _commit(folder, generation, parts, kept=files)


def _commit(folder: Path, generation: int, parts: Parts, kept: Tree) -> None:
    path_for, files = free_paths(folder, generation), dict(kept)
    try:
        for name, part in parts.items():
            file = part if isinstance(part, PartFile) else PartFile.written(path_for(name), part)
            files[name] = {"name": file.path.name, "crc32": file.crc32}
        manifest = {"format_version": FORMAT_VERSION, "generation": generation, "files": files}
        replace_file(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    finally:
        _remove_uncommitted(folder)


def load(folder: Path, unread: tuple[str, ...] = ()) -> dict[str, Any]:
    """-> the committed parts; none if there is no checkpoint.

    Those whose names start with one of `unread` come as a PartFile, unless they need an upgrade.
    """
    parts, (version, files) = dict[str, Any](), _committed(folder)
    for name, entry in files.items():
        file = PartFile(folder / entry["name"], entry["crc32"])
        parts[name] = file if version == FORMAT_VERSION and name.startswith(unread) else file.read()
    return upgrades.checkpoint(parts, version)


def _committed(folder: Path) -> tuple[int, dict[str, Any]]:
    """-> the format version, and the files by part"""
    path = folder / MANIFEST
    if not path.exists():
        return FORMAT_VERSION, {}
    try:
        manifest = json.loads(path.read_bytes())
        version, files = int(manifest["format_version"]), manifest["files"]
    except (ValueError, LookupError, TypeError):
        raise ArchiveError(f"{path} is damaged, so the run cannot resume") from None
    check_version(path, version)
    return version, files


def _remove_uncommitted(folder: Path) -> None:
    committed = {file["name"] for file in _committed(folder)[1].values()}
    for path in folder.iterdir():
        if _PART.fullmatch(path.name) and path.name not in committed:
            path.unlink()


def _write_tree(group: h5py.Group, tree: Tree) -> None:
    """The tree's shape and plain values go into one JSON text, which refers to the arrays.

    Small arrays share one dataset, since making a dataset costs as much as 100 KB of data.
    """
    small = bytearray()

    def store(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray) or array.dtype.hasobject:
            raise TypeError(f"state may hold arrays and JSON values, not {type(array).__name__}")
        if array.nbytes < SMALL_BYTES:
            place = [len(small), array.dtype.str, array.shape]
            small.extend(array.tobytes())
            return {SMALL: place}
        name = str(len(group))
        group[name] = array
        return {LARGE: name}

    group["tree"] = json.dumps(tree, default=store)
    group["small"] = np.frombuffer(small, np.uint8)


def _read_tree(group: h5py.Group) -> Tree:
    small = group["small"][()] if "small" in group else b""

    def fetch(node: Tree) -> Any:
        if list(node) == [LARGE]:
            return group[node[LARGE]][...]
        if list(node) == [SMALL]:
            start, dtype, shape = node[SMALL]
            return np.frombuffer(small, dtype, math.prod(shape), start).reshape(shape).copy()
        return node

    return json.loads(group["tree"][()], object_hook=fetch)
