"""What we need of a batched simulator, and one of its worlds as a PettingZoo environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.wrappers import Facade


class Stepped(NamedTuple):
    """By agent: an array with a row for each world, or tuples and mappings of such arrays."""

    observations: ByAgent
    rewards: ByAgent
    infos: ByAgent
    terminated: NDArray[np.bool_]  # [worlds]
    truncated: NDArray[np.bool_]  # [worlds]


class Simulator(ABC):
    """All agents of a world act in every step, and finish together."""

    library: str
    capacity: int  # the most seeds that a reset takes
    worlds: int  # that it has since the last reset, which may be more than the seeds
    horizon: int | None
    observation_spaces: ByAgent  # of one world
    action_spaces: ByAgent
    render_modes: tuple[str, ...] = ()
    render_mode: str | None = None

    @abstractmethod
    def reset(self, seeds: Sequence[int]) -> tuple[ByAgent, ByAgent]:
        """Start the first worlds from these seeds, and any others anyhow. -> observations, infos"""

    @abstractmethod
    def step(self, actions: ByAgent) -> Stepped:
        """Each agent has an action for every world, also for one whose episode is over."""

    def render(self) -> Any:
        """The first world, if there is a `render_mode`."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...


def of_world(batch: Any, world: int) -> Any:
    """One world's share. Gymnasium marks the worlds that have a key under `_key`."""
    if isinstance(batch, Mapping):
        marks = {f"_{key}" for key in batch} & batch.keys()
        return {
            key: of_world(value, world)
            for key, value in batch.items()
            if key not in marks and (f"_{key}" not in marks or batch[f"_{key}"][world])
        }
    if isinstance(batch, tuple):
        return tuple(of_world(part, world) for part in batch)
    return batch[world] if np.ndim(batch) else batch


class FirstWorld(Facade):
    """For all that plays one episode at a time: random play, replays, and retries after a fault.

    Any other worlds are given the same actions.
    """

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.library, self.horizon = simulator.library, simulator.horizon
        self.possible_agents, self.agents = list(simulator.action_spaces), []
        self.metadata = {"render_modes": list(simulator.render_modes)}
        self.render_mode = simulator.render_mode

    def observation_space(self, agent: str) -> Any:
        return self.simulator.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.simulator.action_spaces[agent]

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.simulator.reset([seed])
        self.agents = list(self.possible_agents)
        return _first(observations), _first(infos)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        worlds = self.simulator.worlds
        stepped = self.simulator.step({agent: [own] * worlds for agent, own in actions.items()})
        terminated, truncated = bool(stepped.terminated[0]), bool(stepped.truncated[0])
        if terminated or truncated:
            self.agents = []
        return (
            _first(stepped.observations),
            _first(stepped.rewards),
            dict.fromkeys(actions, terminated),
            dict.fromkeys(actions, truncated),
            _first(stepped.infos),
        )

    def render(self) -> Any:
        return self.simulator.render()

    def close(self) -> None:
        self.simulator.close()


def _first(batches: ByAgent) -> ByAgent:
    return {agent: of_world(batch, 0) for agent, batch in batches.items()}
