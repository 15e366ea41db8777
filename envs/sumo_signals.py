"""sumo-rl's traffic signals, on SUMO inside this process.

Its release 1.4 has PettingZoo wrappers that fail under today's PettingZoo, so this wraps the
plain environment beneath them.
"""

import importlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from maple_evo.envs.extras import require
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvError
from maple_evo.envs.wrappers import Facade

# The arguments of SumoEnvironment that are not the config's to give.
RESERVED = ("net_file", "single_agent", "sumo_seed", "use_gui", "render_mode")
QUIET = "--no-step-log"
OF_A_SIGNAL = ("stopped", "accumulated_waiting_time", "average_speed")  # after its id, in `info`


def sumo_rl_factory(network: str, folder: Path) -> Callable[..., Any]:
    """`network` is a `.net.xml` file."""
    for module in ("sumo_rl", "libsumo"):
        require(module, "sumo-rl", f"sumo-rl:{network}")
    sumo_rl = _imported()
    places = (folder, Path.cwd(), Path(sumo_rl.__file__).parent / "nets")

    def make(route_file: str, **args: Any) -> Any:
        for key in RESERVED:
            if key in args:
                raise EnvError(f"env.args.{key} cannot be set for sumo-rl")
        routes = ",".join(_found(name, places) for name in route_file.split(","))
        args = {"sumo_warnings": False, "additional_sumo_cmd": QUIET} | args
        # An instance whose constructor refuses its arguments prints a traceback as it is freed.
        inspect.signature(sumo_rl.SumoEnvironment).bind_partial(**args)
        return Signals(sumo_rl.SumoEnvironment(_found(network, places), routes, **args))

    return make


def _imported() -> Any:
    """sumo-rl, set to use libsumo in place of a program and a socket.

    Its own switch for that, LIBSUMO_AS_TRACI, works only before anything has imported libsumo or
    traci. It also insists on SUMO_HOME, which importing libsumo sets.
    """
    import libsumo
    import sumo_rl

    module: Any = importlib.import_module("sumo_rl.environment.env")
    module.traci, module.LIBSUMO = libsumo, True
    return sumo_rl


def _found(name: str, places: tuple[Path, ...]) -> str:
    for place in places:
        if (place / name).is_file():
            return str(place / name)
    raise EnvError(
        f"env: there is no file {name!r} in the config's folder, the working directory or "
        f"sumo-rl's own {places[-1]}"
    )


class Signals(Facade):
    library = "sumo-rl"

    def __init__(self, env: Any) -> None:
        self._env = env
        self.possible_agents, self.agents = list(env.traffic_signals), []
        self.horizon = math.ceil((env.sim_max_time - env.begin_time) / env.delta_time)

    def observation_space(self, agent: str) -> Any:
        return self._env.observation_spaces(agent)

    def action_space(self, agent: str) -> Any:
        return self._env.action_spaces(agent)

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        observations = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return observations, {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        phases = {agent: self._env.traffic_signals[agent].green_phase for agent in actions}
        observations, rewards, dones, info = self._env.step(dict(actions))
        infos = {agent: self._info(agent, info, phases[agent]) for agent in actions}
        if is_over := dones["__all__"]:
            self.agents = []
        terminated, truncated = dict.fromkeys(actions, False), dict.fromkeys(actions, is_over)
        return observations, rewards, terminated, truncated, infos

    def _info(self, agent: str, info: dict[str, Any], phase_before: int) -> dict[str, Any]:
        """A signal's own values go by the same keys as every other's."""
        own = {key: info[f"{agent}_{key}"] for key in OF_A_SIGNAL if f"{agent}_{key}" in info}
        switched = self._env.traffic_signals[agent].green_phase != phase_before
        return info | own | {"switched": float(switched)}

    def close(self) -> None:
        self._env.close()
