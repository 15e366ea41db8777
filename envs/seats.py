"""From a PettingZoo environment's agents and spaces to seats and roles."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from maple_evo.envs.roles import with_roles
from maple_evo.envs.settings import EnvSettings, ObjectiveSettings
from maple_evo.envs.spaces import read_roles
from maple_evo.envs.spec import EnvError, EnvSpec, Objective, Role
from maple_evo.envs.wrappers import Facade


def check_api(env: Any, name: str) -> None:
    if not all(hasattr(env, call) for call in ("reset", "step", "action_space")):
        raise EnvError(
            f"env: {name} returned {type(env).__name__}, not a PettingZoo environment "
            "or a Gymnasium one"
        )
    if not len(getattr(env, "possible_agents", None) or ()):
        raise EnvError(f"env: {name} has no possible_agents, which a PettingZoo environment lists")


def seat_order(possible_agents: Iterable[Any], like: EnvSpec | None) -> list[Any]:
    """Agents that come from a set have another order in each process, so they go by name."""
    by_name: dict[str, Any] = {}
    for agent in possible_agents:
        if str(agent) in by_name:
            raise EnvError(f"env: two of possible_agents are named {str(agent)!r}")
        by_name[str(agent)] = agent
    names = like.seats if like and set(like.seats) == by_name.keys() else by_name
    return [by_name[name] for name in names]


def describe(
    env: Any,
    agents: Sequence[Any],
    settings: EnvSettings,
    objectives: Sequence[ObjectiveSettings],
    masks_in_info: bool,
    like: EnvSpec | None,
) -> EnvSpec:
    """Objectives that are left to `auto` are summed, until play has been seen."""
    in_seat_order = SimpleNamespace(
        possible_agents=agents,
        observation_space=env.observation_space,
        action_space=env.action_space,
    )
    roles, seat_roles = read_roles(in_seat_order, masks_in_info)
    asked = [objective.aggregate or settings.aggregate for objective in objectives]
    spec = EnvSpec(
        name=settings.name,
        seats=tuple(map(str, agents)),
        seat_roles=seat_roles,
        roles=roles,
        objectives=tuple(Objective(name=o.name, direction=o.direction) for o in objectives),
        aggregate=settings.aggregate,
        rules=tuple("sum" if rule == "auto" else rule for rule in asked),
        discount=settings.discount,
        horizon=_horizon(env, settings),
        has_task=settings.task is not None,
        has_success=settings.success is not None,
    )
    spec = with_roles(spec, settings.roles)
    if like and like.seat_roles == spec.seat_roles:
        roles = tuple(map(_with_stored_bounds, spec.roles, like.roles))
        spec = spec.model_copy(update={"roles": roles})
    return spec


def _horizon(env: Any, settings: EnvSettings) -> int | None:
    declared = env.horizon if isinstance(env, Facade) else None
    return min(filter(None, (declared, settings.max_steps)), default=None)


def _with_stored_bounds(role: Role, stored: Role) -> Role:
    """Before format 4, a bound such as 3e38 was taken as given. Stored policies act by it."""
    now, before = role.actions, stored.actions
    if now.kind != "box" or before.kind != "box" or now.size != before.size:
        return role
    for bound, old in zip(now.low + now.high, before.low + before.high, strict=True):
        was_huge = bound is None and old is not None and abs(old) >= float(np.finfo(np.float16).max)
        if bound != old and not was_huge:
            return role
    bounds = {"low": before.low, "high": before.high}
    return role.model_copy(update={"actions": now.model_copy(update=bounds)})
