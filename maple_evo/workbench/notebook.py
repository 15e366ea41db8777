"""Teams as a notebook shows them: a DataFrame, a figure, and HTML."""

import base64
import importlib.util
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from maple_evo.archive.contents import Contents
from maple_evo.envs.extras import how_to_install
from maple_evo.errors import InputError
from maple_evo.output.picture import draw_front, front_png
from maple_evo.output.tables import Cell, Estimate, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Summary = dict[str, Any]  # a team's
SHOWN = 10  # teams, evenly along the front


def frame(teams: Sequence[Summary], objectives: Sequence[str]) -> Any:
    """Two columns may have one name, if an objective is called `episodes` or the like."""
    if importlib.util.find_spec("pandas") is None:
        raise InputError(f"to_frame needs pandas, which is in {how_to_install('notebook')}")
    import pandas as pd

    rows = [_facts(team, objectives) for team in teams]
    return pd.DataFrame(
        [[value for _, value in row] for row in rows],
        index=pd.Index([team["id"] for team in teams], name="team"),
        columns=[name for name, _ in rows[0]],
    )


def _facts(team: Summary, objectives: Sequence[str]) -> list[tuple[str, Any]]:
    estimates = _estimates(team, objectives)
    others = ("success", "episodes", "failures", "cut_off", "members")
    return [
        *((name, estimate.mean) for name, estimate in estimates),
        *((f"{name} stderr", estimate.error) for name, estimate in estimates),
        *((name, team[name]) for name in others if name in team),
    ]


def _estimates(team: Summary, objectives: Sequence[str]) -> list[tuple[str, Estimate]]:
    found = list(zip(objectives, map(Estimate, team["returns"], team["stderr"]), strict=True))
    if "task" in team:
        found.append(("task", Estimate(team["task"], team["task_stderr"])))
    for name, mean in team.get("metrics", {}).items():
        found.append((name, Estimate(mean, team["metrics_stderr"][name])))
    return found


def figure(contents: Contents) -> "Figure":
    """pyplot teaches a notebook to show figures. One that stayed open would be shown twice."""
    from matplotlib import pyplot as plt

    drawn = plt.figure()
    plt.close(drawn)
    draw_front(contents, drawn)
    return drawn


def archive_html(contents: Contents, teams: Sequence[Summary]) -> str:
    picture = base64.b64encode(front_png(contents)).decode()
    chosen = np.linspace(0, len(teams) - 1, min(len(teams), SHOWN)).round().astype(int)
    some = f"<p>{SHOWN} of {len(teams)} teams; <code>to_frame()</code> has all.</p>"
    return (
        f'<img alt="The front" width="560" src="data:image/png;base64,{picture}">'
        + _html(_teams([teams[index] for index in chosen], contents.objectives))
        + (some if len(teams) > SHOWN else "")
    )


def team_html(team: Summary, objectives: Sequence[str]) -> str:
    """With its `seats`. A member's preference is its planner's mean, or else what it was given."""
    rows: list[list[Cell]] = []
    own = zip(team["seats"], team["agent_returns"], team["agent_preferences"], strict=True)
    for seat, returns, chosen in own:
        preference = " ".join(f"{share:.2f}" for share in chosen or seat["team_preference"] or ())
        rows.append([seat["seat"], seat["member"], *returns, preference])
    header = ["seat", "member", *objectives, "preference"]
    return _html(_teams([team], objectives)) + _html(Table(header, rows))


def _teams(teams: Sequence[Summary], objectives: Sequence[str]) -> Table:
    others = ["success", "episodes"] if "success" in teams[0] else ["episodes"]
    others += [name for name in ("failures", "cut_off") if any(team[name] for team in teams)]
    rows: list[list[Cell]] = [
        [
            f"{team['id']} {team.get('name', '')}".strip(),
            *(estimate for _, estimate in _estimates(team, objectives)),
            *(team[name] for name in others),
        ]
        for team in teams
    ]
    return Table(["team", *(name for name, _ in _estimates(teams[0], objectives)), *others], rows)


def _html(table: Table) -> str:
    """Jupyter would read text between dollar signs as mathematics, but for these classes."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    header, *rows = table.shown()
    body = "".join(line("td", row) for row in rows)
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    )
