"""How agents' values add up to the team's, and what an episode shows about how they should.

An episode's tallies are [ROWS, objectives + 1]; the last column is the task reward's. They hold its
return both summed and counted once, so that a run can change an objective's rule without playing
anything again. Both are discounted, as the return is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.spec import Rule

Floats = NDArray[np.float64]
SUMMED, ONCE, EQUAL, UNEQUAL, RISES, FALLS, REPEATS = range(7)
ROWS = 7
TASK = -1
SAME_WITHIN = 1e-6  # of their mean, the spread of values that agents share


@dataclass
class Trend:
    """How an agent's successive reports of one value compare."""

    rises: int = 0
    falls: int = 0
    repeats: int = 0  # reports after one that was not 0, where a sum and a last value would differ

    def see(self, before: float, now: float) -> None:
        if now > before:
            self.rises += 1
        elif now < before:
            self.falls += 1
        if before:
            self.repeats += 1


class EpisodeTally:
    """It works on lists, since NumPy's cost per call would be most of a cheap step's."""

    def __init__(
        self, rules: Sequence[Rule], running: Sequence[bool], seats: int, discount: float
    ) -> None:
        """`running` marks the objectives that come from running totals."""
        self.rows = [[0.0] * len(rules) for _ in range(ROWS)]
        self._rules, self._seats = rules, seats
        self._discount, self._weight = discount, 1.0
        self._once = [0.0] * len(rules)  # as the row ONCE, but not discounted
        self._totals = {
            column: [0.0] * seats for column, is_total in enumerate(running) if is_total
        }

    def add(self, column: int, amounts: list[float], present: Sequence[int]) -> float:
        """One objective's amounts in a step, by seat. -> the team's, not discounted

        `present` are the seats whose amount is a report even if it is 0.
        """
        rule, rows, summed = self._rules[column], self.rows, sum(amounts)
        once = summed
        if self._seats > 1 and (rule == "once" or not rows[UNEQUAL][column]):
            once = self._counted_once(column, amounts, present)
        rows[SUMMED][column] += self._weight * summed
        rows[ONCE][column] += self._weight * once
        self._once[column] += once
        if rule == "once":
            return once
        return summed * (1 / self._seats) if rule == "mean" else summed

    def end_step(self) -> None:
        self._weight *= self._discount

    def _counted_once(self, column: int, amounts: list[float], present: Sequence[int]) -> float:
        values = amounts
        if column in self._totals:
            pairs = zip(self._totals[column], amounts, strict=True)
            values = self._totals[column] = [total + amount for total, amount in pairs]
        if len(present) < self._seats:
            reporters = {*present, *(seat for seat, amount in enumerate(amounts) if amount)}
            values = [values[seat] for seat in sorted(reporters)]
        if not values:
            return 0.0
        mean = sum(values) / len(values)
        if max(values) - min(values) > SAME_WITHIN * abs(mean):
            self.rows[UNEQUAL][column] += 1
        elif mean and len(values) > 1:
            self.rows[EQUAL][column] += 1
        return mean - self._once[column] if column in self._totals else mean


def of_whole_teams(summed: Floats, agent_returns: NDArray[np.float32]) -> Floats:
    """For episodes in which every seat is always taken, as a compiled task's are.

    summed: [episodes, objectives]; agent_returns: [episodes, seats, objectives]
    """
    seats = agent_returns.shape[1]
    with_task = np.zeros((len(summed), ROWS, summed.shape[1] + 1))
    tallies = with_task[..., :TASK]
    same = (agent_returns == agent_returns[:, :1]).all(axis=1)
    tallies[:, SUMMED], tallies[:, ONCE] = summed, summed / seats
    tallies[:, EQUAL] = same & (summed != 0) & (seats > 1)
    tallies[:, UNEQUAL] = ~same
    return with_task


def recounted(
    returns: Floats, tallies: Floats, before: Sequence[Rule], now: Sequence[Rule]
) -> Floats:
    """returns: [episodes, objectives], by the rules `before` -> by the rules `now`"""
    returns = returns.copy()
    for column, (old, new) in enumerate(zip(before, now, strict=True)):
        if old != new:
            returns[:, column] = tallies[:, ONCE if new == "once" else SUMMED, column]
    return returns
