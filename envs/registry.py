"""From the `env` block of a config to a batched environment."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.importing import import_attribute
from maple_evo.envs.settings import EnvSettings, nearest
from maple_evo.envs.spec import EnvError, EnvSpec

TASKS = {
    "assurance": "Four agents gather sap alone or nectar in pairs",
    "spread": "Two particles cover two landmarks",
    "predator_prey": "Four predators corner two faster prey among obstacles",
    "catch": "Four drones capture a fleeing target",
    "escort": "Four drones stay near a moving target and far from each other",
}
MOMALAND = "momaland:"
MAX_OBJECTIVES = 10  # exact hypervolume costs about 4x more with each further objective


def is_user_code(name: str) -> bool:
    return ":" in name and not name.startswith(MOMALAND)


def build_env(settings: EnvSettings, folder: Path) -> BatchedEnv:
    """`folder` holds the config, and so perhaps the factory's module."""
    env = _adapted(settings, folder) if ":" in settings.name else native_env(settings)
    env.spec = _with_reference_point(env.spec, settings)
    return env


def native_env(settings: EnvSettings) -> BatchedEnv:
    from maple_evo.envs.native import NativeEnv

    if settings.name not in TASKS:
        raise EnvError(
            f"env: there is no task {settings.name!r}; the nearest is "
            f"{nearest(settings.name, TASKS)!r}. Other environments are named module:factory "
            "or momaland:NAME"
        )
    for key in ("aggregate", "objectives", "max_steps"):
        if getattr(settings, key) != EnvSettings.model_fields[key].default:
            raise EnvError(f"env.{key} cannot be set: the task {settings.name} fixes it")
    module = importlib.import_module(f"maple_evo.envs.tasks.{settings.name}")
    return NativeEnv(_call(module.task, settings))


def _adapted(settings: EnvSettings, folder: Path) -> BatchedEnv:
    from maple_evo.envs.adapter import Adapter

    if is_user_code(settings.name):
        try:
            factory = import_attribute(settings.name, folder)
        except LookupError as error:
            raise EnvError(f"env: {error}") from None
        if not callable(factory):
            raise EnvError(f"env: {settings.name} is not a function or a class")
    else:
        factory = _momaland_factory(settings.name.removeprefix(MOMALAND))
    return Adapter(lambda: _call(factory, settings), settings)


def _momaland_factory(name: str) -> Callable[..., Any]:
    if importlib.util.find_spec("momaland") is None:
        raise EnvError(f"env: {MOMALAND}{name} needs the extra `momaland`: pip install momaland")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    from momaland.utils.all_modules import all_environments

    if name not in all_environments:
        hint = nearest(name, all_environments)
        raise EnvError(f"env: MOMAland has no {name!r}; the nearest is {hint!r}")
    if not hasattr(all_environments[name], "parallel_env"):
        raise EnvError(f"env: {name} is turn-based, and only parallel environments are supported")
    return all_environments[name].parallel_env


def _call(factory: Callable[..., Any], settings: EnvSettings) -> Any:
    try:
        return factory(**settings.model_dump()["args"])  # a copy, which the factory may change
    except TypeError as error:
        # Factories pass **kwargs on, so their signatures do not tell which arguments fit.
        unknown = any(f"keyword argument '{key}'" in str(error) for key in settings.args)
        rejected_at_the_door = error.__traceback__ and not error.__traceback__.tb_next
        if unknown or rejected_at_the_door:
            raise EnvError(f"env.args do not fit {settings.name}: {error}") from None
        raise


def _with_reference_point(spec: EnvSpec, settings: EnvSettings) -> EnvSpec:
    count, point = len(spec.objectives), settings.reference_point
    if count > MAX_OBJECTIVES:
        raise EnvError(
            f"{spec.name} has {count} objectives and the limit is {MAX_OBJECTIVES}; "
            "choose some with env.objectives"
        )
    if point is None:
        return spec
    if len(point) != count:
        raise EnvError(
            f"env.reference_point has {len(point)} values, but there are {count} objectives: "
            + ", ".join(spec.objective_names)
        )
    return spec.model_copy(update={"reference_point": point})
