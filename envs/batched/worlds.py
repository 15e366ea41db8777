"""All worlds of a batched simulator behind the batched contract."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.adapter import Adapter
from maple_evo.envs.batched.payer import BatchPayer
from maple_evo.envs.batched.simulator import Simulator, of_world
from maple_evo.envs.coder import Coder, MisfitError
from maple_evo.envs.contract import Step
from maple_evo.envs.generators import lent_generators
from maple_evo.envs.guard import Ending
from maple_evo.envs.settings import STEP_LIMIT, EnvSettings
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.envs.together import Attempt, Together


class SimulatedWorlds(Together):
    needs_fixed_groups = True

    def __init__(self, first: Adapter, settings: EnvSettings) -> None:
        """`first` adapts the simulator's FirstWorld, and owns the simulator."""
        self._first, self._settings = first, settings
        self.capacity = self._simulator.capacity
        coders = [Coder(role.model_dump()) for role in self.spec.roles]
        self._coders = [coders[role] for role in self.spec.seat_roles]

    @property
    def spec(self) -> EnvSpec:
        return self._first.spec

    def attempt(self, what: str, seeds: NDArray[np.int64], play: Callable[[], None]) -> Attempt:
        """An exception spoils every world, since nothing tells which one raised it. A NaN spoils
        only its own."""
        endings: list[Ending | None] = [None] * len(seeds)

        def play_and_look_for_nans() -> None:
            play()
            for world, tallies in enumerate(self._payer.tallies()):
                if not self._spoiled[world]:
                    endings[world] = Ending(tallies, [], False, bool(self._cut_off[world]))
            if self._spoiled.any():
                seed = seeds[self._spoiled][0]
                raise FloatingPointError(f"a NaN or infinite reward or observation on seed {seed}")

        with lent_generators(int(seeds[0])):
            finished = self._first.guard.scores(what, play_and_look_for_nans, self._first.renew)
        return Attempt(endings, had_fault=not finished)

    @property
    def _simulator(self) -> Simulator:
        return self._first.env.simulator

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        self._first.guard.watchdog.calls += 1
        observations, infos = self._simulator.reset(seeds.tolist())
        self._payer = BatchPayer(self.spec, self._settings, self._first.reward_reader, len(seeds))
        self._time, self._running = 0, np.ones(len(seeds), np.bool_)
        self._spoiled, self._cut_off = np.zeros((2, len(seeds)), np.bool_)
        step = Step.blank(self.spec, len(seeds))
        self._observe(step, observations, infos)
        self._running &= ~self._spoiled
        if not self._running.any():
            raise FloatingPointError("a NaN or infinite observation at step 0")
        step.alive[:] = self._running[:, None]
        return step

    def step(self, actions: NDArray[np.float32]) -> Step:
        self._first.guard.watchdog.calls += 1
        stepped = self._simulator.step(self._decoded(actions))
        self._time += 1
        running, worlds = self._running, len(actions)
        step = Step.blank(self.spec, worlds)
        self._spoiled |= self._payer.pay(step, stepped, running)
        self._observe(step, stepped.observations, stepped.infos)

        terminated = running & stepped.terminated[:worlds]
        truncated = running & ~terminated & stepped.truncated[:worlds]
        if self._time == (self.spec.horizon or STEP_LIMIT):
            self._cut_off = running & ~terminated & ~truncated
            truncated |= self._cut_off
        self._running = running & ~(terminated | truncated | self._spoiled)
        step.terminated[:], step.truncated[:] = terminated[:, None], truncated[:, None]
        step.alive[:] = self._running[:, None]
        return step

    def _decoded(self, actions: NDArray[np.float32]) -> ByAgent:
        """Where no episode is running, agents take the middle action, or the first legal one."""
        unit = np.zeros((self._simulator.worlds, *actions.shape[1:]), np.float32)
        unit[: len(actions)] = np.where(self._running[:, None, None], actions, 0)
        return {
            agent: self._coders[seat].actions(unit[:, seat], self._masks[:, seat])
            for seat, agent in enumerate(self._first.agents)
        }

    def _observe(self, step: Step, observations: ByAgent, infos: ByAgent) -> None:
        """For the worlds that were running when the step began."""
        worlds, seen = len(self._running), step.observations
        self._masks = np.ones((self._simulator.worlds, *step.masks.shape[1:]), np.bool_)
        for seat, agent in enumerate(self._first.agents):
            coder, batch = self._coders[seat], observations[agent]
            part, *other_parts = self.spec.role_of(seat).observation
            is_one_array = not (other_parts or part.path or part.groups or part.shrink)
            try:
                if is_one_array and np.shape(batch)[1:] == part.shape:  # the commonest kind
                    seen[:, seat, : part.size] = batch[:worlds].reshape(worlds, -1)
                else:
                    for world in np.flatnonzero(self._running).tolist():
                        coder.observe(of_world(batch, world), seen[world, seat])
                for world in range(len(self._masks) if coder.mask_place else 0):
                    own = of_world(batch, world), of_world(infos[agent], world)
                    coder.mask(*own, self._masks[world, seat])
            except MisfitError as error:
                raise EnvError(f"env: {agent} {error}") from None
        self._spoiled |= self._running & ~np.isfinite(seen).all(axis=(1, 2))
        seen[self._spoiled | ~self._running] = 0
        step.masks[:] = self._masks[:worlds]

    def close(self) -> None:
        """The first world's adapter closes the simulator."""
