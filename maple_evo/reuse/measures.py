"""What teams can be chosen by: the objectives, and any task reward and success rate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.contents import Contents, Entry
from maple_evo.archive.records import Scores
from maple_evo.envs.settings import nearest
from maple_evo.errors import InputError

Values = NDArray[np.float64]
Weights = str | Sequence[float] | Mapping[str, float]
LEVEL = 0.95  # of the intervals around a change


class Measures:
    """Values are [..., measures], in the user's own signs. The objectives come first."""

    def __init__(self, contents: Contents, with_metrics: bool = False) -> None:
        """A task's metrics come last. They have no direction, and so take no weights."""
        self.objectives = len(contents.objectives)
        self._extras = [
            name
            for name in ("task", "success")
            if contents.spec[f"has_{name}"] and name not in contents.objectives
        ]
        self.names = contents.objectives + self._extras
        # The column of the success rate, which needs a binomial interval.
        self.rate = len(self.names) - 1 if "success" in self._extras else None
        self._weighable = len(self.names)
        metrics = contents.spec["metrics"] if with_metrics else []
        self._metrics = [column for column, name in enumerate(metrics) if name not in self.names]
        self.names += [metrics[column] for column in self._metrics]
        directions = contents.directions + ["max"] * (len(self.names) - self.objectives)
        self.signs = np.where(np.array(directions) == "max", 1.0, -1.0)

        front = self.signs * self.means(contents.front)
        self.worst = front.min(axis=0)
        best = front.max(axis=0)
        self.span = np.where(best > self.worst, best - self.worst, np.where(best, abs(best), 1))

    def index(self, name: str) -> int:
        for spelling in (name, name.strip(), name.strip().strip("'\"")):
            if spelling in self.names:
                return self.names.index(spelling)
        raise InputError(
            f"there is no objective {name.strip()!r}; the nearest is {nearest(name, self.names)!r}"
        )

    def means(self, entries: Sequence[Entry]) -> Values:
        rows = []
        for means in (entry.means for entry in entries):
            extras = (getattr(means, name) for name in self._extras)
            rows.append([*means.returns, *extras, *means.metrics[self._metrics]])
        return np.array(rows)

    def errors(self, entries: Sequence[Entry]) -> Values:
        rows = []
        for means in (entry.means for entry in entries):
            rate = math.sqrt(means.success * (1 - means.success) / (means.episodes - 1))
            extras = {"task": means.task_stderr, "success": rate}
            metrics = means.metrics_stderr[self._metrics]
            rows.append([*means.stderr, *(extras[name] for name in self._extras), *metrics])
        return np.array(rows)

    def episodes(self, scores: Scores) -> Values:
        extras = (getattr(scores, name) for name in self._extras)
        return np.column_stack([scores.returns, *extras, scores.metrics[:, self._metrics]])

    def positions(self, entries: Sequence[Entry]) -> Values:
        """[teams, objectives]: 0 is the front's worst, and 1 its best."""
        return ((self.signs * self.means(entries) - self.worst) / self.span)[:, : self.objectives]

    def gains(self, new: Scores, old: Scores) -> Values:
        """[episodes, measures], for the episodes that both finished"""
        both = ~(new.failed | old.failed)
        if both.sum() < 2:
            raise InputError("the two teams finished too few of the same episodes to be compared")
        return (self.episodes(new) - self.episodes(old))[both]

    def change(self, new: Scores, old: Scores) -> dict[str, dict[str, float]]:
        """By measure, from episodes with the same seeds."""
        gains = paired(self.gains(new, old))
        return dict(zip(self.names, gains, strict=True))

    def weights(self, given: Weights) -> Values:
        """One per objective, or by name, or either as text: "0.7,0.3" or "nectar=0.7,sap=0.3"."""
        pairs: list[tuple[int | str, str | float]]
        if isinstance(given, Mapping):
            pairs = list(given.items())
        elif not isinstance(given, str):
            pairs = list(enumerate(given))
        elif "=" in given:
            pairs = [part.rpartition("=")[::2] for part in given.split(",")]
        else:
            pairs = list(enumerate(given.replace(",", " ").split()))
        weights = np.zeros(len(self.names))
        if pairs and isinstance(pairs[0][0], int) and len(pairs) != self.objectives:
            raise InputError(
                f"there are {len(pairs)} weights for {self.objectives} objectives: "
                + ", ".join(self.names[: self.objectives])
            )
        for key, value in pairs:
            weights[key if isinstance(key, int) else self.index(key)] += number(value, "a weight")
        if weights[self._weighable :].any():
            raise InputError(
                "a metric takes no weight; use it in --where, --maximize or --minimize"
            )
        if (weights < 0).any() or not weights.any():
            raise InputError(
                "weights should be 0 or more, and not all 0; a minimised objective already "
                "counts against a team"
            )
        return weights


def paired(gains: Values) -> list[dict[str, float]]:
    """gains: [episodes, columns] -> each column's mean, with its t interval"""
    from scipy.special import stdtrit

    quantile = stdtrit(len(gains) - 1, (1 + LEVEL) / 2)
    reach = quantile * gains.std(axis=0, ddof=1) / math.sqrt(len(gains))
    rows = zip(gains.mean(axis=0).tolist(), reach.tolist(), strict=True)
    return [{"mean": mean, "low": mean - by, "high": mean + by} for mean, by in rows]


def number(text: str | float, what: str) -> float:
    try:
        value = float(text)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{what} should be a number, not {text!r}")
    return value
