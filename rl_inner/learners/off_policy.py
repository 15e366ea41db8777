"""The off-policy training loop. An algorithm adds only its networks and losses."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Member
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import Anchors, Block, Lesson
from maple_evo.rl_inner.learners.devices import choose_device, training_mode
from maple_evo.rl_inner.learners.graphs import Graphs, Tensors
from maple_evo.rl_inner.learners.stack import Stack
from maple_evo.rl_inner.normaliser import Normaliser
from maple_evo.rl_inner.replay import Replay, n_step


class Batch(NamedTuple):
    """Each is [1, transitions, width], which all anchors share, but for their own `rewards`."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_observations: Tensor
    masks: Tensor
    next_masks: Tensor
    noise: Tensor  # standard normal, the shape of `actions`


class Algorithm(Protocol):
    stacks: dict[str, Stack]  # "actor" is the policy
    period: int  # critic updates per actor update

    def learn(self, batch: Batch, done: int) -> dict[str, Any]:
        """All updates of a lesson, of which `done` in this period came before. -> metrics"""


class OffPolicyLearner:
    def __init__(
        self,
        algorithm: Callable[..., Algorithm],
        settings: Any,
        spec: EnvSpec,
        block: Block,
        device: str,
    ) -> None:
        self._settings, self._block, self._device = settings, block, choose_device(device)
        self._architecture = settings.architecture(spec, block.role)
        rng = np.random.default_rng(block.seed)
        count, actions = len(block.preferences), spec.roles[block.role].actions
        groups = actions.groups if actions.kind == "discrete" else ()
        self.algorithm = algorithm(settings, self._architecture, groups, count, rng, self._device)
        self._replay = Replay(settings.replay)
        self._normaliser = Normaliser(self._architecture.sizes[0])
        self._seats = spec.seat_roles.count(block.role)
        self._updates = 0
        self.graphs = Graphs(self._device)

    def anchors(self) -> Anchors:
        terms = self._normaliser.terms().ravel()
        rows = self.algorithm.stacks["actor"].rows()
        policies = [Policy(self._architecture, np.concatenate([terms, row])) for row in rows]
        return Anchors(
            policies, [(Member(p.id, self._block.role),) * self._seats for p in policies]
        )

    def train(self, lesson: Lesson) -> Anchors:
        metrics = self.learn(lesson)
        anchors = self.anchors()
        anchors.metrics.update({name: float(value) for name, value in metrics.items()})
        return anchors

    def learn(self, lesson: Lesson) -> dict[str, Tensor]:
        """A generation's updates. Nothing is read back from the device."""
        assert lesson.experience is not None
        self._normaliser.add(lesson.experience.observations)
        self._replay.add(n_step(lesson.experience, self._settings.n_step, self._settings.gamma))
        with training_mode():
            for place, policy in lesson.replacements.items():
                self.algorithm.stacks["actor"].replace(place, self._normaliser.adopt(policy))
            if not len(self._replay):
                return {}
            done = self._updates % self.algorithm.period
            self._updates += self._settings.updates
            sampled = self._sampled(lesson)
            return self.graphs.run(
                lambda own: self.algorithm.learn(Batch(**own), done), sampled, done
            )

    def _sampled(self, lesson: Lesson) -> Tensors:
        rng = np.random.default_rng(lesson.seed)
        rows = self._replay.sample((1, self._settings.updates * self._settings.batch), rng)
        mean, scale = self._normaliser.terms()
        for name in ("observations", "next_observations"):
            rows[name] = (rows[name] - mean) * scale
        rows["rewards"] = self._scalarised(rows["rewards"], lesson.preferences / lesson.scale)
        rows["noise"] = rng.standard_normal(rows["actions"].shape, np.float32)
        return {name: torch.from_numpy(own).to(self._device) for name, own in rows.items()}

    def _scalarised(self, rewards: NDArray[np.float32], weights: Any) -> NDArray[np.float32]:
        """[1, transitions, objectives] -> [anchors, transitions, 1], λ·r on one scale.

        Each anchor's rewards then get a root mean square of 1, so no setting depends on units.
        """
        utility = sum(
            own * weight[:, None] for own, weight in zip(rewards[0].T, weights.T, strict=True)
        )
        size = np.sqrt(np.square(utility).mean(axis=1, keepdims=True))
        return (utility / np.where(size > 0, size, 1)).astype(np.float32)[..., None]

    def _parts(self) -> dict[str, Any]:
        return {"replay": self._replay, "normaliser": self._normaliser, **self.algorithm.stacks}

    def state(self) -> dict[str, Any]:
        return {"updates": self._updates} | {k: part.state() for k, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        self._updates = state["updates"]
        for name, part in self._parts().items():
            part.restore(state[name])
