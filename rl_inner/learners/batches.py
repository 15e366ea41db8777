"""On-policy batches: a block's recorded steps, stacked and normalised for one role."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import Array, beside, counting, floats, namespace, places, rows_of
from maple_evo.rl_inner.data.normaliser import Normaliser, Terms, normaliser_for
from maple_evo.rl_inner.data.perceived_steps import Perceptions, perceived_width
from maple_evo.rl_inner.data.steps import Steps
from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.peers import Peers

Batch = dict[str, Tensor]  # each is [anchors, steps, ...]; `Views.batch` lists them
ONE_HOT_IDS = 16  # larger teams get binary codes, or memory would grow with the team's square


class Views:
    """What critics see: one agent's observation and id (`local`), or everyone's (`joint`)."""

    def __init__(self, spec: EnvSpec, role: int, peers: Peers, perceptions: Perceptions) -> None:
        """Where any role has a perception, its steps come `perceived`."""
        perception = perceptions[role]
        self._peers = peers
        seats = np.flatnonzero(np.array(spec.seat_roles) == role)
        self._seats = seats if len(spec.roles) > 1 else slice(None)
        self._observed = perception.features if perception else spec.roles[role].observation_size
        self._actions = spec.roles[role].actions.size
        count = len(seats)
        if count <= ONE_HOT_IDS:
            self._ids = np.eye(count, dtype=np.float32)
        else:
            bits = (np.arange(count)[:, None] >> np.arange(count.bit_length())) & 1
            self._ids = bits.astype(np.float32)
        self.local = self._observed + self._ids.shape[1]
        self.joint = len(spec.seats) * perceived_width(spec, perceptions)
        self.agent = normaliser_for(spec.roles[role], perception)
        self.everyone = Normaliser(self.joint)

    def _seats_beside(self, array: Array) -> Array | slice:
        return self._seats if isinstance(self._seats, slice) else beside(array, self._seats)

    def _add(self, played: list[Steps]) -> tuple[Terms, Terms]:
        """-> an agent's terms and everyone's, for learning from these steps

        The means and scales are those that they were played under. What is wild is judged with the
        steps included, since the very first batch may hold a wild reading too.
        """
        agent_before, joint_before = self.agent.current(), self.everyone.current()
        for steps in played:
            seen = steps.observations
            seats = self._seats_beside(seen)
            ours = seen[:, seats, : self._observed].reshape(-1, self._observed)
            self.agent.add(rows_of(ours, places(steps.acted[:, seats].ravel())), self._peers)
            self.everyone.add(seen.reshape(len(seen), -1), self._peers)
        return (
            self.agent.current()._replace(mean=agent_before.mean, scale=agent_before.scale),
            self.everyone.current()._replace(mean=joint_before.mean, scale=joint_before.scale),
        )

    def batch(
        self, played: list[Steps], lesson: Lesson, device: torch.device, length: int
    ) -> Batch:
        """Each anchor repeats its episodes, up to `length` steps.

        The `next_` views are those after the steps in `cut` alone, where an episode was truncated.
        `seen` is an agent's observation as its actor takes it. The steps are also added to the
        normalisers.
        """
        agent_terms, joint_terms = self._add(played)
        home = played[0].last
        xp, seats, scale = namespace(home), self._seats_beside(home), beside(home, lesson.scale)
        rows = Steps._make(_filled(columns, length) for columns in zip(*played, strict=True))
        rows.last[:, -1] = True  # a repeat may stop midway
        rows.continues[...] &= counting(home, length)[:, None] + rows.span < length
        truncated = rows.acted & ~rows.continues & ~rows.terminated
        any_truncated = truncated.any(axis=2)
        cut = places(any_truncated.any(axis=0))
        preferences = beside(home, lesson.preferences)[:, None]
        batch: dict[str, Array] = {
            "acted": rows.acted[:, :, seats],
            "span": rows.span[:, :, seats],
            "continues": rows.continues[:, :, seats],
            "preferences": rows.preferences[:, :, seats],
            "proposed": rows.proposed[:, :, seats],
            "truncated": truncated[:, :, seats],
            "actions": rows.actions[:, :, seats, : self._actions],
            "masks": rows.masks[:, :, seats, : self._actions],
            "guide": rows.guide[:, :, seats] / scale,
            "task": rows.task[..., None],
            "objectives": rows.objectives / scale,
            "team_span": xp.ones_like(rows.task[..., None]),
            "team_continues": ~rows.last[..., None],
            "team_truncated": (rows.last & any_truncated)[..., None],
            "team_preference": xp.broadcast_to(preferences, rows.objectives.shape),
        }
        for given, prefix in ((rows.observations, ""), (rows.following[:, cut], "next_")):
            ours = given[:, :, seats, : self._observed]
            # The actor must see what it saw in play, or its own actions would seem improbable.
            batch[f"{prefix}seen"] = agent_terms.as_acted(ours)
            who = xp.broadcast_to(beside(home, self._ids), (*ours.shape[:3], self._ids.shape[1]))
            batch[f"{prefix}local"] = xp.concat([agent_terms.tamed(ours), who], axis=-1)
            everyone = given.reshape(*ours.shape[:2], 1, self.joint)
            batch[f"{prefix}joint"] = joint_terms.tamed(everyone)
        columns = {
            name: values if values.dtype == xp.bool else floats(values)
            for name, values in batch.items()
        }
        return {
            name: torch.as_tensor(column, device=device).contiguous()
            for name, column in (columns | {"cut": cut}).items()
        }


def _filled(columns: Sequence[Array], length: int) -> Array:
    """Each anchor's column, repeated up to `length` rows. -> [anchors, length, ...]"""
    rows = counting(columns[0], length)
    filled = [each if len(each) == length else rows_of(each, rows % len(each)) for each in columns]
    return filled[0][None] if len(filled) == 1 else namespace(rows).stack(filled)


class Course(NamedTuple):
    """How each move goes on. The first three are [anchors, steps, agents or 1]."""

    span: Tensor  # the steps whose rewards belong to the move
    continues: Tensor  # the agent moves again after them
    truncated: Tensor  # it was cut off, so a critic estimates what would have followed
    cut: Tensor  # the indices of the steps in which any move was

    @classmethod
    def of_agents(cls, batch: Batch) -> "Course":
        return cls(batch["span"], batch["continues"], batch["truncated"], batch["cut"])

    @classmethod
    def of_team(cls, batch: Batch) -> "Course":
        return cls(
            batch["team_span"], batch["team_continues"], batch["team_truncated"], batch["cut"]
        )


def shares(acted: Tensor) -> Tensor:
    """Weights [anchors, steps, agents] that average over each anchor's acting agents."""
    return acted / acted.sum(dim=(1, 2), keepdim=True).clamp(min=1)


class Minibatch(dict[str, Tensor]):
    """Some steps of a batch. Only the columns that the losses ask for are gathered."""

    def __init__(
        self, batch: Batch, steps: Tensor, gather: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        self._batch, self._steps, self._gather = batch, steps, gather

    def __missing__(self, name: str) -> Tensor:
        return self.setdefault(name, self._gather(self._batch[name], self._steps))
