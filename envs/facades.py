"""Whatever a factory returns, with the calls of a PettingZoo environment."""

from typing import Any

import gymnasium

from maple_evo.envs.batched.simulator import FirstWorld, Simulator
from maple_evo.envs.batched.vector_envs import VectorSimulator
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError
from maple_evo.envs.team_of_one import TeamOfOne


def with_agents(env: Any, settings: EnvSettings) -> Any:
    """RLlib's multi-agent environments are Gymnasium's by class, but list their own agents."""
    if isinstance(env, gymnasium.vector.VectorEnv):
        return FirstWorld(VectorSimulator(env, settings.instances))
    if isinstance(env, Simulator):
        return FirstWorld(env)
    if isinstance(env, gymnasium.Env) and not hasattr(env, "possible_agents"):
        return TeamOfOne(env)
    if any(kind.__module__.startswith("vmas.") for kind in type(env).__mro__):
        raise EnvError(
            f"env: {settings.name} returned a part of VMAS; name the scenario's class instead, as "
            "vmas:MODULE:CLASS"
        )
    return env
