"""Episodes through the batched contract, one step at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Actor, Bank


def play_stepped(
    env: BatchedEnv, bank: Bank, lineup: Any, seeds: NDArray[np.int64], noise: float, record: bool
) -> tuple[NDArray[np.float64], NDArray[np.int64], list[Tape]]:
    """One team, up to WORLDS episodes -> returns [episodes, objectives], steps [episodes], tape."""
    actor = Actor(bank, lineup, seeds, noise)
    step = first = env.reset(seeds)
    returns = np.zeros_like(step.objectives)
    steps = np.zeros(len(seeds), np.int64)
    frames = []
    while (running := step.alive.any(axis=1)).any():
        acted, actions = step.alive, actor(step.observations)
        step = env.step(actions)
        returns += step.objectives
        steps += running
        if record:
            frames.append((step.observations, actions, step.guide, acted, step.terminated))
    if not record:
        return returns, steps, []
    seen, *rest = (np.stack(column, axis=1) for column in zip(*frames, strict=True))
    seen = np.concatenate([first.observations[:, None], seen], axis=1)
    return returns, steps, [Tape(seen, *rest)]
