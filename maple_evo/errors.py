"""How a run can end badly, and the exit status for each way."""

import traceback

from maple_evo.archive.errors import ArchiveError, WriteError
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.rl_inner.devices import DeviceError

FAILURE, BAD_INPUT, STOPPED_EARLY = 1, 2, 75


class InputError(ValueError):
    """A config, an argument or the way of launching is wrong."""


class StoppedError(Exception):
    """A signal stopped the run. Its checkpoint is saved, and running it again resumes."""


def explain(error: BaseException) -> tuple[int, str]:
    """-> the exit status, and the message. Only a fault in code gets a traceback."""
    if isinstance(error, InputError | EnvError | ArchiveError | DeviceError):
        return BAD_INPUT, f"error: {error}"
    if isinstance(error, StoppedError):
        return STOPPED_EARLY, str(error)
    if isinstance(error, KeyboardInterrupt):
        return STOPPED_EARLY, "interrupted; a run resumes from its last checkpoint"
    if isinstance(error, WriteError | EnvFaultError):
        return FAILURE, f"error: {error}"
    return FAILURE, "".join(traceback.format_exception(error)).rstrip()
