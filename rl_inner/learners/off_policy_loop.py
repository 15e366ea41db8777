"""The off-policy training loop. An algorithm adds only its networks and losses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from maple_evo.archive.policy import Architecture, Policy, dense_shapes
from maple_evo.archive.state import Stateful
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.normaliser import Normaliser
from maple_evo.rl_inner.data.replay import Columns, Replay
from maple_evo.rl_inner.learner import Anchors, Block, Lesson
from maple_evo.rl_inner.learners.backend import Backend
from maple_evo.rl_inner.learners.stack import Stack, initial
from maple_evo.rl_inner.settings.off_policy import OffPolicySettings
from maple_evo.rl_inner.tensors.graphs import Graphs, Metrics, Tensors
from maple_evo.rl_inner.tensors.torch_device import training_mode

Configured = TypeVar("Configured", bound=OffPolicySettings)


@dataclass(frozen=True)
class OffPolicyContext:
    """What an algorithm builds its networks from."""

    spec: EnvSpec
    role: int
    architecture: Architecture
    anchors: int
    rng: np.random.Generator
    backend: Backend

    @property
    def groups(self) -> tuple[int, ...]:
        """The size of each discrete choice in an action. A continuous action has none."""
        return self.spec.roles[self.role].groups

    def actor(self, targets: bool) -> Stack:
        last = {"actor": 0.1, "planner": 0.1}
        parts = initial(self.architecture.parts, self.anchors, self.rng, 1, last)
        return self.backend.stack(parts, targets)

    def critics(self, each: int, *sizes: int) -> Stack:
        """`each` critics for every anchor, in consecutive rows."""
        parts = initial(dense_shapes("v", sizes), each * self.anchors, self.rng, 1, {})
        return self.backend.stack(parts, targets=True)


class Memory(Protocol):
    replay: Replay
    normaliser: Normaliser  # the actor's

    def components(self) -> dict[str, Stateful]:
        """What a checkpoint holds of it."""

    def add(self, lesson: Lesson) -> None: ...

    def sample(self, lesson: Lesson, rng: np.random.Generator) -> Columns:
        """A whole lesson's rows and noise, along the second axis."""


class Algorithm(Protocol):
    stacks: dict[str, Stack]  # "actor" is the policy

    def learn(self, batch: Tensors, since_actor: int) -> Metrics:
        """A lesson's updates. `since_actor` counts the critics' since the actor's last one."""


def each_update(batch: Tensors, updates: int, since_actor: int) -> Iterator[tuple[int, Tensors]]:
    """-> each update's number, counted from the actor's last update, and its rows"""
    columns = (column.chunk(updates, dim=1) for column in batch.values())
    for number, parts in enumerate(zip(*columns, strict=True), start=since_actor + 1):
        yield number, dict(zip(batch, parts, strict=True))


class OffPolicyLearner(Stateful):
    saved = ("_updates", "_average")

    def __init__(
        self,
        algorithm: Callable[[Configured, OffPolicyContext], Algorithm],
        memory: Callable[[Configured, EnvSpec, int], Memory],
        settings: Configured,
        spec: EnvSpec,
        block: Block,
        backend: Backend,
    ) -> None:
        self._settings: OffPolicySettings = settings
        self._role, self._backend = block.role, backend
        self._architecture = settings.architecture(spec, block.role)
        self._preferences, rng = block.preferences, np.random.default_rng(block.seed)
        context = OffPolicyContext(spec, block.role, *self._actors(), rng, backend)
        self.algorithm = algorithm(settings, context)
        self._memory = memory(settings, spec, block.role)
        self._seats = spec.seat_roles.count(block.role)
        self._updates = 0
        self._average: NDArray[np.float32] | None = None  # of the actors' weights
        self.graphs = Graphs(backend.device)

    def _actors(self) -> tuple[Architecture, int]:
        """The shape of the actors that are trained, and how many there are."""
        return self._architecture, len(self._preferences)

    def _parameters(self) -> NDArray[np.float32]:
        """[anchors, parameters]"""
        return self.algorithm.stacks["actor"].rows() if self._average is None else self._average

    def _take(self, parameters: dict[int, NDArray[np.float32]], lesson: Lesson) -> None:
        """Replace the anchors at these places in the block."""
        for place, row in parameters.items():
            self.algorithm.stacks["actor"].replace(place, row)

    def anchors(self) -> Anchors:
        terms, rows = self._memory.normaliser.terms().ravel(), self._parameters()
        policies = [Policy(self._architecture, np.concatenate([terms, row])) for row in rows]
        return Anchors.seated(policies, self._preferences, self._role, self._seats)

    def train(self, lesson: Lesson) -> Anchors:
        metrics = self.learn(lesson)
        if self._settings.average and self._updates:
            latest = self.algorithm.stacks["actor"].rows()
            before = latest if self._average is None else self._average
            # A running mean whose window is the latest `average` share of the lessons so far.
            span = 1 + self._settings.average * (self._updates // self._settings.updates - 1)
            self._average = before + (latest - before) / span
        anchors = self.anchors()
        anchors.metrics.update({name: float(value) for name, value in metrics.items()})
        return anchors

    def learn(self, lesson: Lesson) -> Metrics:
        """A lesson's updates. Nothing is read back from the device."""
        self._preferences, memory = lesson.preferences, self._memory
        memory.add(lesson)
        with training_mode():
            if lesson.replacements:
                adopted = {
                    place: memory.normaliser.adopt(policy)
                    for place, policy in lesson.replacements.items()
                }
                self._take(adopted, lesson)
                self._average = None
            if not len(memory.replay):
                return {}
            since_actor = self._updates % self._settings.policy_delay
            self._updates += self._settings.updates
            rows = memory.sample(lesson, np.random.default_rng(lesson.seed))
            batch = {
                name: torch.from_numpy(column).to(self._backend.device)
                for name, column in rows.items()
            }
            return self.graphs.run(
                lambda inputs: self.algorithm.learn(inputs, since_actor), batch, since_actor
            )

    def components(self) -> dict[str, Stateful]:
        return {**self._memory.components(), **self.algorithm.stacks}
