"""Several instances of a plain Python environment, stepped in turn after one policy call.

Each episode comes out exactly as it does alone.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.adapter import Adapter
from maple_evo.envs.contract import Step
from maple_evo.envs.generators import generator_states, lent_generators
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.together import Attempt, Together


class Instances(Together):
    needs_fixed_groups = False

    def __init__(self, first: Adapter, capacity: int) -> None:
        """The others are built when they are first needed."""
        self.capacity = capacity
        self._first, self._adapters = first, [first]
        self._called = first  # last, and so the one to blame for a fault
        self._states_after_reset: bytes | None = None

    @property
    def spec(self) -> EnvSpec:
        return self._first.spec

    def attempt(self, what: str, seeds: NDArray[np.int64], play: Callable[[], None]) -> Attempt:
        """Steps that draw from the global generators would take one another's numbers. Such an
        environment plays alone from then on, which costs less than swapping them at every step."""
        while (count := len(self._adapters)) < len(seeds):
            self._adapters.append(self._first.twin(f"while building instance {count + 1}"))

        def play_and_look_for_draws() -> None:
            self._states_after_reset = None
            try:
                play()
            finally:
                if self._states_after_reset not in (None, generator_states()):
                    self.capacity = 1

        with lent_generators(0):
            finished = self._first.guard.scores(what, play_and_look_for_draws, self._renew)
        if self.capacity == 1:
            self.close()
            return Attempt([None] * len(seeds), had_fault=False)
        if not finished:
            return Attempt([None] * len(seeds), had_fault=True)
        return Attempt([each.ending() for each in self._adapters[: len(seeds)]], had_fault=False)

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        steps = []
        for world, adapter in enumerate(self._adapters[: len(seeds)]):
            self._called, adapter.spec = adapter, self.spec  # whose rules may have changed
            try:
                steps.append(adapter.reset(seeds[world : world + 1]))
            finally:
                adapter.return_generators()
        self._states_after_reset = generator_states()
        self._over = Step.blank(self.spec, 1)
        return self._joined(steps)

    def step(self, actions: NDArray[np.float32]) -> Step:
        steps = [self._over] * len(actions)
        for world in self._running:
            self._called = self._adapters[world]
            steps[world] = self._called.step(actions[world : world + 1])
        return self._joined(steps)

    def _joined(self, steps: list[Step]) -> Step:
        step = Step._make(map(np.concatenate, zip(*steps, strict=True)))
        self._running: list[int] = np.flatnonzero(step.alive.any(axis=1)).tolist()
        return step

    def _renew(self) -> None:
        self._called.renew()

    def close(self) -> None:
        while len(self._adapters) > 1:
            self._adapters.pop().close_instance()
