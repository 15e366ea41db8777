import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import maple_evo
from maple_evo.reuse.measures import Measures
from maple_evo.workbench import constraints
from maple_evo.workbench.select import Selector, kneeness

from forging import forge

NAMES = {"objectives": [{"name": "gain"}, {"name": "cost", "direction": "min"}]}
FRONT = [(10, 9000), (9, 3000), (5, 2000), (0, 1000)]
CRASHES = [(0.5, 0.01), (0.2, 0.1), (0.1, 0.01), (0.3, 0.01)]  # means, and standard errors


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    lineups, folder = [[0.4], [0.3], [0.2], [0.1]], tmp_path_factory.mktemp("front")
    return forge(lineups, folder, claims=FRONT, env=NAMES, luck=0)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"weights": [1, 0]}, 0),
        ({"weights": "0, 1"}, 3),
        ({"weights": "cost=0.001,gain=1"}, 1),
        ({"weights": {"cost": 1e-4, "gain": 1}}, 0),
        ({"knee": True}, 1),
        ({"minimize": "cost"}, 3),
        ({"maximize": "gain", "where": "cost<=3000"}, 1),
        ({"maximize": "gain", "where": "cost < 3e3"}, 2),
        ({"minimize": "cost", "where": ["gain>0", "'gain' ≥ -1"]}, 2),
        ({"where": "gain>=1 and cost<2500"}, 2),
        ({"weights": [0, 1], "where": "gain>=6, gain<=10"}, 1),
    ],
)
def test_each_rule_picks_the_team_that_a_hand_calculation_does(front, rule, expected):
    assert front.select(**rule).team.id == front.teams[expected].id


def test_a_tasks_metrics_can_constrain_and_rank_but_take_no_weight(front):
    contents, entries = front.teams[0].contents, []
    for entry, (crashes, error) in zip(contents.front, CRASHES, strict=True):
        means = entry.means._replace(metrics=np.array([crashes]), metrics_stderr=np.array([error]))
        entries.append(replace(entry, means=means))
    contents = replace(contents, front=entries, spec=contents.spec | {"metrics": ["crashes"]})

    selector = Selector(contents, ["crashes <= 0.25"], "run")
    by_gain = selector.ranking(None, False, "gain", None)
    assert selector.select(by_gain, None, None, 0, False).team.id == front.teams[1].id
    assert selector.ranking(None, False, None, "crashes")[0] is entries[2]
    _, short = selector._judged(entries, 0.95)
    assert (short[:, 0] <= 0).tolist() == [False, False, True, False]
    with pytest.raises(ValueError, match="a metric takes no weight"):
        selector.ranking("crashes=1", False, None, None)


def test_a_dented_front_has_its_knee_in_the_middle():
    assert kneeness(np.array([[1, 0], [0.6, 0.1], [0.4, 0.4], [0, 1]])).argmax() == 2


def test_with_no_qualifier_the_nearest_misses_are_shown(front, cli):
    arguments = ("select", front.path, "--where", "gain>=9.5", "--where", "cost<=3000")
    shown = json.loads(cli(*arguments, "--json", status=1).out)
    assert shown["id"] is None
    assert (shown["misses"][0]["id"], shown["misses"][0]["failed"]) == (
        front.teams[1].id,
        {"gain >= 9.5": 9},
    )
    assert "No team qualifies" in cli(*arguments, status=1).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "choose one of"),
        (["--knee", "--weights", "1,1"], "choose one of"),
        (["--weights", "1,2,3"], "3 weights for 2 objectives"),
        (["--weights", "1,nan"], "should be a number"),
        (["--weights", "1,-1"], "0 or more"),
        (["--weights", ""], "not all 0"),
        (["--maximize", "gian"], "no objective 'gian'; the nearest is 'gain'"),
        (["--where", "cots<3"], "the nearest is 'cost'"),
        (["--where", "gain"], "one of >= <= > <"),
        (["--where", ""], "one of >= <= > <"),
        (["--where", "gain==3"], "one of >= <= > <"),
        (["--where", "gain>1 or cost<3"], "one of >= <= > <"),
        (["--where", "gain>=1+1"], "should be a number"),
        (["--where", "gain>=open('ran','w')"], "should be a number"),
        (["--where", "open('ran', 'w').close() or gain>=1"], "no objective"),
        (["--where", " " * 2000], "the limit"),
        (["--knee", "--confidence", "0.9"], "needs a constraint"),
        (["--where", "gain>1", "--confidence", "95"], "such as 0.95"),
    ],
)
def test_bad_input_gets_one_message_and_runs_nothing(front, cli, arguments, message):
    printed = cli("select", front.path, *arguments, status=2)
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not Path("ran").exists()


def test_confidence_rejects_a_narrow_lead_and_fresh_episodes_reject_a_lucky_one():
    """The limit is -0.2. The first team only seems to clear it, and the second truly does."""
    claims = [(0.95, -0.19), (0.9, 0.5), (-0.5, 0.5)]
    archive = forge([[0.95], [0.9], [-0.5]], episodes=400, claims=claims)
    rule = {"maximize": archive.objectives[0], "where": f"{archive.objectives[1]}>=-0.2"}
    narrow, lucky, sound = (team.id for team in archive.teams)
    assert archive.select(**rule).team.id == narrow

    selection = archive.select(**rule, confidence=0.95, save="sure")
    assert (selection.team.id, selection.confirmed) == (sound, True)
    assert [(miss.team.id, miss.fresh) for miss in selection.misses] == [(lucky, True)]
    assert not set(selection.team.episode_seeds) & set(archive.teams[2].episode_seeds)
    assert maple_evo.open_archive("out").team("sure").summary() == selection.team.summary()


def test_bounds_are_scipys_and_a_perfect_record_is_not_certainty():
    archive = forge([[0.5]], episodes=20, env={"task": "info.pay", "success": "info.won"})
    team, name = archive.teams[0], archive.objectives[0]
    measures = Measures(team.contents)
    where = constraints.parse([f"{name}>=0", f"{name}<=0", "success>=0.9"], measures)
    (ends,) = constraints.bounds([team.entry], where, measures, 0.95)
    interval = stats.ttest_1samp(team.episode_returns[:, 0], 0).confidence_interval(0.9)
    np.testing.assert_allclose(ends, [*interval, 0.05 ** (1 / 20)])
    assert archive.select(where="success>=0.9").team
    assert archive.select(where="success>=0.9", confidence=0.95).team is None
