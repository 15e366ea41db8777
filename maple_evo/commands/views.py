"""What each command shows: lines of text, and tables."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Any

from maple_evo.archive.records import EVERY_ANCHOR
from maple_evo.envs.spec import EnvSpec
from maple_evo.output.tables import Cell, Estimate, Interval, Table
from maple_evo.reuse.measures import LEVEL
from maple_evo.workbench.archive import Archive
from maple_evo.workbench.select import NO_FAILURES, Selection
from maple_evo.workbench.team import ScoredTeam

View = Iterator[str | Table]  # its first table is the one for CSV and LaTeX


class ArchiveViews:
    def __init__(self, archive: Archive, whole_ids: bool = False) -> None:
        """With `whole_ids`, a table is for programs, and also has columns that are all zero."""
        contents = archive.teams[0].contents
        self._archive = archive
        self._whole_table = whole_ids
        self._can_fail = EnvSpec(**contents.spec).can_fail
        ids = {name for team in archive.all_teams() for name in (team.id, *team.members)}
        ids.update(contents.origins)
        # Ids are cut to the fewest digits that tell all of them apart.
        lengths = range(16 if whole_ids else 6, 17)
        self._digits = next(n for n in lengths if len({name[:n] for name in ids}) == len(ids))
        self._names = [
            f"{name} (min)" if direction == "min" else name
            for name, direction in zip(archive.objectives, archive.directions, strict=True)
        ]

    def front(self) -> View:
        archive = self._archive
        point = ", ".join(f"{value:.6g}" for value in archive.reference_point)
        estimate = " (an estimate)" if archive.hypervolume_is_estimate else ""
        yield str(archive.path)
        yield (
            f"generation {archive.generation}, {archive.env_steps:,} steps, "
            f"hypervolume {archive.hypervolume:.5g}{estimate} over [{point}]"
        )
        yield from ("", f"Front: {_basis(archive.teams, 'held-out')}")
        yield self._teams(archive.teams)
        if archive.best:
            yield from ("", "Best by task reward", self._teams([archive.best]))
        if archive.saved:
            yield from ("", "Saved teams", self._teams(list(archive.saved.values())))

    def team(self, team: ScoredTeam) -> View:
        seats = team.details()["seats"]
        # What a planner chose on average, or else what the member was given.
        preferences = [
            chosen or seat["team_preference"]
            for chosen, seat in zip(team.agent_preferences, seats, strict=True)
        ]
        has_preferences = any(preferences)
        rows: list[list[Cell]] = [
            [
                seat["seat"],
                *(self._short(seat[key]) for key in ("member", "policy")),
                *returns,
                *([_shares(preference or ())] if has_preferences else []),
                _origin(seat["origin"]),
            ]
            for seat, returns, preference in zip(
                seats, team.agent_returns.tolist(), preferences, strict=True
            )
        ]
        yield f"The members of team {team.id}, each with its own mean return"
        header = ["seat", "member", "policy", *self._names]
        if has_preferences:
            header.append("preference")
        header.append("origin")
        yield from (Table(header, rows), "", f"The team: {_basis([team])}", self._teams([team]))

    def policy(self, policy: dict[str, Any]) -> View:
        yield f"The lineage of policy {policy['id']}, newest first"
        rows: list[list[Cell]] = [
            [self._short(step["id"]), _origin(step), self._descent(step)]
            for step in policy["lineage"]
        ]
        yield from (Table(["policy", "origin", "descent"], rows), "")
        seats = {team["id"]: ",".join(team["seats"]) for team in policy["teams"]}
        teams = list({t.id: t for t in self._archive.all_teams() if t.id in seats}.values())
        if not teams:
            yield "It serves in no team, and the archive no longer holds its weights"
            return
        table = self._teams(teams)
        rows = [[*row, seats[team.id]] for row, team in zip(table.rows, teams, strict=True)]
        yield from ("The teams that it serves in", Table([*table.header, "its seats"], rows))

    def history(self) -> View:
        columns = self._archive.history
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        yield Table(list(columns), list(map(list, rows)))

    def composed(self, team: ScoredTeam) -> View:
        yield _basis([team], "fresh").capitalize()
        if not (team.baseline and team.change):
            yield self._teams([team])
            return
        table = self._teams([team.baseline, team])
        before, after = table.rows
        yield Table(["", *table.header], [["before", *before], ["after", *after]])
        yield from ("", f"Change on the same episodes, with {LEVEL:.0%} intervals")
        yield Table(list(team.change), [[Interval(**change) for change in team.change.values()]])

    def selection(self, selection: Selection) -> View:
        if selection.team:
            fresh = "fresh" if selection.confirmed else ""
            yield f"{'Confirmed' if fresh else 'Selected'}: {_basis([selection.team], fresh)}"
            yield self._teams([selection.team])
        if selection.misses:
            if selection.team:
                yield from ("", "Passed over")
            else:
                yield "No team qualifies. The nearest:"
            table = self._teams([miss.team for miss in selection.misses])
            for row, miss in zip(table.rows, selection.misses, strict=True):
                failed = "; ".join(
                    f"{text}: sure only of {end:.5g}"
                    if selection.confidence and text != NO_FAILURES
                    else f"{text}: has {end:.5g}"
                    for text, end in miss.failed.items()
                )
                row.append(f"{failed} on fresh episodes" if miss.fresh else failed)
            yield Table([*table.header, "misses"], table.rows)

    def suggestions(self, found: dict[str, Any]) -> View:
        weights = ", ".join(f"{name} {w:.3g}" for name, w in found["weights"].items() if w)
        yield (
            f"{found['seat']} of team {self._short(found['team'])}: tried {found['tried']} of "
            f"{found['candidates']} members in {found['episodes']:,} episodes"
        )
        yield f"Gain is weighted by {weights}. Intervals are {LEVEL:.0%}."
        titles = {
            "suggestions": "Replacements, and what each would change",
            "contributions": "What each current member adds, over acting at random in its seat",
        }
        for key, title in titles.items():
            any_failed = any(row["failures"] for row in found[key])
            labels = ["seat"] if key == "contributions" else []
            rows: list[list[Cell]] = [
                [
                    *(row[label] for label in labels),
                    self._short(row["member"]),
                    *_changes(row, len(found["weights"])),
                    *([row["failures"]] if any_failed else []),
                ]
                for row in found[key]
            ]
            failures = ["failures"] if any_failed else []
            table = Table([*labels, "member", "gain", *found["weights"], *failures], rows)
            if rows:
                yield from ("", title, table)
            else:
                yield from ("", "No other member fits this seat")

    def _teams(self, teams: Sequence[ScoredTeam]) -> Table:
        extras = [name for name in ("task", "success") if getattr(teams[0], name) is not None]
        counts = []
        if self._whole_table or self._can_fail:
            counts.append("failures")
        if self._whole_table or any(team.cut_off for team in teams):
            counts.append("cut_off")
        rows: list[list[Cell]] = [
            [
                self._short(team.id) + (f" {team.name}" if team.name else ""),
                *map(Estimate, team.returns.tolist(), team.stderr.tolist()),
                *([] if team.task is None else [Estimate(team.task, team.task_stderr)]),
                *([] if team.success is None else [team.success]),
                *map(Estimate, team.metrics.values(), team.metrics_stderr.values()),
                ",".join(map(self._short, team.members)),
                *(getattr(team, name) for name in counts),
            ]
            for team in teams
        ]
        header = ["team", *self._names, *extras, *teams[0].metrics, "members"]
        header += [f"{name} (episodes)" if name in header else name for name in counts]
        return Table(header, rows)

    def _short(self, name: str) -> str:
        return name[: self._digits]

    def _descent(self, origin: dict[str, Any]) -> str:
        parent = self._short(origin["parent"])
        if origin["kind"] == "variant":
            return f"sampled around {parent}"
        return (
            f"trained from {parent} since generation {origin['since']}"
            if parent
            else "trained from scratch"
        )


def _basis(teams: Sequence[ScoredTeam], kind: str = "") -> str:
    fewest = min(team.episodes for team in teams)
    most = max(team.episodes for team in teams)
    count = f"{fewest} to {most}" if fewest < most else str(most)
    return f"mean ± standard error of {count} {kind} episodes".replace("  ", " ")


def _changes(compared: dict[str, Any], measures: int) -> list[Cell]:
    if not compared["gain"]:
        return ["failed"] * (1 + measures)
    return [Interval(**change) for change in (compared["gain"], *compared["change"].values())]


def _shares(preference: Sequence[float]) -> str:
    return " ".join(f"{share:.2f}" for share in preference)


def _origin(origin: dict[str, Any]) -> str:
    anchor = "all anchors" if origin["anchor"] == EVERY_ANCHOR else f"anchor {origin['anchor']}"
    text = f"{anchor}, generation {origin['generation']}"
    if origin["kind"] == "variant":
        text = f"variant of {text}"
    if origin["run"]:
        text += f" of {origin['run']}"
    return text


def catalogue(entries: dict[str, list[dict[str, Any]]]) -> View:
    rows: list[list[Cell]] = [
        [kind.removesuffix("s"), entry["name"], entry["extra"] or "", entry["summary"]]
        for kind, of_kind in entries.items()
        for entry in of_kind
    ]
    yield Table(["kind", "name", "extra", ""], rows)


def check(report: dict[str, Any]) -> View:
    kind = "turn-based" if report["turn_based"] else "parallel"
    seats = sum(role["seats"] for role in report["roles"])
    team = "a team of one" if seats == 1 else f"{kind}, {seats} agents"
    yield f"{report['env']}: {team}"
    columns = ["name", "seats", "observations", "actions", "mask"]
    roles = [[role[column] or "none" for column in columns] for role in report["roles"]]
    yield from ("", Table(["role", *columns[1:]], roles), "")
    for role in report["roles"]:
        for image in role["images"]:
            rows, across, channels = image["seen_as"]
            yield (
                f"{role['name']} has an image of shape {tuple(image['shape'])}, seen as {rows} "
                f"rows, {across} columns and {channels} channels"
            )
    played = f"{report['episodes']} episodes of {report['episode_steps']:.4g} steps"
    discounted = f", discounted by {report['discount']}" if report["discount"] < 1 else ""
    yield f"Random play, {played}{discounted}"
    columns = ["name", "direction", "aggregate", "mean", "lowest", "highest"]
    objectives = [[objective[column] for column in columns] for objective in report["objectives"]]
    yield from (Table(["objective", *columns[1:]], objectives), "")
    basis = "measured" if report["generation_measured"] else "stepping alone, so at least"
    yield f"Seeding: {'repeatable' if report['repeatable'] else 'NOT repeatable'}"
    yield f"Speed: {report['steps_per_second']:,.0f} steps a second on one rank"
    yield (
        f"A generation: about {report['steps_per_generation']:,.0f} steps and "
        f"{report['seconds_per_generation']:.3g} s on one rank ({basis})"
    )
    yield (
        f"The run: about {report['generations']:,} generations and "
        f"{datetime.timedelta(seconds=round(min(report['seconds'], 1e10)))} on one rank"
    )
    yield f"Memory: up to {report['memory_bytes'] / 1e9:,.1f} GB on one rank, Python included"
    for warning in report["warnings"]:
        yield from f"warning: {warning}".splitlines()
