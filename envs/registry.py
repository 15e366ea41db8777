"""From the `env` block of a config to a batched environment."""

import importlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.credentials import expanded
from maple_evo.envs.generators import lent_generators
from maple_evo.envs.guard import Guard
from maple_evo.envs.roles import with_roles
from maple_evo.envs.settings import VMAS, EnvSettings, nearest
from maple_evo.envs.spec import EnvError, EnvSpec, Rule
from maple_evo.envs.user_code import UnknownNameError, import_attribute

_ARMIES = {"3m": "3 marines", "2s3z": "2 stalkers and 3 zealots", "8m": "8 marines"}
TASKS = {
    "assurance": "Four agents gather sap alone or nectar in pairs",
    "allelopathy": "Eight agents harvest two shrubs that inhibit each other",
    "rovers": "Four rovers find two kinds of points, two rovers at a time",
    "spread": "Two particles cover two landmarks",
    "predator_prey": "Four predators corner two faster prey among obstacles",
    "catch": "Four drones capture a fleeing target",
    "escort": "Four drones stay near a moving target and far from each other",
    **{f"combat:{name}": f"{army} a side, in our own simulator" for name, army in _ARMIES.items()},
}


class Hosted(NamedTuple):
    """A task of ours on someone else's simulator. Its module has a PettingZoo factory, `make`, and
    the `Adapted` subclass of `HostedTask`."""

    module: str
    extra: str
    summary: str


HOSTED = {
    "walker": Hosted("tasks.walker", "momaland", "Three walkers carry a package"),
    "intersection": Hosted(
        "traffic.intersection", "traffic", "Up to ten cars cross a junction, on SUMO or CARLA"
    ),
    **{
        f"starcraft:{name}": Hosted("starcraft.env", "starcraft", f"{army} a side, in the game")
        for name, army in _ARMIES.items()
    },
}
MOMALAND, GYMNASIUM, SUMO_RL = "momaland:", "gymnasium:", "sumo-rl:"
FIXED_BY_TASKS = ("aggregate", "objectives", "task", "task_total", "success", "max_steps")
MAX_OBJECTIVES = 10  # exact hypervolume costs about 4x more with each further objective


def is_ours(name: str) -> bool:
    """Whether it is meant as one of our tasks. A map's name starts with a digit, as no factory's
    can, so a user's own module may still be called `combat`."""
    return ":" not in name or bool(re.match(r"(combat|starcraft):\d", name))


def is_user_code(name: str) -> bool:
    if name.startswith(GYMNASIUM):
        return ":" in name.removeprefix(GYMNASIUM)  # the id `module:Name-v0` imports that module
    return not is_ours(name) and not name.startswith(MOMALAND)


def task_family(name: str) -> str:
    """Policies and defaults carry over between a battle in the game and in our simulator."""
    return name.replace("starcraft:", "combat:") if is_ours(name) else name


def build_env(
    settings: EnvSettings, folder: Path, rank: int = 0, like: EnvSpec | None = None
) -> BatchedEnv:
    """`folder` holds the config, and so perhaps the factory's module.

    `like` is the environment's spec on another rank, or in a stored run. Seats take its order, and
    objectives that are left to `auto` take its rules.
    """
    if settings.name in HOSTED or not is_ours(settings.name):
        guard = Guard(settings, rank)
        try:
            env = _foreign(settings, folder, guard, like)
        except BaseException:
            guard.watchdog.close()
            raise
    else:
        env = native_env(settings)
    try:
        env.spec = _with_reference_point(env.spec, settings)
    except EnvError:
        env.close()
        raise
    if like and like.objective_names == env.spec.objective_names and not is_ours(settings.name):
        adopt_rules(env, settings, like.rules)
    return env


def adopt_rules(env: BatchedEnv, settings: EnvSettings, rules: tuple[Rule, ...]) -> None:
    """For the objectives that are left to `auto`."""
    spec = env.spec
    if rules and spec.rules:
        asked = settings.asked_rules(spec)
        choices = zip(asked, rules, spec.rules, strict=True)
        chosen = tuple(found if rule == "auto" else fixed for rule, found, fixed in choices)
        env.spec = spec.model_copy(update={"rules": chosen})


def check_name(name: str) -> None:
    if is_ours(name) and name not in TASKS | HOSTED:
        raise EnvError(
            f"env: there is no task {name!r}; the nearest is {nearest(name, TASKS | HOSTED)!r}. "
            "Other environments are named module:factory, gymnasium:ID, momaland:NAME, "
            "vmas:SCENARIO or sumo-rl:NETWORK"
        )


def native_env(settings: EnvSettings) -> BatchedEnv:
    from maple_evo.envs.native import NativeEnv

    check_name(settings.name)
    _check_not_set(settings)
    family, *variant = settings.name.split(":")
    module = importlib.import_module(f"maple_evo.envs.tasks.{family}")
    task = _call(partial(module.task, *variant), settings)
    spec = task.spec.model_copy(update={"aggregate": "sum"})
    return NativeEnv(replace(task, spec=_as_configured(spec, settings)))


def _as_configured(spec: EnvSpec, settings: EnvSettings) -> EnvSpec:
    """With the keys that every compiled task leaves to the config."""
    return with_roles(spec, settings.roles).model_copy(update={"discount": settings.discount})


def _check_not_set(settings: EnvSettings, keys: tuple[str, ...] = FIXED_BY_TASKS) -> None:
    for key in keys:
        value = getattr(settings, key)
        if value != EnvSettings.model_fields[key].default and (key, value) != ("aggregate", "sum"):
            raise EnvError(f"env.{key} cannot be set: the task {settings.name} fixes it")


def _with_rules(spec: EnvSpec, settings: EnvSettings) -> EnvSpec:
    """A user's compiled task fixes its objectives, but the config may say how each counts."""
    for objective in settings.objectives or ():
        is_plain = objective.source is None and objective.direction == "max"
        if objective.name not in spec.objective_names or not is_plain:
            raise EnvError(
                f"env.objectives: the task {settings.name} fixes its objectives, "
                f"{', '.join(spec.objective_names)}. Each can only be given an `aggregate`"
            )
    if settings.aggregate != "auto":
        spec = spec.model_copy(update={"aggregate": settings.aggregate})
    rules = tuple("sum" if rule == "auto" else rule for rule in settings.asked_rules(spec))
    return spec.model_copy(update={"rules": rules})


def _foreign(settings: EnvSettings, folder: Path, guard: Guard, like: EnvSpec | None) -> BatchedEnv:
    from maple_evo.envs.adapter import Adapter
    from maple_evo.envs.batched.simulator import FirstWorld
    from maple_evo.envs.batched.worlds import SimulatedWorlds
    from maple_evo.envs.facades import with_agents
    from maple_evo.envs.instances import Instances
    from maple_evo.envs.native import NativeEnv, Task, try_uncompiled

    factory = guard.once("while importing it", lambda: _factory(settings, folder))
    hosted = _module(settings.name).Adapted if settings.name in HOSTED else None
    if hosted:
        _check_not_set(settings)
        settings = hosted.on_rank(settings, guard.rank)

    def make() -> Any:
        with lent_generators(0):
            return with_agents(_call(factory, settings), settings, like)

    made = [guard.once("while building it", make)]  # popped, so that the adapter alone holds it
    if hosted:
        return hosted(made.pop(), make, settings, guard, like)
    if not isinstance(made[0], Task):
        adapter = Adapter(made.pop(), make, settings, guard, like)
        if isinstance(adapter.env, FirstWorld):
            adapter.together = SimulatedWorlds(adapter, settings)
            worlds = like.worlds if like else adapter.together.capacity
            adapter.spec = adapter.spec.model_copy(update={"worlds": worlds})
        elif not settings.name.startswith(SUMO_RL):  # libsumo has one simulation for a process
            adapter.together = Instances(adapter, settings.instances)
        return adapter
    _check_not_set(settings, ("task", "success", "max_steps"))
    if not made[0].spec.horizon:
        raise EnvError(f"env: the task from {settings.name} needs a horizon")
    guard.once("while trying it uncompiled", lambda: try_uncompiled(made[0]))
    guard.watchdog.close()
    spec = _with_rules(made[0].spec, settings)
    return NativeEnv(replace(made[0], spec=_as_configured(spec, settings)))


def _module(name: str) -> Any:
    return importlib.import_module(f"maple_evo.envs.{HOSTED[name].module}")


def hosted_factory(name: str) -> Callable[..., Any]:
    return partial(_module(name).make, *name.split(":")[1:])


def _factory(settings: EnvSettings, folder: Path) -> Callable[..., Any]:
    from maple_evo.envs.gymnasium_ids import gymnasium_factory
    from maple_evo.envs.momaland_envs import momaland_factory
    from maple_evo.envs.sumo_signals import sumo_rl_factory

    name = settings.name
    if name in HOSTED:
        return hosted_factory(name)
    if name.startswith(VMAS):
        from maple_evo.envs.batched.vmas_scenarios import vmas_factory  # which imports torch

        return vmas_factory(name.removeprefix(VMAS), settings, folder)
    if name.startswith(SUMO_RL):
        return sumo_rl_factory(name.removeprefix(SUMO_RL), folder)
    if name.startswith(MOMALAND):
        return momaland_factory(name.removeprefix(MOMALAND))
    if name.startswith(GYMNASIUM):
        return gymnasium_factory(name.removeprefix(GYMNASIUM), folder)
    try:
        factory = import_attribute(name, folder)
    except UnknownNameError as error:
        raise EnvError(f"env: {error}") from None
    if not callable(factory):
        raise EnvError(f"env: {name} is not a function or a class")
    return factory


def _call(factory: Callable[..., Any], settings: EnvSettings) -> Any:
    try:
        return factory(**expanded(settings.args))  # a copy, which the factory may change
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
