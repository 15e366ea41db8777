"""Episodes through the batched contract, one step at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.together import Together
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts.forward import Flags
from maple_evo.rl_inner.rollouts.sides import Side, Sides


class _Outcome(NamedTuple):
    """What the scores need from a step. Observations are large, and are kept only to record."""

    acted: Flags
    objectives: NDArray[np.float64]
    guide: Floats
    task: Floats
    success: Flags


class _Decision(NamedTuple):
    drawn: Floats
    preferences: Floats
    proposed: Floats


def play_stepped(
    env: BatchedEnv | Together,
    players: Side | Sides,
    scores: Scores,
    record: bool,
    step_limit: int | None = None,
) -> Trajectories:
    """Play an episode for each seed of `scores`, and add to it.

    -> the episodes if `record`, and otherwise none
    """
    step, choices = env.reset(scores.seeds), players.choices
    steps = [step]
    decisions: list[_Decision] = []
    outcomes: list[_Outcome] = []
    while np.count_nonzero(alive := step.alive) and len(outcomes) != step_limit:
        players.decide(step.observations, step.masks, alive)
        if record or players.has_planner:
            decisions.append(
                _Decision(choices.drawn.copy(), choices.preferences.copy(), choices.proposed.copy())
            )
        step = env.step(choices.actions)
        outcomes.append(_Outcome(alive, step.objectives, step.guide, step.task, step.success))
        if record:
            steps.append(step)

    # `cumsum` adds in order, as the fused kernel does, so both round alike. `sum` would not.
    outcome = _Outcome._make(map(_by_episode, zip(*outcomes, strict=True)))
    weights = env.spec.step_weights(len(outcomes))[:, None]
    scores.returns[:] = (weights * outcome.objectives).cumsum(axis=1)[:, -1]
    scores.steps[:] = outcome.acted.any(axis=2).sum(axis=1)
    scores.task[:] = outcome.task.cumsum(axis=1, dtype=float)[:, -1]
    scores.success[:] = outcome.success.any(axis=1)
    own_rewards = weights[:, None].astype(np.float32) * outcome.guide
    scores.agent_returns[:] = own_rewards.cumsum(axis=1)[:, -1]
    if not decisions:
        return Trajectories.blank(env.spec, 0, 0)
    decision = _Decision._make(map(_by_episode, zip(*decisions, strict=True)))
    turns = outcome.acted.sum(axis=1, dtype=np.float32).clip(min=1)[..., None]
    acted_on = np.where(outcome.acted[..., None], decision.preferences, np.float32(0))
    scores.agent_preferences[:] = acted_on.cumsum(axis=1)[:, -1] / turns
    if not record:
        return Trajectories.blank(env.spec, 0, 0)
    return Trajectories(
        observations=_by_episode([step.observations for step in steps]),
        masks=_by_episode([step.masks for step in steps]),
        actions=decision.drawn,
        preferences=decision.preferences,
        proposed=decision.proposed,
        guide=outcome.guide,
        objectives=outcome.objectives.astype(np.float32),
        task=outcome.task,
        acted=outcome.acted,
        terminated=_by_episode([step.terminated for step in steps])[:, 1:],
        truncated=_by_episode([step.truncated for step in steps])[:, 1:],
    )


def _by_episode(column: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """An [episodes, ...] array for each step -> [episodes, steps, ...]"""
    return np.array(column).swapaxes(0, 1)
