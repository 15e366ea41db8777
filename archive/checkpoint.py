"""Checkpoints: one file per part, made real by a manifest that is renamed into place last.

A part is nested dicts whose leaves are arrays or JSON values. Nothing is pickled.
"""

import functools
import io
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from maple_evo.archive import upgrades
from maple_evo.archive.durable import hdf5_bytes, replace_file
from maple_evo.archive.errors import ArchiveError
from maple_evo.archive.layout import FORMAT_VERSION
from maple_evo.archive.store import check_version

Tree = dict[str, Any]
MANIFEST = "manifest.json"
_PART = re.compile(r"\.?generation\d+-\w+\.h5(\.partial)?")


def commit(folder: Path, generation: int, parts: Mapping[str, Tree]) -> None:
    """`generation` must be later than the one committed, whose files stay until this one is."""
    files = {}
    try:
        for part, tree in parts.items():
            content = hdf5_bytes(functools.partial(_write_tree, tree=tree))
            name = f"generation{generation}-{part}.h5"
            replace_file(folder / name, content)
            files[part] = {"name": name, "crc32": zlib.crc32(content)}
        manifest = {"format_version": FORMAT_VERSION, "generation": generation, "files": files}
        replace_file(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    finally:
        _remove_uncommitted(folder)


def load(folder: Path) -> dict[str, Tree]:
    """-> the committed parts; none if there is no checkpoint."""
    parts, (version, files) = {}, _committed(folder)
    for part, file in files.items():
        path = folder / file["name"]
        content = path.read_bytes() if path.is_file() else None
        if content is None or zlib.crc32(content) != file["crc32"]:
            raise ArchiveError(f"{path} is missing or damaged, so the run cannot resume")
        with h5py.File(io.BytesIO(content), "r") as root:
            parts[part] = _read_tree(root)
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
    """The tree's shape and plain values go into one JSON text, which refers to the arrays."""

    def store(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray):
            raise TypeError(f"state may hold arrays and JSON values, not {type(array).__name__}")
        name = str(len(group))
        group[name] = array
        return {"$array": name}

    group["tree"] = json.dumps(tree, default=store)


def _read_tree(group: h5py.Group) -> Tree:
    def fetch(node: Tree) -> Any:
        return group[node["$array"]][...] if list(node) == ["$array"] else node

    return json.loads(group["tree"][()], object_hook=fetch)
