"""The optional extras that bring other people's environments."""

import importlib.util

from maple_evo.envs.spec import EnvError

# Those whose modules a config names as it does the user's own.
BY_MODULE = {"lbforaging": "lbforaging", "rware": "rware", "gymnasium_robotics": "mamujoco"}


def how_to_install(extra: str) -> str:
    return f'the extra `{extra}`: in a clone, pip install ".[{extra}]"'


def require(module: str, extra: str, who: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise EnvError(f"env: {who} needs {how_to_install(extra)}")
