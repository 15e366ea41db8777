"""Picks one archived team: by weights, at the knee, or the best that meets constraints."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maple_evo.archive.contents import Contents, Entry
from maple_evo.errors import InputError
from maple_evo.reuse.measures import Measures, Values, Weights
from maple_evo.workbench import constraints
from maple_evo.workbench.team import ScoredTeam

NO_FAILURES = "failures <= 0"  # a constraint of every confirmation
ATTEMPTS = 3  # teams that may try for a confirmation, and misses that are shown


@dataclass(frozen=True)
class Miss:
    team: ScoredTeam
    failed: dict[str, float]  # by constraint, the team's mean or its confidence bound
    fresh: bool  # it qualified in the archive, and failed on fresh episodes

    def summary(self) -> dict[str, Any]:
        return self.team.summary() | {"failed": self.failed, "fresh": self.fresh}


@dataclass(frozen=True)
class Selection:
    team: ScoredTeam | None  # None if nothing qualifies
    confidence: float | None
    misses: list[Miss] = field(default_factory=list)

    @property
    def confirmed(self) -> bool:
        """The team's returns are from the fresh episodes that confirmed it."""
        return bool(self.team and self.confidence)

    def summary(self) -> dict[str, Any]:
        """What `select --json` prints."""
        misses = [miss.summary() for miss in self.misses]
        team = self.team.summary() if self.team else {"id": None}
        return team | {"confirmed": self.confirmed, "misses": misses}


class Selector:
    def __init__(self, contents: Contents, where: Sequence[str], run: str) -> None:
        self._run = run
        self._contents = contents
        self._measures = Measures(contents, with_metrics=True)
        self._where = constraints.parse(where, self._measures)
        # Each team once, by its first entry.
        self._entries = list({e.team: e for e in reversed(contents.entries())}.values())[::-1]

    def ranking(
        self, weights: Weights | None, knee: bool, maximize: str | None, minimize: str | None
    ) -> list[Entry]:
        """Best first, and teams with failures last. Ties go by the other objectives."""
        measures = self._measures
        name = minimize if maximize is None else maximize
        rules = [knee, weights is not None, maximize is not None, minimize is not None].count(True)
        if rules > 1 or not (rules or self._where):
            raise InputError("choose one of --weights, --knee, --maximize and --minimize")
        means = measures.means(self._entries)
        positions = measures.positions(self._entries)
        if weights is not None:
            merit = (means * measures.signs * measures.weights(weights)).sum(axis=1)
        elif name is not None:
            merit = means[:, measures.index(name)] * (-1 if maximize is None else 1)
        else:
            merit = kneeness(positions)
        failing = [entry.means.failures > 0 for entry in self._entries]
        return [self._entries[i] for i in np.lexsort((-positions.sum(axis=1), -merit, failing))]

    def select(
        self, ranking: list[Entry], confidence: float | None, episodes: int | None, seed: int,
        trust_env: bool,
    ) -> Selection:  # fmt: skip
        if confidence is not None and not 0.5 <= confidence < 1:
            raise InputError(
                f"--confidence should be from 0.5 to below 1, such as 0.95, not {confidence:g}"
            )
        if confidence is not None and not self._where:
            raise InputError("--confidence needs a constraint; add --where")
        short = self._judged(ranking, confidence)[1]
        qualified = [entry for entry, gaps in zip(ranking, short, strict=True) if (gaps <= 0).all()]
        if confidence is not None:
            qualified = [entry for entry in qualified if not entry.means.failures]
        if not qualified:
            spans = self._measures.span[[constraint.measure for constraint in self._where]]
            nearest = np.argsort((short.clip(min=0) / spans).sum(axis=1), kind="stable")[:ATTEMPTS]
            return Selection(
                None, confidence, [self._miss(ranking[i], confidence) for i in nearest]
            )
        if confidence is None:
            return Selection(ScoredTeam(qualified[0], self._contents), None)
        return self._confirm(qualified[:ATTEMPTS], confidence, episodes, seed, trust_env)

    def _confirm(
        self, hopefuls: list[Entry], confidence: float, episodes: int | None, seed: int,
        trust_env: bool,
    ) -> Selection:  # fmt: skip
        """The best of many teams is also a lucky one, so only fresh episodes decide. The attempts
        share the allowed risk (Bonferroni)."""
        from maple_evo.reuse.arena import Arena, fresh_seeds
        from maple_evo.rl_inner.rollout import Match

        contents = self._contents
        misses: list[Miss] = []
        level = 1 - (1 - confidence) / len(hopefuls)
        seeds = fresh_seeds(contents, episodes, seed, 0)
        with closing(Arena(contents, trust_env, run=self._run)) as arena:
            for hopeful in hopefuls:
                (scores,) = arena.play([Match(hopeful.team, seeds)], contents.policies)
                if not scores.is_reportable:
                    failed = {NO_FAILURES: float(scores.failures)}
                    misses.append(Miss(ScoredTeam(hopeful, contents), failed, fresh=True))
                    continue
                entry = Entry.of(hopeful.team, scores)
                if not (miss := self._miss(entry, level, fresh=True)).failed:
                    return Selection(miss.team, confidence, misses)
                misses.append(miss)
        return Selection(None, confidence, misses)

    def _judged(self, entries: list[Entry], confidence: float | None) -> tuple[Values, Values]:
        ends = constraints.bounds(entries, self._where, self._measures, confidence)
        return ends, constraints.shortfalls(ends, self._where)

    def _miss(self, entry: Entry, confidence: float | None, fresh: bool = False) -> Miss:
        (ends,), (short,) = self._judged([entry], confidence)
        rows = zip(self._where, ends.tolist(), short, strict=True)
        failed = {constraint.text: end for constraint, end, gap in rows if gap > 0}
        if confidence is not None and entry.means.failures:
            failed[NO_FAILURES] = entry.means.failures
        return Miss(ScoredTeam(entry, self._contents), failed, fresh)


def kneeness(positions: Values) -> Values:
    """How far each team bulges toward the ideal point, with every objective scaled to [0, 1].

    A straight or dented front has no bulge, and its knee is the team whose worst objective is best.
    """
    bulge = positions.sum(axis=1)
    extremes = bulge[positions.argmax(axis=0)].max()
    return bulge if bulge.max() > extremes + 1e-9 else positions.min(axis=1)
