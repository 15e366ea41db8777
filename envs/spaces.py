"""Reads a PettingZoo environment's spaces into roles."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from maple_evo.envs.coder import MASK
from maple_evo.envs.spec import BoxActions, DiscreteActions, EnvError, Nesting, Part, Role

# Every step of an episode is held in memory.
MAX_OBSERVATION = MAX_ACTIONS = 16_384
SHRUNK_PICTURE = 4096  # the most values that each picture keeps, where they would pass that limit
PICTURE_SIDE = 32  # a smaller image is a grid, whose cells must not be averaged
BRIGHTEST = 255
# Bounds that stand for "none": 64-bit integers' and floats' limits, and those of 32-bit integers.
# The limits of smaller integers, such as a byte's 255, are real ranges.
HUGE = 1e18
INTEGER_LIMITS = (2**31, 2**32)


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
    actions = _actions(action_space)
    mask: Literal["observation", "info"] | None = None
    found: list[tuple[Part, Any]] = []
    if _has_choices(actions):
        if isinstance(observations, spaces.Dict) and MASK in observations.spaces:
            mask = "observation"
            for key, inner in observations.spaces.items():
                if key != MASK:
                    found += _parts(inner, (key,))
        elif masks_in_info:
            mask = "info"
    found = found or list(_parts(observations, ()))
    parts = [part for part, _ in found]
    if sum(part.size for part in parts) > MAX_OBSERVATION:
        parts = [_shrunk(part) if _is_picture(part, space) else part for part, space in found]
    role = Role(name="", observation=tuple(parts), actions=actions, mask=mask)
    if not 0 < role.observation_size <= MAX_OBSERVATION:
        raise EnvError(
            f"observes {role.observation_size:,} values, and the limit is 1 to "
            f"{MAX_OBSERVATION:,}; wrap the environment to give it fewer"
        )
    if not 0 < actions.size <= MAX_ACTIONS:
        raise EnvError(f"has {actions.size:,} actions, and the limit is 1 to {MAX_ACTIONS:,}")
    return role


def _is_picture(part: Part, space: Any) -> bool:
    if not part.image_shape or min(part.image_shape[:2]) < PICTURE_SIDE:
        return False
    if np.issubdtype(space.dtype, np.floating):
        return len(part.shape) == 3
    # Whole numbers of a smaller range are codes or flags, and not brightness.
    is_brightness = isinstance(space, spaces.Box) and space.high.max() >= BRIGHTEST
    return is_brightness and (len(part.shape) == 3 or space.dtype == np.uint8)


def _shrunk(picture: Part) -> Part:
    block, shrunk = 1, picture
    while shrunk.size > SHRUNK_PICTURE and block < max(picture.shape):
        block += 1
        shrink = tuple(block if axis in picture.sides else 1 for axis in range(len(picture.shape)))
        shrunk = picture.model_copy(update={"shrink": shrink})
    return shrunk


def _has_choices(actions: BoxActions | DiscreteActions) -> bool:
    if actions.nesting:
        return any(_has_choices(part) for part in actions.nesting.parts)
    return actions.kind == "discrete"


def _choices(space: Any) -> dict[str, Any]:
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    groups, starts = np.ravel(sizes).tolist(), np.ravel(space.start).tolist()
    return {"shape": space.shape, "groups": groups, "starts": starts}


def _parts(space: Any, path: tuple[Any, ...]) -> Iterator[tuple[Part, Any]]:
    """Each with its own space, in the order of gymnasium's `flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces
        for key, part in inner.items() if isinstance(inner, dict) else enumerate(inner):
            yield from _parts(part, (*path, key))
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Part(path=path, shape=space.shape), space
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Part(path=path, **_choices(space)), space
    else:
        raise EnvError(
            f"observes {space}; the supported spaces are Box, Discrete, MultiDiscrete, "
            "MultiBinary, and Tuples and Dicts of those"
        )


def _actions(space: Any) -> BoxActions | DiscreteActions:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _nested_actions(space)
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), np.int8)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return DiscreteActions(**_choices(space), dtype=np.dtype(space.dtype).name)
    if not isinstance(space, spaces.Box) or space.dtype == bool:
        raise EnvError(
            f"has the action space {space}; the supported spaces are a Box of numbers, Discrete, "
            "MultiDiscrete, MultiBinary, and Tuples and Dicts of those"
        )
    low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
    for n, (least, most) in enumerate(zip(low, high, strict=True)):
        if not space.bounded_below.flat[n] or _means_unbounded(-least, -most, space.dtype):
            low[n] = None
        if not space.bounded_above.flat[n] or _means_unbounded(most, least, space.dtype):
            high[n] = None
    return BoxActions(
        shape=space.shape, low=tuple(low), high=tuple(high), dtype=np.dtype(space.dtype).name
    )


def _means_unbounded(high: float, low: float, dtype: Any) -> bool:
    """Whether an upper bound is only the largest number at hand. [1e20, 2e20] is a real range."""
    if low > high / 1000:
        return False
    if dtype == np.float16:
        return high == float(np.finfo(np.float16).max)
    return high >= HUGE or any(limit - 2 <= high <= limit for limit in INTEGER_LIMITS)


def _nested_actions(space: Any) -> BoxActions | DiscreteActions:
    """Discrete if every part is. Otherwise each choice has a continuous output, as its score."""
    keys, inner = None, space.spaces
    if isinstance(space, spaces.Dict):
        keys, inner = tuple(inner), inner.values()
        if not all(isinstance(key, str | int | np.integer) for key in keys):
            raise EnvError(f"has actions with the keys {keys}; keys should be text or integers")
    parts = tuple(_actions(part) for part in inner)
    nesting = Nesting(keys=keys, parts=parts)
    discrete = [part for part in parts if part.kind == "discrete"]
    if len(discrete) == len(parts):
        groups = tuple(size for part in discrete for size in part.groups)
        return DiscreteActions(groups=groups, shape=(len(groups),), nesting=nesting)
    size = sum(part.size for part in parts)
    return BoxActions(shape=(size,), low=(-1,) * size, high=(1,) * size, nesting=nesting)
