"""Libraries that draw with OpenGL crash, or abort the process, where there is no screen."""

import os
import sys

from maple_evo.envs.spec import EnvError


def _lacks_all(*variables: str) -> bool:
    return sys.platform == "linux" and not any(map(os.environ.get, variables))


def require_mujoco_screen() -> None:
    if _lacks_all("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
        raise EnvError(
            "env: there is no screen for MuJoCo to draw on; set MUJOCO_GL=egl or MUJOCO_GL=osmesa"
        )


def require_display(library: str) -> None:
    if _lacks_all("DISPLAY"):
        raise EnvError(f"env: there is no screen for {library} to draw on; run it under xvfb-run")
