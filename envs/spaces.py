"""Reads a PettingZoo environment's spaces into roles."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from maple_evo.envs.coding import MASK
from maple_evo.envs.spec import BoxActions, DiscreteActions, EnvError, Part, Role

# Policies are dense networks, and every step of an episode is held in memory.
MAX_OBSERVATION = MAX_ACTIONS = 16_384


def read_roles(env: Any, masks_in_info: bool) -> tuple[tuple[Role, ...], tuple[int, ...]]:
    """-> the roles, and each seat's. Agents that see and act alike share a role."""
    kinds: dict[Role, int] = {}
    seat_roles = []
    for agent in env.possible_agents:
        try:
            role = _role(env.observation_space(agent), env.action_space(agent), masks_in_info)
        except EnvError as error:
            raise EnvError(f"env: {agent} {error}") from None
        seat_roles.append(kinds.setdefault(role, len(kinds)))
    roles = tuple(role.model_copy(update={"name": f"role_{n}"}) for role, n in kinds.items())
    return roles, tuple(seat_roles)


def _role(observations: Any, action_space: Any, masks_in_info: bool) -> Role:
    parts, actions = list(_parts(observations, ())), _actions(action_space)
    mask: Literal["observation", "info"] | None = None
    if actions.kind == "discrete":
        if isinstance(observations, spaces.Dict) and MASK in observations.spaces:
            mask, parts = "observation", [p for p in parts if p.path[0] != MASK] or parts
        elif masks_in_info:
            mask = "info"
    role = Role(name="", observation=tuple(parts), actions=actions, mask=mask)
    if not 0 < role.observation_size <= MAX_OBSERVATION:
        raise EnvError(
            f"observes {role.observation_size:,} values, and the limit is 1 to "
            f"{MAX_OBSERVATION:,}; wrap the environment to give it features or smaller images"
        )
    if not 0 < actions.size <= MAX_ACTIONS:
        raise EnvError(f"has {actions.size:,} actions, and the limit is 1 to {MAX_ACTIONS:,}")
    return role


def _choices(space: Any) -> dict[str, Any]:
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    groups, starts = np.ravel(sizes).tolist(), np.ravel(space.start).tolist()
    return {"shape": space.shape, "groups": groups, "starts": starts}


def _parts(space: Any, path: tuple[Any, ...]) -> Iterator[Part]:
    """In the order of gymnasium's `flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces
        for key, own in inner.items() if isinstance(inner, dict) else enumerate(inner):
            yield from _parts(own, (*path, key))
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Part(path=path, shape=space.shape)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Part(path=path, **_choices(space))
    else:
        raise EnvError(
            f"observes {space}; the supported spaces are Box, Discrete, MultiDiscrete, "
            "MultiBinary, and Tuples and Dicts of those"
        )


def _actions(space: Any) -> BoxActions | DiscreteActions:
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), np.int8)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return DiscreteActions(**_choices(space), dtype=np.dtype(space.dtype).name)
    if not isinstance(space, spaces.Box) or space.dtype == bool:
        raise EnvError(
            f"has the action space {space}; the supported spaces are a Box of numbers, Discrete, "
            "MultiDiscrete and MultiBinary"
        )
    if not space.is_bounded():
        raise EnvError(f"has the action space {space}, which needs finite bounds")
    low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
    return BoxActions(
        shape=space.shape, low=tuple(low), high=tuple(high), dtype=np.dtype(space.dtype).name
    )
