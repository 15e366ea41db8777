"""Episodes through the batched contract, one step at a time."""

import numpy as np

from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Choices, decide_now
from maple_evo.rl_inner.packing import Bank


def play_stepped(env: BatchedEnv, bank: Bank, out: Choices, sums: Scores, record: bool) -> Tape:
    """Play one episode per seed of `sums`, up to WORLDS, and add to it. -> the tape, if recorded"""
    step = first = env.reset(sums.seeds)
    turns, frames = np.zeros(step.alive.shape, np.float32), []
    while (running := step.alive.any(axis=1)).any():
        acted = step.alive
        decide_now(bank, step.observations, step.masks, acted, out)
        step = env.step(out.actions)
        turns += acted
        sums.returns[:] += step.objectives
        sums.steps[:] += running
        sums.task[:] += step.task
        sums.success[:] |= step.success
        sums.agent_returns[:] += step.guide
        sums.agent_preferences[:] += acted[..., None] * out.preferences
        if record:
            frame = Tape(
                step.observations, step.masks, out.drawn.copy(), out.preferences.copy(),
                out.proposed.copy(), step.guide, step.objectives.astype(np.float32), step.task,
                acted, step.terminated,
            )  # fmt: skip
            frames.append(frame)
    sums.agent_preferences[:] /= np.maximum(turns, 1)[..., None]
    if not frames:
        return Tape.blank(env.spec, 0, 0)
    seen, masks, *rest = (list(column) for column in zip(*frames, strict=True))
    columns = ([first.observations, *seen], [first.masks, *masks], *rest)
    return Tape(*(np.stack(column, axis=1) for column in columns))
