import numpy as np
import pytest

import maple_evo
from maple_evo.methods.choice import LEARNERS
from maple_evo.rl_inner.tensors.graphs import Graphs

from harness import shrunk, small

PPO = {"name": "ippo", "steps": 500, "rounds": 4, "hidden": [16], "critic_hidden": [32], "lr": 3e-3}


def trained(name, learner, generations, **args):
    env = {"name": f"odd_spaces:{name}", "args": args, "reference_point": [0, 0]}
    method = {"anchors": 2, "lessons": 1, "variants": 0, "children": 0, "learner": learner}
    return maple_evo.run(small(env, generations, method=method, report_episodes=50), quiet=True)


def test_a_mixed_action_is_learned():
    """A team that ignores what it sees earns at most (0.33, 0.5)."""
    best = max(trained("Gearbox", PPO | {"lr": 0.01}, 5).teams, key=lambda team: team.returns.sum())
    assert (best.returns > [0.95, 0.85]).all()


def test_bounds_of_3e38_give_points_along_the_curve():
    archive = maple_evo.run(small({"name": "odd_spaces:Unbounded"}), quiet=True)
    speeds = np.array([team.returns[0] for team in archive.teams])
    assert np.count_nonzero(abs(speeds) < 0.95) >= 3


def test_a_wild_sensor_gives_the_front_of_its_clean_twin(tmp_path, monkeypatch):
    clean = trained("Sensor", PPO, 4).hypervolume
    (tmp_path / "twin").mkdir()
    monkeypatch.chdir(tmp_path / "twin")
    assert trained("Sensor", PPO, 4, wild=1e9).hypervolume == pytest.approx(clean, rel=0.05)


@pytest.mark.parametrize("name", [*LEARNERS, "shared"])
def test_no_critic_sees_a_wild_reading_and_no_policy_is_scaled_by_one(name, monkeypatch):
    largest, run = [], Graphs.run

    def watched(self, function, batch, *arguments):
        views = [key for key in batch if key.endswith(("observations", "local", "joint", "inputs"))]
        largest.extend(float(batch[key].abs().max()) for key in views)
        return run(self, function, batch, *arguments)

    monkeypatch.setattr(Graphs, "run", watched)
    given = {"name": "td3", "credit": "own"} if name == "shared" else {"name": name}
    archive = trained("Sensor", shrunk(LEARNERS, **given), 2, wild=1e9, every=60)
    assert max(largest) == 10
    for policy in archive.teams[0].contents.policies.values():
        np.testing.assert_allclose(policy.normaliser[1], 12**0.5, rtol=0.2)
