"""Recorded episodes as one row per step, and advantage estimation along them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.arrays import counting, namespace, rows_of
from maple_evo.rl_inner.data.trajectories import Trajectories

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


class Steps(NamedTuple):
    """`Trajectories` and their `Moves` with one row per step, episode after episode."""

    observations: Floats  # [steps, seats, observation_width]
    masks: Flags  # [steps, seats, action_width]
    actions: Floats  # [steps, seats, action_width], before clipping
    preferences: Floats  # [steps, seats, objectives], as acted on
    proposed: Floats  # the same, as each planner drew them
    guide: Floats  # [steps, seats, objectives], each agent's own reward
    objectives: Floats  # [steps, objectives]
    task: Floats  # [steps]
    acted: Flags  # [steps, seats]
    terminated: Flags  # [steps, seats], nothing follows the move
    span: NDArray[np.int32]  # [steps, seats], the rows whose rewards belong to the move
    continues: Flags  # [steps, seats], the agent moves again after them
    following: Floats  # [steps, seats, observation_width], each seat's observation after its move
    last: Flags  # [steps], the episode ends here


def flatten(recorded: Sequence[Trajectories]) -> Steps:
    parts = [_flat(trajectories) for trajectories in recorded]
    if len(parts) == 1:
        return parts[0]
    return Steps._make(
        namespace(columns[0]).concat(columns) for columns in zip(*parts, strict=True)
    )


def _flat(played: Trajectories) -> Steps:
    (_, steps, seats), moves = played.acted.shape, played.moves()
    xp = namespace(played.acted)
    episode, step = xp.nonzero(played.acted.any(axis=2))
    last = xp.ones_like(episode, dtype=xp.bool)
    last[:-1] = episode[1:] != episode[:-1]

    def taken(column: NDArray[Scalar]) -> NDArray[Scalar]:
        return rows_of(_rows(column, 2), episode * column.shape[1] + step)

    span = taken(moves.span)
    after = ((episode * (steps + 1) + step)[:, None] + span) * seats + counting(span, seats)
    return Steps(
        observations=taken(played.observations),
        masks=taken(played.masks),
        actions=taken(played.actions),
        preferences=taken(played.preferences),
        proposed=taken(played.proposed),
        guide=taken(played.guide),
        objectives=taken(played.objectives),
        task=taken(played.task),
        acted=taken(played.acted),
        terminated=taken(moves.terminated),
        span=span,
        continues=taken(moves.continues),
        following=rows_of(_rows(played.observations, 3), after),
        last=last,
    )


def dealt(steps: Steps, chosen: Flags, seats: NDArray[np.intp]) -> Steps:
    """The `chosen` moves [steps, seats], end to end and shared out evenly over `seats`.

    A row's agents no longer played together, so this is for learners that take each one alone,
    and the team's columns are zero.
    """
    length, width = -(-chosen.sum() // len(seats)), chosen.shape[1]
    seat, row = np.nonzero(chosen.T)
    source = np.zeros((length, width), np.intp)
    source[:, seats] = np.resize(row * width + seat, (len(seats), length)).T

    def taken(column: NDArray[Scalar]) -> NDArray[Scalar]:
        return _rows(column, 2).take(source, axis=0)

    span = taken(steps.span)
    return Steps(
        observations=taken(steps.observations),
        masks=taken(steps.masks),
        actions=taken(steps.actions),
        preferences=taken(steps.preferences),
        proposed=taken(steps.proposed),
        guide=taken(steps.guide),
        objectives=np.zeros((length, steps.objectives.shape[1]), np.float32),
        task=np.zeros(length, np.float32),
        acted=taken(steps.acted) & np.isin(np.arange(width), seats),
        terminated=taken(steps.terminated),
        span=span,
        continues=taken(steps.continues) & (np.arange(length)[:, None] + span < length),
        following=taken(steps.following),
        last=np.zeros(length, np.bool_),
    )


def _rows(column: NDArray[Scalar], axes: int) -> NDArray[Scalar]:
    """With its first axes as one, along which `take` is much faster than indexing."""
    return column.reshape(-1, *column.shape[axes:])


def advantages(
    rewards: Floats,
    values: Floats,
    final_values: Floats,
    continues: Flags,
    spans: Floats,
    gamma: float,
    decay: float,
) -> Floats:
    """Generalised advantage estimation (Schulman et al. 2016). Every array is [steps, channels].

    A row's move earns the rewards of `spans` rows. Where the trajectory does not continue after
    them, `final_values` is what follows: zero after termination, and an estimate after truncation.
    `decay` is the paper's λ.
    """
    result = np.zeros(rewards.shape, np.float32)
    _estimate(
        result, gamma, decay, np.ascontiguousarray(rewards), np.ascontiguousarray(values),
        np.ascontiguousarray(final_values), np.ascontiguousarray(continues),
        np.ascontiguousarray(spans),
    )  # fmt: skip
    return result


@compiled
def _estimate(
    result: Floats, gamma: float, decay: float, rewards: Floats, values: Floats, final: Floats,
    continues: Flags, spans: Floats,
) -> None:  # fmt: skip
    for t in range(len(rewards) - 1, -1, -1):
        for i in range(rewards.shape[1]):
            stop, reward = min(t + int(spans[t, i]), len(rewards)), 0.0
            for row in range(t, stop):
                reward += rewards[row, i]
            if continues[t, i] and stop < len(rewards):
                future = values[stop, i] + decay * result[stop, i]
            else:
                future = final[t, i]
            result[t, i] = reward + gamma * future - values[t, i]
