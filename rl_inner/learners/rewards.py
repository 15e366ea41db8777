"""The reward that each learner learns from.

A step records a task reward, the team's objectives, and each agent's own reward vector, its guide.
The last two are divided by `lesson.scale`. Under an anchor's preference λ, agent i then earns

    r_i = task_weight x task + objective_weight x λ·objectives + guide_weight x λ·guide_i

TD3 takes λ·guide_i alone, and PCMA weights advantages or values in place of rewards. Off-policy
rewards are weighted as they are drawn from the replay, since λ and the scale move during a run.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.settings.off_policy import TeamSettings
from maple_evo.rl_inner.settings.on_policy import OnPolicySettings, PpoSettings
from maple_evo.rl_inner.tensors.graphs import Tensors

Floats = NDArray[np.float32]


class Recorded(NamedTuple):
    """The rewards of some rows of a replay, in the environment's units."""

    task: Floats  # [rows]
    objectives: Floats  # [rows, objectives]
    guide: Floats  # [rows, objectives] for one agent's moves, or [rows, seats, objectives]


def guide_rewards(guide: Floats, lesson: Lesson) -> Floats:
    """λ·guide alone. [rows, objectives] -> [anchors, rows, 1]"""
    utility = np.einsum("kd,nd->kn", lesson.preferences / lesson.scale, guide)
    return (utility * _unit_rms(utility)).astype(np.float32, order="C")[..., None]


def move_rewards(recorded: Recorded, lesson: Lesson, settings: TeamSettings) -> Floats:
    """-> [anchors, rows, 1 + objectives]: r_i's team part, and then each term of its guide part"""
    objectives, guide_weights = _weighted(recorded, lesson, settings)
    team = (settings.task_weight * recorded.task + objectives)[..., None]
    rewards = np.concatenate([team, guide_weights[:, None] * recorded.guide], axis=-1)
    return rewards * _unit_rms(rewards.sum(axis=-1))[..., None]


def step_rewards(
    recorded: Recorded, focus: NDArray[np.intp], lesson: Lesson, settings: TeamSettings
) -> Floats:
    """-> [anchors, rows, seats + 1]: each seat's r_i, and then the team's reward

    `focus` [rows] has the seat of a learning agent in each row, whose rewards set the seats' unit.
    """
    objectives, guide_weights = _weighted(recorded, lesson, settings)
    by_seat = np.einsum("kd,nsd->kns", guide_weights, recorded.guide)
    by_seat += (settings.task_weight * recorded.task + objectives)[..., None]
    by_seat *= _unit_rms(by_seat[:, np.arange(len(focus)), focus])[..., None]
    team = recorded.task + objectives
    return np.concatenate([by_seat, (team * _unit_rms(team))[..., None]], axis=-1)


def _weighted(recorded: Recorded, lesson: Lesson, settings: TeamSettings) -> tuple[Floats, Floats]:
    """-> r_i's middle term [anchors, rows], and the weights on a guide [anchors, objectives]"""
    weights = (lesson.preferences / lesson.scale).astype(np.float32)
    objectives = settings.objective_weight * np.einsum("kd,nd->kn", weights, recorded.objectives)
    return objectives, settings.guide_weight * weights


def _unit_rms(rewards: Floats) -> NDArray[np.floating]:
    """[anchors, rows] -> [anchors, 1]: factors after which no setting depends on their units"""
    size = np.sqrt(np.square(rewards).mean(axis=1, keepdims=True))
    return 1 / np.where(size > 0, size, 1)


def ppo_rewards(batch: Tensors, settings: PpoSettings) -> Tensor:
    """-> r_i as [anchors, steps, agents]. An on-policy batch is already divided by the scale."""
    preference = batch["team_preference"]
    objectives = (preference * batch["objectives"]).sum(dim=-1, keepdim=True)
    team = settings.task_weight * batch["task"] + settings.objective_weight * objectives
    guide = (preference[:, :, None] * batch["guide"]).sum(dim=-1)
    return team + settings.guide_weight * guide


def pcma_advantages(
    team: Tensor, individual: Tensor, batch: Tensors, settings: OnPolicySettings
) -> Tensors:
    """PCMA's equation 2: A_i = A_team + λ2 p_i·A_i^ind, where A_team = A_task + w p̄·A_objectives.

    team: [anchors, steps, 1 + objectives]. individual: [anchors, steps, agents, objectives].

    An agent's preference p_i acts within the team's p̄: it is multiplied by d p̄, which is 1 for an
    even p̄ over d objectives. Otherwise the agents' guides would pull every anchor to the middle.
    """
    preference = batch["team_preference"]
    objectives = (preference * team[..., 1:]).sum(dim=-1, keepdim=True)
    shared = team[..., :1] + settings.objective_weight * objectives
    within = batch["preferences"] * preference[:, :, None] * preference.shape[-1]
    guide = (within * individual).sum(dim=-1)
    return {"team_advantage": shared, "advantage": shared + settings.guide_weight * guide}


def pcma_utility(values: Tensor, preferences: Tensor) -> Tensor:
    """Equation 2 on the values of `move_rewards`, which already carry λ2 p̄: Q_team + d p_i·Q_i."""
    guide = (preferences * values[..., 1:]).sum(dim=-1, keepdim=True)
    return values[..., :1] + preferences.shape[-1] * guide
