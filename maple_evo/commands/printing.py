"""Results on standard output, as tables or as JSON."""

import datetime
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from maple_evo.results import Archive, ScoredTeam


def show_archive(archive: Archive, as_json: bool) -> None:
    if as_json:
        print(json.dumps(archive.summary()))
    else:
        point = ", ".join(f"{value:.6g}" for value in archive.reference_point)
        _say(
            f"{archive.path}\ngeneration {archive.generation}, {archive.env_steps:,} steps, "
            f"hypervolume {archive.hypervolume:.5g} over [{point}]\n\n"
            f"Front: mean ± standard error of {archive.teams[0].episodes} held-out episodes"
        )
        _teams(archive, archive.teams)
        if archive.best:
            _say("\nBest by task reward")
            _teams(archive, [archive.best])
        if archive.saved:
            _say("\nSaved teams")
            _teams(archive, list(archive.saved.values()))
    if warning := archive.reference_warning():
        print(f"warning: {warning}", file=sys.stderr)


def show_composed(archive: Archive, team: ScoredTeam, as_json: bool) -> None:
    if as_json:
        print(json.dumps({**team.summary(), "env_steps": team.env_steps}))
    else:
        _say(f"Mean ± standard error of {team.episodes} fresh episodes")
        _teams(archive, [team])


def show_catalogue(catalogue: dict[str, list[dict[str, Any]]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(catalogue))
        return
    rows = [
        [kind.removesuffix("s"), entry["name"], entry["extra"] or "", entry["summary"]]
        for kind, entries in catalogue.items()
        for entry in entries
    ]
    _table(["kind", "name", "extra", ""], rows)


def show_check(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    kind = "turn-based" if report["turn_based"] else "parallel"
    _say(f"{report['env']}: {kind}, {sum(role['seats'] for role in report['roles'])} agents\n")
    columns = ["name", "seats", "observations", "actions", "mask"]
    _table(
        ["role", *columns[1:]], [[str(r[c] or "none") for c in columns] for r in report["roles"]]
    )
    _say(f"\nRandom play, {report['episodes']} episodes of {report['episode_steps']:.4g} steps")
    rows = [
        [own["name"], own["direction"], *(f"{own[k]:.5g}" for k in ("mean", "lowest", "highest"))]
        for own in report["objectives"]
    ]
    _table(["objective", "direction", "mean", "lowest", "highest"], rows, right=range(2, 5))
    basis = "measured" if report["generation_measured"] else "stepping alone, so at least"
    _say(
        f"\nSeeding: {'repeatable' if report['repeatable'] else 'NOT repeatable'}\n"
        f"Speed: {report['steps_per_second']:,.0f} steps a second on one rank\n"
        f"A generation: about {report['steps_per_generation']:,.0f} steps and "
        f"{report['seconds_per_generation']:.3g} s on one rank ({basis})\n"
        f"The run: about {report['generations']:,} generations and "
        f"{datetime.timedelta(seconds=round(min(report['seconds'], 1e10)))} on one rank\n"
        f"Memory: about {report['memory_bytes'] / 1e9:.2g} GB, besides Python and its libraries"
    )
    for warning in report["warnings"]:
        _say(f"warning: {warning}")


def _teams(archive: Archive, teams: Sequence[ScoredTeam]) -> None:
    everyone = [*archive.all_teams(), *teams]
    ids = {name for team in everyone for name in (team.id, *team.members)}
    digits = next(n for n in range(6, 17) if len({name[:n] for name in ids}) == len(ids))
    names = [
        f"{name} (min)" if direction == "min" else name
        for name, direction in zip(archive.objectives, archive.directions, strict=True)
    ]
    names += [name for name in ("task", "success") if getattr(teams[0], name) is not None]
    rows = [
        [
            team.id[:digits] + (f" {team.name}" if team.name else ""),
            *map(_estimate, team.returns, team.stderr),
            *([] if team.task is None else [_estimate(team.task, team.task_stderr)]),
            *([] if team.success is None else [f"{team.success:.3f}"]),
            ",".join(member[:digits] for member in team.members),
        ]
        for team in teams
    ]
    _table(["team", *names, "members"], rows, right=range(1, len(names) + 1))


def _estimate(mean: float, error: float) -> str:
    """To two digits of the error."""
    if error <= 1e-9 * abs(mean):
        return f"{mean:.6g} ± 0"
    places = max(1 - math.floor(math.log10(error)), 0)
    return f"{mean:.{places}f} ± {error:.{places}f}"


def _table(header: list[str], rows: list[list[str]], right: Sequence[int] = ()) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place in right else "left")
    for row in rows:
        table.add_row(*row)
    _say(table)


def _say(what: Any) -> None:
    """Users' names are never markup, and a line of ids is never cut, so that it can be copied."""
    Console(markup=False, emoji=False, highlight=False, width=100_000).print(what)
