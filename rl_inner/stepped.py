"""Episodes through the batched contract, one step at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.rl_inner.experience import Tape
from maple_evo.rl_inner.forward import Choices, decide_now
from maple_evo.rl_inner.packing import PLANNING, Bank

_UNUSED = np.zeros((1, 0), np.float32)


def play_stepped(env: BatchedEnv, bank: Bank, out: Choices, sums: Scores, record: bool) -> Tape:
    """Play one episode per seed of `sums`, up to WORLDS, and add to it. -> the tape, if recorded"""
    steps, choices = [env.reset(sums.seeds)], []
    step, planned = steps[0], bool(bank.programs[:, PLANNING].any())
    while np.count_nonzero(step.alive):
        decide_now(bank, step.observations, step.masks, step.alive, out)
        if record or planned:
            choices.append((out.drawn.copy(), out.preferences.copy(), out.proposed.copy()))
        step = env.step(out.actions)
        steps.append(step if record else Step(_UNUSED, *step[1:]))

    # Each column becomes [episodes, steps + 1, ...]. Sums run in order, as the fused kernel's do.
    whole = Step(*(_stacked(column) for column in zip(*steps[0 if record else 1 :], strict=True)))
    after = Step._make(column[:, 1 - len(steps) :] for column in whole)
    acted = _stacked([own.alive for own in steps[:-1]])
    sums.returns[:] = after.objectives.cumsum(axis=1)[:, -1]
    sums.steps[:] = acted.any(axis=2).sum(axis=1)
    sums.task[:] = after.task.cumsum(axis=1, dtype=float)[:, -1]
    sums.success[:] = after.success.any(axis=1)
    sums.agent_returns[:] = after.guide.cumsum(axis=1)[:, -1]
    if not choices:
        return Tape.blank(env.spec, 0, 0)
    drawn, preferences, proposed = map(_stacked, zip(*choices, strict=True))
    turns = acted.sum(axis=1, dtype=np.float32).clip(min=1)[..., None]
    sums.agent_preferences[:] = (acted[..., None] * preferences).cumsum(axis=1)[:, -1] / turns
    return Tape(
        whole.observations, whole.masks, drawn, preferences, proposed, after.guide,
        after.objectives.astype(np.float32), after.task, acted, after.terminated, after.truncated,
    )  # fmt: skip


def _stacked(column: Sequence[Any]) -> Any:
    return np.array(column).swapaxes(0, 1)
