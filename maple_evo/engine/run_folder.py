"""A run's folder: one run at a time, its checkpoint, and the files that users read."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from maple_evo.archive import checkpoint, store
from maple_evo.archive.checkpoint import Parts
from maple_evo.archive.contents import Contents, Entry
from maple_evo.archive.durable import replace_file, sync_folder
from maple_evo.archive.errors import WriteError
from maple_evo.archive.locks import Lock
from maple_evo.archive.state import Tree
from maple_evo.errors import InputError
from maple_evo.output.picture import front_png
from maple_evo.output.tables import Table

JOURNALLED = "lessons_"  # before the name of a learner's part that is newer than the generation's


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = path / store.FILE_NAME
        self._history, self._picture = path / "history.csv", path / "front.png"
        self._timing = path / "timing.json"
        self._checkpoint = path / "checkpoint"
        self._lock = Lock(path / ".run.lock")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            self._checkpoint.mkdir(parents=True, exist_ok=True)
            sync_folder(self.path)
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"{self.path} is in use by a run that is still going; wait for it, stop it, "
                "or set another `output`"
            ) from None
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"output: cannot use {self.path} as a folder: {error.strerror}"
            ) from None
        except OSError as error:
            raise WriteError(f"cannot write in {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            self._lock.release()

    def _check_claim(self) -> None:
        if self._lock.is_lost():
            raise WriteError(
                f"this run stood still for so long that another took over {self.path}, "
                "so it stops and leaves the folder to that one"
            )

    def has_checkpoint(self) -> bool:
        return (self._checkpoint / checkpoint.MANIFEST).exists()

    def checkpoint(self) -> dict[str, Tree]:
        return checkpoint.load(self._checkpoint, unread=("block", JOURNALLED))

    def load(self) -> dict[str, Tree]:
        """-> the last checkpoint, for a run that is to go on from it"""
        parts = self.checkpoint()
        if not parts:
            self._check_empty()
        if self.archive.exists():
            store.read(self.archive)  # find damage now, and not at the first checkpoint
        return parts

    def check_unused(self) -> None:
        """A new run may overwrite nothing."""
        if self.has_checkpoint():
            raise InputError(f"another run has just begun in {self.path}; set another `output`")
        self._check_empty()

    def _check_empty(self) -> None:
        for path in (self.archive, self._history, self._picture, self._timing):
            if path.exists():
                raise InputError(
                    f"{path} exists, but there is no checkpoint to resume from; "
                    "set another `output`, or move that file away"
                )

    def free_paths(self, generation: int) -> Callable[[str], Path]:
        """For parts that are written ahead of the `commit` or `amend` that names them."""
        self._check_claim()
        return checkpoint.free_paths(self._checkpoint, generation)

    def amend(self, generation: int, parts: Parts) -> None:
        self._check_claim()
        checkpoint.amend(self._checkpoint, generation, parts)

    def commit(self, generation: int, parts: Parts) -> None:
        self._check_claim()
        checkpoint.commit(self._checkpoint, generation, parts)

    def publish(self, contents: Contents, restate: Callable[[Contents], dict[str, Entry]]) -> None:
        """`restate` gives the saved teams' entries, from the archive as it stands."""
        self._check_claim()
        store.publish(self.archive, contents, restate)
        rows = zip(*(column.tolist() for column in contents.history.values()), strict=True)
        table = Table(list(contents.history), list(map(list, rows)))
        replace_file(self._history, f"{table.csv()}\n".encode())

    def draw(self, contents: Contents) -> None:
        replace_file(self._picture, front_png(contents))

    def note(self, timing: Mapping[str, float]) -> None:
        replace_file(self._timing, json.dumps(timing, indent=1).encode())
