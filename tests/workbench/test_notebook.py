"""Archives and teams in a notebook."""

from functools import partial

import numpy as np
import pytest

import maple_evo
from maple_evo.config.load import load_config

from forging import forge
from harness import small
from toys import Dials

NAMES = {"objectives": [{"name": "<b>gain</b>"}, {"name": "episodes", "direction": "min"}]}
FRONT = [(10, 9000), (9, 3000), (5, 2000)]


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    folder = tmp_path_factory.mktemp("front")
    return forge([[0.4], [0.3], [0.2]], folder, claims=FRONT, env=NAMES, luck=0)


def test_a_frame_has_a_row_for_each_team_and_loses_no_column_to_a_name(front):
    frame = front.to_frame()
    assert list(frame.index) == [team.id for team in front.teams]
    np.testing.assert_allclose(frame["<b>gain</b>"], [10, 9, 5])
    np.testing.assert_allclose(frame["episodes"], [[9000, 64], [3000, 64], [2000, 64]])
    np.testing.assert_array_equal(frame["<b>gain</b> stderr"], [t.stderr[0] for t in front.teams])


def test_a_plot_has_the_teams_returns(front):
    (axes,) = front.plot().axes
    np.testing.assert_allclose(axes.lines[0].get_xydata().astype(float), FRONT)
    assert axes.get_ylabel() == "episodes (lower is better)"


def test_html_shows_the_teams_and_names_stay_text(front):
    for shown, teams in ((front, front.teams), (front.teams[1], front.teams[1:2])):
        page = shown._repr_html_()
        assert [team for team in front.teams if team.id in page] == teams
        assert "&lt;b&gt;gain&lt;/b&gt;" in page and "<b>" not in page
    assert "3 teams" in repr(front)


def test_returns_are_given_by_name(front):
    assert front.teams[1]["episodes"] == pytest.approx(3000)
    with pytest.raises(KeyError, match="the objectives are <b>gain</b>, episodes"):
        front.teams[1]["gain"]


def test_a_team_stands_for_its_id_and_shows_its_members_preferences(finished):
    archive = maple_evo.open_archive(finished)
    team = archive.teams[-1]
    assert archive.team(team) is team
    assert archive.compose(team=team, episodes=4).id == team.id
    assert archive.suggest(team, 0, budget=200)["team"] == team.id
    first, second = team.details()["seats"][0]["team_preference"]
    assert f"<td>{first:.2f} {second:.2f}</td>" in team._repr_html_()


def test_a_class_of_the_notebooks_own_can_be_the_env(monkeypatch):
    own = type("Own", (Dials,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Own", own, raising=False)
    archive = maple_evo.run(small({"name": own, "args": {"agents": 3}}, 1), quiet=True)
    assert archive.config["env"]["name"] == "__main__:Own"
    assert len(archive.compose(team=archive.teams[0], episodes=4).members) == 3
    assert load_config({"env": Dials, "method": "maple"})[0].env.name == "toys:Dials"


@pytest.mark.parametrize("factory", [lambda: Dials(), partial(Dials, agents=3)])
def test_a_factory_without_a_name_is_refused(factory):
    with pytest.raises(ValueError, match="define the class or function at the top level"):
        maple_evo.run(small(factory))
