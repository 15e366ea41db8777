"""A PettingZoo parallel environment behind the batched contract.

One instance plays one episode at a time. A compiled policy call costs a few microseconds, so
batching would gain little, and this way the episode has the global generators to itself.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.contract import Step
from maple_evo.envs.generators import lent_generators
from maple_evo.envs.objectives import ObjectiveReader
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spaces import read_roles
from maple_evo.envs.spec import EnvError, EnvSpec

ENDLESS = 100_000  # steps after which an episode without `max_steps` is taken never to end


class Adapter:
    capacity = 1

    def __init__(self, make: Callable[[], Any], settings: EnvSettings) -> None:
        self._loan = ExitStack()
        with lent_generators(0):
            self._env = make()
            if not hasattr(self._env, "possible_agents") or hasattr(self._env, "agent_iter"):
                raise EnvError(
                    f"env: {settings.name} returned {type(self._env).__name__}, which is not a "
                    "PettingZoo parallel environment"
                )
            self._agents = list(self._env.possible_agents)
            if not self._agents:
                raise EnvError(f"env: {settings.name} has no possible_agents")
            roles, seat_roles = read_roles(self._env)
            self._roles = [roles[role] for role in seat_roles]
            self._reader = ObjectiveReader(settings.objectives, self._reward_length())
        self.spec = EnvSpec(
            name=settings.name,
            seats=tuple(map(str, self._agents)),
            seat_roles=seat_roles,
            roles=roles,
            objectives=self._reader.objectives,
            aggregate=settings.aggregate,
            horizon=settings.max_steps,
        )
        self._signs = self.spec.signs
        self._team_share = 1 / len(self._agents) if settings.aggregate == "mean" else 1.0

    def _reward_length(self) -> int:
        """Seen in one real step: PettingZoo itself has no reward space."""
        self._env.reset(seed=0)
        still = np.zeros((len(self._agents), max(r.actions.size for r in self._roles)), np.float32)
        present = np.array([agent in self._env.agents for agent in self._agents])
        rewards = self._env.step(self._scaled(still, present))[1]
        return int(np.size(next(iter(rewards.values()))))

    def _scaled(self, actions: NDArray[np.float32], alive: NDArray[np.bool_]) -> dict[Any, Any]:
        return {
            agent: role.actions.scale(actions[seat, : role.actions.size])
            for seat, (agent, role) in enumerate(zip(self._agents, self._roles, strict=True))
            if alive[seat]
        }

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        (self._seed,) = seeds.tolist()
        self._time = 0
        self._loan.close()
        self._loan.enter_context(lent_generators(self._seed))
        observations, _ = self._env.reset(seed=self._seed)
        self._finished = np.zeros(len(self._agents), np.bool_)
        return self._observed(Step.blank(self.spec, 1), observations)

    def step(self, actions: NDArray[np.float32]) -> Step:
        acted = self._alive
        observations, rewards, terminated, truncated, infos = self._env.step(
            self._scaled(actions[0], acted)
        )
        self._time += 1
        step, present = Step.blank(self.spec, 1), set(self._env.agents)
        for seat, agent in enumerate(self._agents):
            if acted[seat] or (agent in rewards and agent in present and not self._finished[seat]):
                own = self._signs * self._reader.read(agent, rewards[agent], infos.get(agent, {}))
                step.guide[0, seat] = own
                step.objectives[0] += self._team_share * own
            if not acted[seat]:
                continue
            if terminated.get(agent):
                step.terminated[0, seat] = True
            elif truncated.get(agent) or self._time == self.spec.horizon:
                step.truncated[0, seat] = True
            elif agent not in present:
                step.terminated[0, seat] = True
        self._finished |= step.terminated[0] | step.truncated[0]
        if self._time == self.spec.horizon:
            self._finished[:] = True
        elif self._time == ENDLESS and self.spec.horizon is None:
            raise EnvError(f"env: an episode ran {ENDLESS:,} steps; end it with env.max_steps")
        return self._observed(step, observations)

    def _observed(self, step: Step, observations: Mapping[Any, Any]) -> Step:
        present = set(self._env.agents)
        for seat, (agent, role) in enumerate(zip(self._agents, self._roles, strict=True)):
            step.alive[0, seat] = agent in present and not self._finished[seat]
            if agent in observations or step.alive[0, seat]:
                seen = np.ravel(observations[agent])
                if len(seen) != role.observation_size:
                    raise EnvError(
                        f"env: {agent} observed {len(seen)} values, but its space has shape "
                        f"{role.observation_shape}"
                    )
                step.observations[0, seat, : len(seen)] = seen
        for what, values in (("observation", step.observations), ("reward", step.guide)):
            if not np.isfinite(values).all():
                raise EnvError(
                    f"env: {self.spec.name} gave a NaN or infinite {what} at step {self._time} "
                    f"of the episode with seed {self._seed}"
                )
        self._alive = step.alive[0]
        if not self._alive.any():
            self._loan.close()
        return step

    def close(self) -> None:
        self._loan.close()
        self._env.close()
