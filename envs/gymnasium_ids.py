"""Gymnasium's registered environments, MO-Gymnasium's among them."""

import importlib
import importlib.util
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from maple_evo.envs.extras import how_to_install
from maple_evo.envs.settings import nearest
from maple_evo.envs.spec import EnvError
from maple_evo.envs.user_code import UnknownNameError, import_module

INSTALL = how_to_install("mo-gymnasium")
EXTRA_MODULES = ("mujoco", "imageio")  # what that extra brings, besides MO-Gymnasium itself


def gymnasium_factory(name: str, folder: Path) -> Callable[..., Any]:
    """`name` is an id, `module:id` if importing that module registers it, or `make_vec`."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if name == "make_vec":
        return _make_vec
    module, has_module, env_id = name.rpartition(":")
    if has_module:
        try:
            import_module(module, folder)
        except UnknownNameError as error:
            raise EnvError(f"env: {error}") from None
    _check_registered(env_id)

    def make(**args: Any) -> Any:
        args.setdefault("disable_env_checker", True)  # it objects to a vector of rewards
        return _made(gymnasium.make, env_id, args)

    return make


def _make_vec(id: str, **args: Any) -> Any:  # Gymnasium's own name for the argument
    _check_registered(id)
    return _made(gymnasium.make_vec, id, args)


def _made(make: Callable[..., Any], env_id: str, args: dict[str, Any]) -> Any:
    try:
        with warnings.catch_warnings():
            # Published results are of one version, so an older id is no mistake.
            warnings.filterwarnings("ignore", ".*is out of date")
            warnings.filterwarnings("ignore", ".*precision lowered by casting")  # of bounds
            return make(env_id, **args)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise EnvError(f"env: {env_id} needs {_lacking(error)}") from None


def _check_registered(env_id: str) -> None:
    """An id without its version is refused, since an archive must always name the same task."""
    has_extra = importlib.util.find_spec("mo_gymnasium") is not None
    if env_id not in gymnasium.registry and has_extra:
        importlib.import_module("mo_gymnasium")  # which registers its environments
    if env_id in gymnasium.registry:
        return
    extra = "" if has_extra else f" MO-Gymnasium's ids need {INSTALL}."
    raise EnvError(
        f"env: Gymnasium has no {env_id!r}; the nearest is {nearest(env_id, gymnasium.registry)!r}."
        f"{extra} If another module registers it, write gymnasium:MODULE:{env_id}"
    )


def _lacking(error: Exception) -> str:
    """Gymnasium raises its own error from the import's."""
    cause = error if isinstance(error, ImportError) else error.__cause__
    module = cause.name if isinstance(cause, ModuleNotFoundError) else None
    if module in EXTRA_MODULES:
        return INSTALL
    if module and cause is error:
        return f"the module {module!r}, which is not installed"
    return f"another package: {error}"
