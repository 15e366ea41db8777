"""Looks through the wrappers around a PettingZoo environment."""

from typing import Any

MOST_LAYERS = 100
CONVERTERS = ("aec_to_parallel_wrapper", "turn_based_aec_to_parallel_wrapper")


class Facade:
    """A wrapper of our own, which gives another library the calls of a parallel environment."""

    library: str
    possible_agents: list[str]
    agents: list[str]
    horizon: int | None  # PettingZoo itself has no way to declare a time limit


def is_from(package: str, env: Any) -> bool:
    """Whether its class, or a base of that, is the package's. The package is not imported."""
    return any(kind.__module__.startswith(f"{package}.") for kind in type(env).__mro__)


def layer(env: Any, kind: str) -> Any:
    """The outermost layer whose class has this name, or None."""
    for _ in range(MOST_LAYERS):
        if env is None or type(env).__name__ == kind:
            return env
        fields = getattr(env, "__dict__", {})
        env = fields.get("aec_env", fields.get("env"))
    return None


def without_conversion(env: Any) -> Any:
    """PettingZoo's converters from turns to parallel steps drop some rewards, so we take the
    turns ourselves."""
    return env.aec_env if type(env).__name__ in CONVERTERS else env


class Padding:
    """Sees through SuperSuit's black death, which keeps dead agents acting, for rewards of 0."""

    def __init__(self, env: Any) -> None:
        wrapper = layer(env, "black_death_par")
        self._inner = wrapper.env if wrapper else None

    def alive(self, agents: Any) -> Any:
        """Those of these agents who are really in the game."""
        if self._inner is None:
            return agents
        return [agent for agent in agents if agent in self._inner.agents]
