"""How a run can end badly, and the exit status for each way."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from maple_evo.archive.errors import ArchiveError, WriteError
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.rl_inner.devices import DeviceError

FAILURE, BAD_INPUT, STOPPED_EARLY = 1, 2, 75


class InputError(ValueError):
    """A config, an argument or the way of launching is wrong."""


class StoppedError(Exception):
    """A signal stopped the run. Its checkpoint is saved, and running it again resumes."""


class ExitedError(Exception):
    """The user's code called `sys.exit` before the work was done."""


class FollowerExit(SystemExit):
    """On a rank other than 0: the run ended badly, and rank 0 says why."""


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """A `sys.exit(0)` in the user's code must not pass for a finished run."""
    try:
        yield
    except FollowerExit:
        raise
    except SystemExit as stop:
        raise ExitedError(
            f"sys.exit({stop.code!r}) was called before the work was done, {_origin(stop)}"
        ) from stop


def _origin(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return "at an unknown place"
    return f"in {frames[-1].name} ({frames[-1].filename}, line {frames[-1].lineno})"


def explain(error: BaseException) -> tuple[int, str]:
    """-> the exit status, and the message. Only a fault in code gets a traceback."""
    if isinstance(error, InputError | EnvError | ArchiveError | DeviceError):
        return BAD_INPUT, f"error: {error}"
    if isinstance(error, StoppedError):
        return STOPPED_EARLY, str(error)
    if isinstance(error, KeyboardInterrupt):
        return STOPPED_EARLY, "interrupted; a run resumes from its last checkpoint"
    if isinstance(error, WriteError | EnvFaultError | ExitedError):
        return FAILURE, f"error: {error}"
    if isinstance(error, MemoryError):
        return FAILURE, f"error: out of memory {_origin(error)}. {error}".rstrip()
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which is not imported here
        return FAILURE, "error: the GPU is out of memory; see docs/gpu.md#sizes, or use device: cpu"
    return FAILURE, "".join(traceback.format_exception(error)).rstrip()
