"""The default `maple` on small tasks with exact fronts, and the settings that choose it."""

import numpy as np
import pytest

import maple_evo
from maple_evo.archive.records import Scores
from maple_evo.config.load import load_config
from maple_evo.envs.tasks import assurance
from maple_evo.methods.maple.explorers import Explorers
from maple_evo.methods.maple.fading import Fading
from maple_evo.methods.maple.steered import SteeredMaple
from maple_evo.operators import cem, gaps
from maple_evo.rl_inner.data.team_steps import team_steps
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.exploring import Findings

from harness import ROOT


def share_of_exact(name, steps, monkeypatch, **method):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from gauntlet.tuning import TASKS

    task = TASKS[name]
    env = {"name": f"gauntlet.tuning:{task.__name__}", "reference_point": task.reference_point}
    config = {"env": env, "method": {"name": "maple", **method}, "budget": {"steps": steps}}
    archive = maple_evo.run(config | {"output": f"variants {method.get('variants')}"}, quiet=True)
    return archive.hypervolume / task.exact_hypervolume


@pytest.mark.parametrize("name", ["favours", "unpaid", "sides"])
def test_it_learns_the_teams_return_and_each_seats_job(name, monkeypatch):
    """Selfish agents, or agents that all do the same, stay far under this."""
    assert share_of_exact(name, 16_000, monkeypatch) > 0.9


def test_cem_fills_a_hollow_front(monkeypatch):
    """With one lesson a generation, CEM has many rounds within a short run."""
    brief = {"lessons": 1, "exploring_share": 0, "renewals": 0, "heats": 0, "episodes": 1}
    brief |= {"anchors": 5, "survivors": 32, "learner": {"updates": 300}}
    without = share_of_exact("hollow", 30_000, monkeypatch, variants=0, **brief)
    assert share_of_exact("hollow", 30_000, monkeypatch, variants=12, **brief) > without + 0.06


def test_variants_take_the_renewals_places_where_the_front_is_their_work(monkeypatch):
    vary, counts = SteeredMaple.vary, []

    def counted(method, pool, seeds):
        teams = vary(method, pool, seeds)
        counts.append((len(teams), len(method.renewals(pool, seeds))))
        return teams

    monkeypatch.setattr(SteeredMaple, "vary", counted)
    brief = {"lessons": 1, "exploring_share": 0, "heats": 0, "episodes": 1, "survivors": 16}
    share_of_exact("hollow", 20_000, monkeypatch, anchors=5, variants=2, renewals=20, **brief)
    variants, renewals = counts[-1]
    assert variants > 18 and renewals < 12 and variants + renewals <= 30


def learner_of(**method):
    config, _ = load_config({"env": "assurance", "method": {"name": "maple", **method}})
    return config.resolved(assurance.task().spec).plain()["method"]["learner"]


def test_td3_learns_the_teams_return_where_it_is_shared_and_alone():
    assert learner_of()["credit"] == learner_of(learner=["td3"])["credit"] == "team"
    assert learner_of(preset="paper", learner={"credit": "team"})["shared"]
    assert learner_of(learner=["td3", "pcma"])[0]["credit"] == "own"
    assert learner_of(learner={"shared": False})["credit"] == "own"
    for learner in ({"shared": False, "credit": "team"}, [{"credit": "team"}, "pcma"]):
        with pytest.raises(ValueError, match="needs a shared td3 that is the only learner"):
            learner_of(learner=learner)


def test_gaps_are_drawn_between_neighbours_by_their_squared_width():
    points = np.array([[0, 3.0], [1, 2], [3, 0]])
    pairs = np.sort(gaps.neighbours(points, 2000, np.random.default_rng(0))).tolist()
    assert pairs.count([0, 1]) + pairs.count([1, 2]) == 2000
    assert pairs.count([1, 2]) / 2000 == pytest.approx(4 / 5, abs=0.03)
    assert gaps.neighbours(points[:1], 2, np.random.default_rng(0)).tolist() == [[0, 0]] * 2


def test_categorical_cem_moves_toward_the_elites_and_keeps_a_floor():
    even, tried = np.full(4, 0.25), np.array([0, 1, 1, 3])
    moved = cem.update_choices(even, tried, tried == 1, rate=0.5, floor=0.2)
    np.testing.assert_allclose(moved, [0.15, 0.55, 0.15, 0.15])
    np.testing.assert_array_equal(cem.update_choices(even, tried, tried > 5, 0.5, 0.2), even)


@pytest.mark.parametrize(("steps", "paid", "limit"), [(40, 40, 34), (40, 1, None), (30, 30, None)])
def test_discounted_episodes_are_cut_only_once_their_ends_are_seen_to_pay_little(
    steps, paid, limit
):
    """0.9³⁴ is under 3%. The second objective is paid in the last `paid` steps."""
    spec = assurance.task().spec.model_copy(update={"discount": 0.9, "native": False})
    played = Trajectories.blank(spec, 1, steps)
    played.acted[:], played.objectives[0, :, 0], played.objectives[0, -paid:, 1] = True, 1, 1
    fading = Fading(spec)
    fading.observe(team_steps([played], spec, 0, (), np.zeros((1, 4, 2), np.float32)))
    assert fading.step_limit == limit


@pytest.mark.parametrize(("second_varies", "at_random"), [(True, 0.05), (False, 0.62)])
def test_explorers_search_at_random_while_an_objective_has_hardly_varied(second_varies, at_random):
    spec = assurance.task().spec
    config, _ = load_config({"env": "assurance", "method": "maple"})
    explorers, rng = Explorers(config.resolved(spec).method, spec), np.random.default_rng(0)
    played = Scores.blank(np.arange(150), 4, 2)
    played.steps[:], played.returns[:] = 50, rng.random((150, 2)) * [1, second_varies]
    played.returns[0, 1] = 1  # one lucky find, from which all later episodes differ
    explorers.note(Findings.of([played]))
    plan = explorers.plan([])
    drawn = [plan.draw(spec, [], rng).noise.min() == 1 for _ in range(2000)]
    assert np.mean(drawn) == pytest.approx(at_random, abs=0.03)


def test_there_is_no_search_where_every_episode_differs():
    config, _ = load_config({"env": "assurance", "method": "maple"})
    explorers = Explorers(config.method, assurance.task().spec)
    returns = np.random.default_rng(0).random((50, 2))
    explorers.note(Findings(returns, returns, 2500))
    assert not explorers.is_searching


@pytest.mark.parametrize(
    ("given", "home"),
    [({"method": {"gamma": 0.9}}, "learner.gamma"), ({"minutes": 2}, "budget.minutes")],
)
def test_a_key_that_belongs_one_block_further_in_is_told_so(given, home):
    with pytest.raises(ValueError, match=f"the nearest valid one is '{home}'"):
        load_config({"env": "assurance"} | given)


def test_it_learns_a_goal_that_only_long_strokes_find_and_that_costs_effort():
    """Standing still is best under every preference but those near one corner."""
    pytest.importorskip("mo_gymnasium")
    env = {"name": "gymnasium:mo-mountaincar-v0", "reference_point": [-201] * 3}
    config = {"env": env, "method": "maple", "budget": {"steps": 60_000}, "seed": 1}
    assert max(team.returns[0] for team in maple_evo.run(config, quiet=True).teams) > -170
