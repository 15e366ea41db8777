"""A record of how an environment behaves, by which another rank or a later launch can be checked.

It is the opening steps of a few episodes of fixed, random actions. So it follows the behaviour,
whichever file that comes from, and is blind to an edit that changes nothing.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.compiler import processor
from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.envs.guard import Guarded
from maple_evo.envs.random_play import STYLES, explore
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.together import is_batched

Trace = NDArray[np.float64]  # [steps + 1, measures]
EPISODE_STEPS, ALL_STEPS, MOST_EPISODES = 32, 96, 24
TOLERANCE = 1e-6
# Another processor rounds differently, and a chaotic simulator soon makes much of that.
FOREIGN_TOLERANCE, FOREIGN_STEPS = 1e-3, 8
WITH_A_GPU = ", with a GPU"
REPLAYS = 3  # before a difference is believed, the environment must repeat itself this often


def measure_names(spec: EnvSpec) -> list[str]:
    fixed = [
        "observations",
        "action masks",
        "agents' comings and goings",
        "task rewards",
        "successes",
    ]
    return fixed + [f"rewards for {name}" for name in spec.objective_names]


def _measures(step: Step) -> list[float]:
    """Each array is weighed by fixed, unequal weights, so that its order matters too."""

    def weighed(array: NDArray[Any]) -> float:
        weights = 1 + 1000 * np.sqrt(np.arange(array.size) + 0.5) % 1
        return float((array.ravel() * weights).sum())

    who = np.concatenate([step.alive, step.terminated, step.truncated])
    columns = [step.observations * step.alive[..., None], step.masks, who, step.task, step.success]
    return [*map(weighed, columns), *map(weighed, step.guide[0].T)]


def trace(env: BatchedEnv, number: int, seed: int | None = None, watch: Any = None) -> Trace:
    """The fingerprint's `number`th episode, or its actions on another `seed`.

    It ends early at a fault. `watch` is called with each step.
    """
    rows, seed = [], number if seed is None else seed

    def play() -> None:
        episode = explore(env, seed, STYLES[number % len(STYLES)], script=number)
        for step in itertools.islice(episode, EPISODE_STEPS + 1):
            rows.append(_measures(step))
            if watch:
                watch(step)

    if isinstance(env, Guarded):
        env.explored(f"trying it, seed {seed}", play)
    else:
        play()
    return np.array(rows).reshape(len(rows), len(measure_names(env.spec)))


def differing(first: Trace, second: Trace, tolerance: float = TOLERANCE) -> NDArray[np.bool_]:
    """-> [steps, measures], over the steps that both have"""
    steps = min(len(first), len(second))
    first, second = first[:steps], second[:steps]
    size = np.maximum(np.abs(first), np.abs(second)).max(axis=0, initial=0)
    return np.abs(first - second) > tolerance * size


def _rounding(env: BatchedEnv) -> str:
    """A batched simulator's episodes also depend on the worlds beside them. So teams' stored
    episodes are never held to repeat exactly, just as if they came from another processor."""
    return f"{processor()}, in a batch" if is_batched(env) else processor()


@dataclass(frozen=True)
class Fingerprint:
    processor: str  # what its rounding depends on
    repeats: list[bool]  # by measure: whether one seed gave the same values twice
    traces: list[list[list[float]]]

    @classmethod
    def of(cls, env: BatchedEnv, play: Callable[[BatchedEnv, int], Trace] = trace) -> "Fingerprint":
        """Each episode is played twice, the first time by `play`."""
        traces: list[Trace] = []
        while sum(map(len, traces)) < ALL_STEPS and len(traces) < MOST_EPISODES:
            traces.append(play(env, len(traces)))
        repeats = np.ones(len(measure_names(env.spec)), np.bool_)
        for number, first in enumerate(traces):
            repeats &= ~differing(first, trace(env, number)).any(axis=0)
        return cls(_rounding(env), repeats.tolist(), [first.tolist() for first in traces])

    def with_a_gpu(self) -> "Fingerprint":
        """For a run with scores from one. No CPU is held to repeat those exactly."""
        return replace(self, processor=self._tracer + WITH_A_GPU)

    @property
    def _tracer(self) -> str:
        """The processor that played the traces."""
        return self.processor.removesuffix(WITH_A_GPU)

    def _unlike(self, number: int, other: Trace, other_processor: str) -> NDArray[np.bool_]:
        """-> [steps, measures]: where another trace of this episode differs"""
        stored = np.array(self.traces[number]).reshape(-1, len(self.repeats))
        if other_processor == self._tracer:
            return differing(stored, other)
        return differing(stored[:FOREIGN_STEPS], other, FOREIGN_TOLERANCE)

    def agrees(self, other: "Fingerprint") -> bool:
        """For two environments with the same spec."""
        compared = np.array(self.repeats) & other.repeats
        for number, rows in enumerate(other.traces[: len(self.traces)]):
            theirs = np.array(rows).reshape(-1, len(compared))
            if (self._unlike(number, theirs, other._tracer) & compared).any():
                return False
        return True

    def difference(self, env: BatchedEnv) -> str | None:
        """How an environment with the same spec behaves otherwise, if it does."""
        compared = np.array(self.repeats)
        for number in range(len(self.traces)):
            now = trace(env, number)
            unlike = self._unlike(number, now, _rounding(env))
            for _ in range(REPLAYS if (unlike & compared).any() else 0):
                compared &= ~differing(now, trace(env, number)).any(axis=0)
            for step, measure in np.argwhere(unlike & compared):
                when = f"step {step}" if step else "the reset"
                name = measure_names(env.spec)[measure]
                return f"under the same actions, its {name} differ at {when} of seed {number}"
            steps = len(self.traces[number])
            should_repeat = compared.all() and self._tracer == _rounding(env)
            replays = (trace(env, number) for _ in range(2 * REPLAYS))
            if should_repeat and len(now) < steps and all(len(t) == len(now) for t in replays):
                return f"under the same actions, it now fails at step {len(now)} of seed {number}"
        return None


def spec_difference(before: EnvSpec, now: EnvSpec) -> str | None:
    """The reference point, the rules and the worlds belong to a run, and not to its environment."""
    ignored = ("reference_point", "rules", "aggregate", "worlds")
    changed = [key for key, value in before if key not in ignored and getattr(now, key) != value]
    if not changed:
        return None
    words = {"roles": "spaces", "seat_roles": "spaces", "seats": "agents"}
    return f"its {', '.join(dict.fromkeys(words.get(key, key) for key in changed))} differ"
