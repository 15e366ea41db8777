"""Whether what an agent saw earlier decides what its moves earn, so that a memory would help."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.trajectories import Experience, Trajectories

Doubles = NDArray[np.float64]

FEWEST_MOVES, MOST_MOVES = 400, 10_000
OBSERVED, ACTED, CURVES = 12, 5, 16  # the most columns of each kind in a regression
GAIN = 0.04  # of a reward's variance, in moves that were not fitted
RIDGE = 1.0


def past_matters(recorded: Sequence[Trajectories], spec: EnvSpec, role: int) -> bool:
    """From random play: whether earlier observations times the action explain more of a reward
    than the present observation and action do. It finds only effects that are roughly linear."""
    moves = Experience.joined([played.experience(spec, role) for played in recorded])
    count = min(len(moves.last), MOST_MOVES)
    if count < FEWEST_MOVES:
        return False
    rng, is_last = np.random.default_rng(0), moves.last[:count]
    course = is_last.cumsum() - is_last  # a number for each agent's episode
    first = course.searchsorted(course)
    time = np.arange(count) - first

    seen = _reduced(moves.observations[:count], OBSERVED, rng)
    actions = np.column_stack([np.ones(count), _reduced(moves.actions[:count], ACTED, rng)])
    mixes = rng.standard_normal((seen.shape[1] + 1, CURVES)) / np.sqrt(seen.shape[1])
    curves = np.tanh(seen @ mixes[1:] + mixes[0])
    sums = seen.cumsum(axis=0) - seen
    earlier = (sums - sums[first]) / np.sqrt(time.clip(min=1))[:, None]
    past = np.hstack([seen[first], seen[np.arange(count) - (time > 0)], earlier])
    present = np.column_stack([np.ones(count), seen, curves])
    without = np.hstack([_products(present, actions), past, actions[:, 1:] ** 2])
    with_past = np.hstack([without, _products(past, actions[:, 1:])])

    for rewards in moves.rewards[:count].T.astype(float):
        is_payday = np.isin(time, time[rewards != 0])
        if is_payday.sum() < FEWEST_MOVES or not rewards[is_payday].std():
            continue
        paid, is_fitted = rewards[is_payday], course[is_payday] % 4 > 0
        before, after = (_unexplained(x[is_payday], paid, is_fitted) for x in (without, with_past))
        if min(before, 1) - after > GAIN:
            return True
    return False


def _reduced(columns: NDArray[np.float32], most: int, rng: np.random.Generator) -> Doubles:
    """Standardised, and mixed at random down to the `most` columns."""
    spread = columns.std(axis=0, dtype=float)
    standard = ((columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)).clip(-5, 5)
    width = standard.shape[1]
    if width <= most:
        return standard
    return standard @ rng.standard_normal((width, most)) / np.sqrt(width)


def _products(left: Doubles, right: Doubles) -> Doubles:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def _unexplained(causes: Doubles, effects: Doubles, is_fitted: NDArray[np.bool_]) -> float:
    """The share of the variance that a fit to some rows leaves in the others."""
    if is_fitted.all():
        return 1
    known, centred = causes[is_fitted], effects - effects.mean()
    gram = known.T @ known + RIDGE * np.eye(causes.shape[1])
    errors = centred - causes @ np.linalg.solve(gram, known.T @ centred[is_fitted])
    return float(np.square(errors[~is_fitted]).mean() / centred.var())
