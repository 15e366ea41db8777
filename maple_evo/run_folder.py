"""A run's folder: one run at a time, its checkpoint, and the files that users read."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from maple_evo.archive import checkpoint, store
from maple_evo.archive.contents import Contents
from maple_evo.archive.durable import replace_file, sync_folder
from maple_evo.archive.errors import WriteError
from maple_evo.errors import InputError
from maple_evo.picture import front_png


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = path / store.FILE_NAME
        self._history, self._picture = path / "history.csv", path / "front.png"
        self._timing = path / "timing.json"
        self._checkpoint = path / "checkpoint"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The kernel holds the lock, so it ends with the process however that ends."""
        lock = FileLock(self.path / ".run.lock", blocking=False)
        try:
            self._checkpoint.mkdir(parents=True, exist_ok=True)
            sync_folder(self.path)
            lock.acquire()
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
            lock.release()

    def load(self) -> dict[str, checkpoint.Tree]:
        """-> the last checkpoint; nothing for a new run, which may overwrite nothing."""
        parts = checkpoint.load(self._checkpoint)
        for path in (self.archive, self._history, self._picture, self._timing):
            if path.exists() and not parts:
                raise InputError(
                    f"{path} exists, but there is no checkpoint to resume from; "
                    "set another `output`, or move that file away"
                )
        if self.archive.exists():
            store.read(self.archive)  # find damage now, and not at the first checkpoint
        return parts

    def commit(self, generation: int, parts: Mapping[str, checkpoint.Tree]) -> None:
        checkpoint.commit(self._checkpoint, generation, parts)

    def publish(self, contents: Contents) -> None:
        store.publish(self.archive, contents)
        text = io.StringIO()
        rows = zip(*(column.tolist() for column in contents.history.values()), strict=True)
        csv.writer(text).writerows([list(contents.history), *rows])
        replace_file(self._history, text.getvalue().encode())

    def draw(self, contents: Contents) -> None:
        replace_file(self._picture, front_png(contents))

    def note(self, timing: Mapping[str, float]) -> None:
        replace_file(self._timing, json.dumps(timing, indent=1).encode())
