"""Small tasks whose cue is not among the observed numbers: it is in the past, or in a picture."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from gauntlet.small_task import Array, SmallTask, box
from gauntlet.tuning import UNIT, Control, on_circle, quarter_disc


class Recall(Control):
    """An episode has one cue for each agent, which shows only in its first step."""

    def begin(self) -> None:
        self.cues = self.rng.uniform(-1, 1, self.seats)

    def observe(self) -> Array:
        return self.cues[:, None] * (self.time == 0)

    def script(self, trade_off: float, seat: int, observation: Array) -> list[float]:
        return [2 * trade_off - 1, self.cues[seat]]


class LastSign(SmallTask):
    """Each agent sees a random sign in every step, and a lamp that is lit in about three of the
    first twelve. Only the last move pays, and only if it gives the sign that was last seen lit."""

    seats, horizon = 2, 16
    sees, does = box(UNIT, (0, 1), (0, 1)), box(UNIT, UNIT)
    reference_point = (0.0, 0.0)
    exact_hypervolume = quarter_disc(2)

    def begin(self) -> None:
        self.wanted = np.zeros(self.seats)

    def observe(self) -> Array:
        signs = self.rng.choice([-1.0, 1.0], self.seats)
        is_lit = (self.rng.random(self.seats) < 0.2) & (self.time < 12) | (self.time == 0)
        self.wanted = np.where(is_lit, signs, self.wanted)
        return np.column_stack([signs, is_lit, np.full(self.seats, self.time / self.horizon)])

    def pay(self, actions: list[Any]) -> Array:
        turns, answers = np.array(actions, float).T
        is_paid = (answers * self.wanted > 0) & (self.time == self.horizon - 1)
        return on_circle(turns) * is_paid[:, None]

    def script(self, trade_off: float, seat: int, observation: Array) -> list[float]:
        return [2 * trade_off - 1, self.wanted[seat]]


class Pixels(Control):
    """The cue is how far to the right a red square is. A green one lies anywhere, on grey noise."""

    side = 16
    sees = Box(0, 1, (side, side, 3), np.float32)

    def observe(self) -> Array:
        pictures = np.repeat(self.rng.uniform(0, 0.3, (self.seats, self.side, self.side, 1)), 3, 3)
        corners = self.rng.integers(self.side - 1, size=(self.seats, 2, 2))
        for picture, squares in zip(pictures, corners, strict=True):
            for colour, (top, left) in enumerate(squares):
                picture[top : top + 2, left : left + 2, colour] = 1
        self.cues = 2 * corners[:, 0, 1] / (self.side - 2) - 1
        return pictures

    def script(self, trade_off: float, seat: int, observation: Array) -> list[float]:
        return [2 * trade_off - 1, self.cues[seat]]


RECALL_TASKS = {"recall": Recall, "recall-2": LastSign}
TASKS = RECALL_TASKS | {"pixels": Pixels}
