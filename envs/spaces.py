"""Reads a PettingZoo environment's spaces into roles."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from maple_evo.envs.spec import BoxActions, EnvError, Role


def read_roles(env: Any) -> tuple[tuple[Role, ...], tuple[int, ...]]:
    """-> the roles, and each seat's. Agents with equal spaces share a role."""
    kinds: list[tuple[Any, Any]] = []
    roles: list[Role] = []
    seat_roles = []
    for agent in env.possible_agents:
        kind = (env.observation_space(agent), env.action_space(agent))
        if kind not in kinds:
            kinds.append(kind)
            roles.append(_role(f"role_{len(roles)}", agent, *kind))
        seat_roles.append(kinds.index(kind))
    return tuple(roles), tuple(seat_roles)


def _role(name: str, agent: Any, observations: Any, actions: Any) -> Role:
    for what, space in (("observation", observations), ("action", actions)):
        if not isinstance(space, Box):
            raise EnvError(f"env: {agent} has the {what} space {space}; only Box is supported")
    if not actions.is_bounded() or not np.issubdtype(actions.dtype, np.floating):
        raise EnvError(f"env: {agent}'s actions must be floats with finite bounds, not {actions}")
    bounds = BoxActions(
        shape=actions.shape,
        low=actions.low.ravel().tolist(),
        high=actions.high.ravel().tolist(),
        dtype=actions.dtype.name,
    )
    return Role(name=name, observation_shape=observations.shape, actions=bounds)
