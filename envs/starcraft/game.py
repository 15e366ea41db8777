"""Finds the game, and holds the process that drives it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from maple_evo.envs.extras import require
from maple_evo.envs.spec import EnvError

GAME = "https://github.com/Blizzard/s2client-proto#downloads"
MAPS = "https://github.com/oxwhirl/smac/releases/download/v0.1-beta1/SMAC_Maps.zip"


def installed_map(name: str) -> str:
    """-> its path under the game's maps"""
    require("pysc2", "starcraft", f"starcraft:{name}")
    home = Path(os.environ.get("SC2PATH", "~/StarCraftII")).expanduser()
    path = f"{name}.SC2Map"
    if not any(home.glob("Versions/Base*/SC2_x64")):
        raise EnvError(
            f"env: there is no StarCraft II in {home}. Unpack Blizzard's Linux package from {GAME} "
            f"there, or set SC2PATH to the folder that holds Versions. combat:{name} needs no game"
        )
    if not (home / "Maps/SMAC_Maps" / path).is_file():
        raise EnvError(f"env: {home}/Maps/SMAC_Maps has no {path}. Unpack {MAPS} in {home}/Maps")
    return f"SMAC_Maps/{path}"


class GameError(RuntimeError):
    """The game crashed, hung or refused a request."""


class Client:
    """`client.py` and its game, in a process group of their own, which Ctrl-C does not reach."""

    def __init__(self) -> None:
        scratch = tempfile.mkdtemp(prefix="maple-evo-starcraft-")
        self._log = Path(scratch, "log")
        with self._log.open("wb") as log:
            self._process: Any = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("client.py")],
                env=os.environ
                | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python", "TMPDIR": scratch},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True,
                start_new_session=True,
            )  # fmt: skip
        self.close = weakref.finalize(self, _end, self._process, scratch)

    def call(self, verb: str, *arguments: Any) -> Any:
        """Any failure ends the game, which may be in any state."""
        try:
            with suppress(BrokenPipeError):
                print(json.dumps([verb, arguments]), file=self._process.stdin, flush=True)
            answer = json.loads(self._process.stdout.readline() or '{"error": ""}')
            if "error" in answer:
                log = self._log.read_text(errors="replace")[-1000:]
                raise GameError(f"StarCraft II failed in {verb}:\n{log}\n{answer['error']}".strip())
        except BaseException:
            self.close()
            raise
        return answer["result"]


def _end(process: subprocess.Popen[str], scratch: str) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    shutil.rmtree(scratch, ignore_errors=True)
