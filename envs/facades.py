"""Whatever a factory returns, with the calls of a PettingZoo environment."""

from typing import Any

import gymnasium

from maple_evo.envs.batched.simulator import FirstWorld, Simulator
from maple_evo.envs.batched.vector_envs import VectorSimulator
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.envs.team_of_one import TeamOfOne
from maple_evo.envs.tuple_team import TupleTeam, holds_a_team
from maple_evo.envs.wrappers import is_from


def with_agents(env: Any, settings: EnvSettings, like: EnvSpec | None) -> Any:
    """RLlib's multi-agent environments are Gymnasium's by class, but list their own agents.

    `like` may be the spec of a stored run in which one agent took a whole team's Tuple of actions.
    """
    if isinstance(env, gymnasium.vector.VectorEnv):
        return FirstWorld(VectorSimulator(env, settings.instances))
    if isinstance(env, Simulator):
        return FirstWorld(env)
    if isinstance(env, gymnasium.Env) and not hasattr(env, "possible_agents"):
        was_one_agent = like is not None and len(like.seats) == 1
        return TupleTeam(env) if holds_a_team(env) and not was_one_agent else TeamOfOne(env)
    if is_from("vmas", env):
        raise EnvError(
            f"env: {settings.name} returned a part of VMAS; name the scenario's class instead, as "
            "vmas:MODULE:CLASS"
        )
    return env
