"""An archive, as users hold it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from maple_evo.archive import store
from maple_evo.operators import precision
from maple_evo.output.files import Place
from maple_evo.reuse.lookup import Source, find_team
from maple_evo.reuse.measures import Weights
from maple_evo.workbench import details, notebook
from maple_evo.workbench.select import Selection, Selector
from maple_evo.workbench.team import ScoredTeam

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from maple_evo.workbench.compose import Swaps


class Archive:
    """A run's results as they were when opened. A run that is still going does not disturb it.

    `trust_env` allows building a `module:factory` environment that you have not run yourself.
    """

    def __init__(self, run: Place, brief: bool = False) -> None:
        """With `brief`, weights and single episodes are left unread, so that it opens at once."""
        self._source = Source.open(run, brief)
        self.path, contents = self._source
        self.objectives = contents.objectives
        self.directions = contents.directions
        self.reference_point = contents.reference_point
        self.hypervolume = contents.hypervolume
        self.hypervolume_is_estimate = contents.hypervolume_is_estimate
        self.generation = contents.generation
        self.env_steps = contents.env_steps
        self.report_steps = contents.report_steps
        self.config = contents.config
        self.history = contents.history
        self.teams = [ScoredTeam(entry, contents) for entry in contents.front]
        self.best = ScoredTeam(contents.best, contents) if contents.best else None
        self.saved = {name: ScoredTeam(e, contents, name) for name, e in contents.saved.items()}

    def team(self, name: str | ScoredTeam) -> ScoredTeam:
        """By a saved name, `best`, or an id, which may be shortened while it is unique."""
        name = _name_of(name)
        entry = find_team([self._source], name)[1]
        return self.saved.get(name) or next(t for t in self.all_teams() if t.entry is entry)

    def all_teams(self) -> list[ScoredTeam]:
        best = [self.best] if self.best else []
        return [*self.teams, *best, *self.saved.values()]

    def policy(self, name: str) -> dict[str, Any]:
        """A policy's lineage, newest first, and the teams that it serves in."""
        return details.policy(self._source, name)

    def select(
        self,
        weights: Weights | None = None,
        *,
        knee: bool = False,
        maximize: str | None = None,
        minimize: str | None = None,
        where: str | Sequence[str] = (),
        confidence: float | None = None,
        episodes: int | None = None,
        seed: int = 0,
        save: str | None = None,
        trust_env: bool = False,
    ) -> Selection:
        """The best team by one rule, among those that meet `where`, such as "sap >= 3".

        With `confidence` the constraints must hold with it, and again on fresh episodes.
        """
        selector = Selector(self._source.contents, _several(where), str(self.path.parent))
        ranking = selector.ranking(weights, knee, maximize, minimize)
        selection = selector.select(ranking, confidence, episodes, seed, trust_env)
        if selection.team and save is not None:
            self._save(selection.team, save)
        return selection

    def compose(
        self,
        members: Sequence[str] | None = None,
        episodes: int | None = None,
        seed: int = 0,
        save: str | None = None,
        trust_env: bool = False,
        *,
        team: str | ScoredTeam | None = None,
        swap: "Swaps" = (),
        borrow: Place | Sequence[Place] = (),
        overrides: str | Sequence[str] = (),
    ) -> ScoredTeam:
        """Evaluate `members` in seat order, or an archived `team`, on episodes that no run plays.

        `swap` maps seats to other members, and gives the result a `baseline` and a `change`.
        `borrow` names runs whose members may be used too. `overrides` are `env.key=value`.
        """
        from maple_evo.workbench.compose import compose

        lenders = list(map(Source.open, _several(borrow)))
        team = None if team is None else _name_of(team)
        scored = compose(
            self._source, lenders, members, team, swap, _several(overrides), episodes, seed, save,
            trust_env,
        )  # fmt: skip
        if save is not None:
            self._save(scored, save)
        return scored

    def suggest(
        self,
        team: str | ScoredTeam,
        seat: str | int,
        weights: Weights | None = None,
        *,
        budget: int | None = None,
        seed: int = 0,
        borrow: Place | Sequence[Place] = (),
        trust_env: bool = False,
    ) -> dict[str, Any]:
        """Rank replacements for a seat within `budget` episodes. -> what `suggest --json` prints"""
        from maple_evo.workbench.suggest import suggest

        lenders = list(map(Source.open, _several(borrow)))
        return suggest(
            self._source, lenders, _name_of(team), seat, weights, budget, seed, trust_env
        )

    def report(self, file: Place) -> Path:
        """Write one HTML page that works offline."""
        from maple_evo.report.page import write_report

        return write_report(self._source, file)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each team of the front, by id."""
        return notebook.frame([team.summary() for team in self.teams], self.objectives)

    def plot(self) -> "Figure":
        return notebook.figure(self._source.contents)

    def _repr_html_(self) -> str:
        return notebook.archive_html(self._source.contents, [team.summary() for team in self.teams])

    def __repr__(self) -> str:
        return (
            f"<archive {self.path.parent}: {len(self.teams)} teams after generation "
            f"{self.generation}, hypervolume {self.hypervolume:.4g}>"
        )

    def _save(self, team: ScoredTeam, name: str) -> None:
        store.save_team(self.path, name, team.entry, team.contents)
        saved = self._source.contents.saved | {name: team.entry}
        contents = store.with_saved(self._source.contents, saved, team.contents)
        self._source = Source(self.path, contents)
        team.name = name
        self.saved[name] = team

    def warnings(self) -> list[str]:
        """What a reader of this front should know."""
        warnings = (self._reference_warning(), self._precision_warning())
        return [warning for warning in warnings if warning]

    def _precision_warning(self) -> str | None:
        teams = [team for team in self.teams if not team.failures] or self.teams
        means = np.array([team.returns for team in teams])
        errors = np.array([team.stderr for team in teams])
        if (share := precision.error_share(means, errors)) <= precision.LARGE:
            return None
        enough = min(teams[0].episodes * (share / precision.LARGE * 2) ** 2, 100_000)
        return (
            f"the standard errors are {min(share, 9.99):.0%} of the front's extent, so its order "
            f"is uncertain; for more episodes: "
            f"maple-evo rescore {shlex.quote(str(self.path.parent))} "
            f"--episodes {enough:.0f}"
        )

    def _reference_warning(self) -> str | None:
        """Why the hypervolume is zero, if it is."""
        signs = self._source.spec.signs
        beats = signs * (np.array([t.returns for t in self.teams]) - self.reference_point) > 0
        if beats.all(axis=1).any():
            return None
        names = np.array(self.objectives)
        never = ", ".join(names[~beats.any(axis=0)])
        where = f"on {never}" if never else f"on all of {', '.join(names)} at once"
        return f"hypervolume is 0: no team beats the reference point {self.reference_point} {where}"

    def summary(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return {
            "objectives": self.objectives,
            "directions": self.directions,
            "reference_point": self.reference_point,
            "hypervolume": self.hypervolume,
            "hypervolume_is_estimate": self.hypervolume_is_estimate,
            "generation": self.generation,
            "env_steps": self.env_steps,
            "report_steps": self.report_steps,
            "teams": [team.summary() for team in self.teams],
            **({"best": self.best.summary()} if self.best else {}),
            "saved": [team.summary() for team in self.saved.values()],
        }


def _name_of(team: str | ScoredTeam) -> str:
    return team.id if isinstance(team, ScoredTeam) else team


def _several(given: Place | Sequence[Place]) -> list[Any]:
    """One text or path, or several, as a list."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)
