"""On-policy batches: a block's recorded steps, stacked and normalised for one role."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.normaliser import Normaliser
from maple_evo.rl_inner.trajectories import Steps

Batch = dict[str, Tensor]  # each is [anchors, steps, ...]; `Views.batch` lists them
ONE_HOT_IDS = 16  # larger teams get binary codes, or memory would grow with the team's square


class Views:
    """What critics see: one agent's observation and id (`local`), or everyone's (`joint`)."""

    def __init__(self, spec: EnvSpec, role: int) -> None:
        self._seats = np.flatnonzero(np.array(spec.seat_roles) == role)
        self._observed, self._actions = (
            spec.roles[role].observation_size,
            spec.roles[role].actions.size,
        )
        count = len(self._seats)
        bits = np.arange(count)[:, None] >> np.arange(count.bit_length()) & 1
        self._ids = (np.eye(count) if count <= ONE_HOT_IDS else bits).astype(np.float32)
        self.local = self._observed + self._ids.shape[1]
        self.joint = len(spec.seats) * spec.observation_width
        self.own, self.everyone = Normaliser(self._observed), Normaliser(self.joint)

    def add(self, steps: Steps) -> None:
        seen = steps["observations"]
        self.own.add(seen[:, self._seats, : self._observed][steps["acted"][:, self._seats]])
        self.everyone.add(seen.reshape(len(seen), -1))

    def batch(self, played: list[Steps], lesson: Lesson, device: torch.device) -> Batch:
        """An anchor whose episodes were shorter repeats them, to stack with the others."""
        seats, longest = self._seats, max(len(steps["last"]) for steps in played)
        rows: Any = {
            name: np.stack([own[name][np.arange(longest) % len(own[name])] for own in played])
            for name in played[0]
        }
        rows["last"][:, -1] = True  # a repeat may stop midway
        rows["continues"] &= np.arange(longest)[:, None] + rows["span"] < longest
        cut = rows["acted"] & ~rows["continues"] & ~rows["terminated"]
        own = ("acted", "span", "continues", "preferences", "proposed")
        batch = {name: rows[name][:, :, seats] for name in own} | {
            "truncated": cut[:, :, seats],
            "actions": rows["actions"][:, :, seats, : self._actions],
            "masks": rows["masks"][:, :, seats, : self._actions],
            "guide": rows["guide"][:, :, seats] / lesson.scale,
            "task": rows["task"][..., None],
            "objectives": rows["objectives"] / lesson.scale,
            "team_span": np.ones((len(played), longest, 1)),
            "team_continues": ~rows["last"][..., None],
            "team_truncated": (rows["last"] & cut.any(axis=2))[..., None],
            "team_preference": np.repeat(lesson.preferences[:, None], longest, axis=1),
        }
        for name, prefix in (("observations", ""), ("following", "next_")):
            mean, scale = self.own.terms()
            seen = (rows[name][:, :, seats, : self._observed] - mean) * scale
            who = np.broadcast_to(self._ids, (*seen.shape[:3], self._ids.shape[1]))
            batch[f"{prefix}local"] = np.concatenate([seen, who], axis=-1)
            mean, scale = self.everyone.terms()
            batch[f"{prefix}joint"] = (rows[name].reshape(*seen.shape[:2], 1, -1) - mean) * scale
        return {
            name: torch.as_tensor(
                np.ascontiguousarray(values, None if values.dtype == bool else np.float32),
                device=device,
            )
            for name, values in batch.items()
        }


def course(batch: Batch, whose: str = "") -> list[Tensor]:
    """How each move goes on, for `Critic.estimate`. `whose` is "team_" for the team's steps."""
    return [batch[whose + name] for name in ("span", "continues", "truncated")]


def shares(acted: Tensor) -> Tensor:
    """Weights [anchors, steps, agents] that average over each anchor's acting agents."""
    return acted / acted.sum(dim=(1, 2), keepdim=True).clamp(min=1)


class Minibatch(dict[str, Tensor]):
    """Some steps of a batch. Only the columns that the losses ask for are gathered."""

    def __init__(self, batch: Batch, steps: Tensor) -> None:
        anchors, length = batch["acted"].shape[:2]
        self._batch, self._anchors = batch, anchors
        self._rows = (torch.arange(anchors, device=steps.device)[:, None] * length + steps).ravel()

    def __missing__(self, name: str) -> Tensor:
        column = self._batch[name]  # whole rows of a matrix are gathered several times faster
        rows = column.reshape(column.shape[0] * column.shape[1], -1).index_select(0, self._rows)
        return self.setdefault(name, rows.view(self._anchors, -1, *column.shape[2:]))
