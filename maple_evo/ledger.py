"""What a run has spent and found: the held-out front, and its history."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.contents import Entry
from maple_evo.archive.records import Scores, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.method import Outcome
from maple_evo.operators import indicators, survival
from maple_evo.pool.pool import Pool


class Ledger:
    """Held-out episodes are played here and nowhere else, and no method ever sees their result."""

    def __init__(self, spec: EnvSpec, held_out_seeds: NDArray[np.int64]) -> None:
        self.generation = self.env_steps = self.report_steps = 0
        self.seconds = 0.0
        self.reference_point = spec.reference_point and list(spec.reference_point)  # user's signs
        self.rows: list[dict[str, float]] = []
        self._spec, self._seeds = spec, held_out_seeds
        self._held_out: dict[str, Scores] = {}  # by team id
        self._front: list[Team] = []
        self._best: list[Team] = []  # one team, where there is a task reward

    def spent(self) -> dict[str, float]:
        return {
            "steps": self.env_steps,
            "generations": self.generation,
            "minutes": self.seconds / 60,
        }

    def record(self, pool: Pool, outcome: Outcome) -> None:
        """Close a generation, whose steps are those that `pool` has taken since the last."""
        self.generation += 1
        self.env_steps += pool.steps
        pool.steps = 0
        self._score_front(pool, outcome)
        self.report_steps += pool.steps
        pool.steps = 0

        returns = np.array([self._held_out[team.id].mean for team in self._front])
        if self.reference_point is None:
            self.reference_point = self._below(pool.lowest, returns.max(axis=0))
        reference = self._spec.signs * self.reference_point
        self.rows.append(
            {
                "generation": self.generation,
                "env_steps": self.env_steps,
                "report_steps": self.report_steps,
                "seconds": self.seconds,
                "hypervolume": indicators.hypervolume(returns, reference),
                "expected_utility": indicators.expected_utility(returns),
                "cardinality": len(returns),
                "sparsity": indicators.sparsity(returns),
                **self._best_figures(),
                **outcome.metrics,
                **({} if self._spec.native else pool.incidents()),
            }
        )

    def _best_figures(self) -> dict[str, float]:
        figures = {}
        for scores in (self._held_out[team.id] for team in self._best):
            figures["task"] = float(scores.task.mean())
            if self._spec.has_success:
                figures["success"] = float(scores.success.mean())
            figures.update(
                zip(self._spec.metrics, scores.metrics.mean(axis=0).tolist(), strict=True)
            )
        return figures

    def stamp(self, seconds: float) -> None:
        """The time spent when the last generation ended."""
        self.seconds = self.rows[-1]["seconds"] = seconds

    def _score_front(self, pool: Pool, outcome: Outcome) -> None:
        """Selection's own scores nominate the teams, so held-out luck cannot bring one in."""
        teams = list(outcome.teams)
        means = np.array([outcome.teams[team].mean for team in teams])
        nominated = [teams[i] for i in survival.non_dominated(means)]
        if self._spec.has_task:
            self._best = [max(teams, key=lambda team: outcome.teams[team].merit)]
        new = [
            team for team in dict.fromkeys(nominated + self._best) if team.id not in self._held_out
        ]
        known = {team.id: self._held_out[team.id] for team in teams if team.id in self._held_out}
        scores = pool.evaluate(new, self._seeds).scores
        self._held_out = known | {team.id: own for team, own in zip(new, scores, strict=True)}
        returns = np.array([self._held_out[team.id].mean for team in nominated])
        front = sorted(survival.non_dominated(returns), key=lambda i: (-returns[i]).tolist())
        self._front = [nominated[i] for i in front]

    def _below(self, worst: NDArray[np.float64], best: NDArray[np.float64]) -> list[float]:
        """A tenth of the range beyond the worst team, so that even that team has some volume."""
        span = np.where(best > worst, best - worst, np.where(worst != 0, np.abs(worst), 1.0))
        return (self._spec.signs * (worst - span / 10)).tolist()

    def front(self) -> list[Entry]:
        return list(map(self._entry, self._front))

    def best(self) -> Entry | None:
        return next(map(self._entry, self._best), None)

    def _entry(self, team: Team) -> Entry:
        return Entry.of(team, self._held_out[team.id].signed(self._spec.signs))

    def history(self) -> dict[str, NDArray[np.number]]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: np.array([row.get(name, np.nan) for row in self.rows]) for name in names}

    def state(self) -> dict[str, Any]:
        return {
            "reference_point": self.reference_point,
            "rows": self.rows,
            "held_out": {team: scores.columns() for team, scores in self._held_out.items()},
            "front": [asdict(team) for team in self._front],
            "best": [asdict(team) for team in self._best],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.reference_point, self.rows = state["reference_point"], state["rows"]
        for name in ("generation", "env_steps", "report_steps", "seconds"):
            setattr(self, name, self.rows[-1][name])
        self._held_out = {team: Scores(**columns) for team, columns in state["held_out"].items()}
        self._front = [Team.restored(team) for team in state["front"]]
        self._best = [Team.restored(team) for team in state["best"]]
