"""Episodes through the batched contract, one step at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Choices, decide_now
from maple_evo.rl_inner.packing import PLANNING, Bank


def play_stepped(env: BatchedEnv, bank: Bank, out: Choices, sums: Scores, record: bool) -> Tape:
    """Play one episode per seed of `sums`, up to WORLDS, and add to it. -> the tape, if recorded"""
    step, planned = env.reset(sums.seeds), bool(bank.programs[:, PLANNING].any())
    steps, choices, paid = [step] * record, [], []
    while np.count_nonzero(alive := step.alive):
        decide_now(bank, step.observations, step.masks, alive, out)
        if record or planned:
            choices.append((out.drawn.copy(), out.preferences.copy(), out.proposed.copy()))
        step = env.step(out.actions)
        paid.append((alive, step.objectives, step.guide, step.task, step.success))
        if record:
            steps.append(step)

    # Each column becomes [episodes, steps, ...]. Sums run in order, as the fused kernel's do.
    acted, objectives, guide, task, success = map(_stacked, zip(*paid, strict=True))
    sums.returns[:] = objectives.cumsum(axis=1)[:, -1]
    sums.steps[:] = acted.any(axis=2).sum(axis=1)
    sums.task[:] = task.cumsum(axis=1, dtype=float)[:, -1]
    sums.success[:] = success.any(axis=1)
    sums.agent_returns[:] = guide.cumsum(axis=1)[:, -1]
    if not choices:
        return Tape.blank(env.spec, 0, 0)
    drawn, preferences, proposed = map(_stacked, zip(*choices, strict=True))
    turns = acted.sum(axis=1, dtype=np.float32).clip(min=1)[..., None]
    sums.agent_preferences[:] = (acted[..., None] * preferences).cumsum(axis=1)[:, -1] / turns
    if not record:
        return Tape.blank(env.spec, 0, 0)
    columns = [(own.observations, own.masks, own.terminated, own.truncated) for own in steps]
    observations, masks, terminated, truncated = map(_stacked, zip(*columns, strict=True))
    return Tape(
        observations, masks, drawn, preferences, proposed, guide, objectives.astype(np.float32),
        task, acted, terminated[:, 1:], truncated[:, 1:],
    )  # fmt: skip


def _stacked(column: Sequence[Any]) -> Any:
    return np.array(column).swapaxes(0, 1)
