"""Recorded episodes as one row per step, and advantage estimation along them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.compiling import compiled
from maple_evo.rl_inner.experience import Tape

Steps = dict[str, NDArray[Any]]


def flatten(tapes: Sequence[Tape]) -> Steps:
    """-> a Tape's columns as [steps, ...], episode after episode, and three more.

    `following` is each step's next observations. `continues` [steps, seats] is true where the agent
    acts again in the next row, and `last` [steps] where the episode ends.
    """
    parts = []
    for tape in tapes:
        again = np.pad(tape.acted, ((0, 0), (0, 1), (0, 0)))[:, 1:] & ~tape.terminated
        at = np.nonzero(tape.acted.any(axis=2))
        columns = {**tape._asdict(), "following": tape.observations[:, 1:], "continues": again}
        parts.append({name: column[at] for name, column in columns.items()})
        parts[-1]["last"] = np.diff(at[0], append=-1) != 0
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def advantages(
    rewards: NDArray[np.float32],
    values: NDArray[np.float32],
    final_values: NDArray[np.float32],
    continues: NDArray[np.bool_],
    gamma: float,
    decay: float,
) -> NDArray[np.float32]:
    """Generalised advantage estimation (Schulman et al. 2016). Every array is [steps, channels].

    Where a trajectory does not continue into the next row, `final_values` is what follows it: zero
    after termination, and the critic's estimate after truncation.
    """
    result = np.zeros(rewards.shape, np.float32)
    columns: Any = map(np.ascontiguousarray, (rewards, values, final_values, continues))
    _estimate(result, gamma, decay, *columns)
    return result


def _estimate(
    result: Any, gamma: float, decay: float, rewards: Any, values: Any, final: Any, continues: Any
) -> None:
    for t in range(len(rewards) - 1, -1, -1):
        for i in range(rewards.shape[1]):
            if continues[t, i] and t + 1 < len(rewards):
                future = values[t + 1, i] + decay * result[t + 1, i]
            else:
                future = final[t, i]
            result[t, i] = rewards[t, i] + gamma * future - values[t, i]


_estimate = compiled(_estimate)
