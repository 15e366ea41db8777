import errno
import itertools
import os

import numpy as np
import pytest

from maple_evo.archive import checkpoint
from maple_evo.archive.errors import ArchiveError, WriteError


def parts(value):
    tree = {"list": [1, {"deep": np.full(3, value, np.float32)}], "none": None, "big": 2**70}
    return {"engine": tree, "block0": {"empty": np.zeros((0, 2)), "nan": float("nan")}}


def test_a_commit_replaces_the_last_and_spares_other_files(tmp_path):
    (tmp_path / "notes.txt").touch()
    checkpoint.commit(tmp_path, 1, parts(1))
    checkpoint.commit(tmp_path, 2, parts(2))
    np.testing.assert_equal(checkpoint.load(tmp_path), parts(2))
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "generation2-block0.h5", "generation2-engine.h5", "manifest.json", "notes.txt",
    ]  # fmt: skip


@pytest.mark.parametrize("failing", range(6))
def test_a_failure_at_any_write_leaves_one_whole_checkpoint(tmp_path, monkeypatch, failing):
    checkpoint.commit(tmp_path, 1, parts(1))
    calls = itertools.count()

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(WriteError, match="No space left"):
        checkpoint.commit(tmp_path, 2, parts(2))
    np.testing.assert_equal(checkpoint.load(tmp_path), parts(2 if failing == 5 else 1))
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("name", ["generation1-block0.h5", "manifest.json"])
def test_damage_is_named(tmp_path, name):
    checkpoint.commit(tmp_path, 1, parts(1))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9] + bytes([7] * 9))
    with pytest.raises(ArchiveError, match=f"{name} is .*damaged"):
        checkpoint.load(tmp_path)


def test_objects_are_never_pickled(tmp_path):
    with pytest.raises(TypeError, match="not set"):
        checkpoint.commit(tmp_path, 1, {"engine": {"seen": {1}}})
