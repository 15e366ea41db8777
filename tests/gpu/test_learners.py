"""Lessons on the GPU, with their data and graphs, against the CPU's compiled ones."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from maple_evo.rl_inner.arrays import beside, on_host
from maple_evo.rl_inner.data.goals import goal_objectives, rows_toward_goals
from maple_evo.rl_inner.data.lateness import late_objectives
from maple_evo.rl_inner.data.team_replay import TeamReplay
from maple_evo.rl_inner.data.team_steps import team_steps
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.rollout import Match, blank_team, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.tensors import graphs
from maple_evo.rl_inner.tensors.torch_device import choose_device

from crossings import Crossings
from lessons import CASES, draw_as_the_host_does, environment, learner, lesson, weights

pytestmark = pytest.mark.usefixtures("few_worlds")


@pytest.mark.parametrize(("name", "task"), CASES)
def test_lessons_train_as_on_the_cpu(name, task, monkeypatch):
    draw_as_the_host_does(monkeypatch)
    monkeypatch.setattr("maple_evo.rl_inner.learners.on_policy_loop.GRAPH_SIZES", 1000)
    cpu, gpu = (learner(name, task, device, lr=1e-4) for device in ("cpu", "cuda"))
    for seed in range(4):
        given = lesson(cpu, task, seed)
        expected = cpu.train(given).metrics
        assert gpu.train(given).metrics == pytest.approx(expected, rel=0.01, abs=1e-3)
    ours, theirs = weights(gpu, "first_moment"), weights(cpu, "first_moment")
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_late_pay_and_goals_are_found_as_on_the_host(monkeypatch):
    """The first objective is a goal, and the second is paid on one fixed day."""
    draw_as_the_host_does(monkeypatch)
    env, rng = environment("assurance"), np.random.default_rng(0)
    team, policies = blank_team(env.spec)
    played = Trajectories.joined(
        play(env, [Match(team, np.arange(64), Exploration(1.0))], policies, True).trajectories
    )
    played.objectives[:] = 0
    played.objectives[:, 20, 1] = rng.random(64)
    played.objectives[::2, 29, 0] = rng.random(32)
    played.acted[::2, 30:] = False
    found = []
    for home in (np.empty(0), torch.empty(0, device=choose_device("cuda"))):
        with Crossings() as crossings:
            recorded = Trajectories._make(beside(home, column) for column in played)
            replay, rng = TeamReplay(7000, env.spec, 0, home=home), np.random.default_rng(1)
            for _ in range(2):  # so that the ring wraps round
                replay.add(team_steps([recorded], env.spec, 0, (), np.zeros((64, 4, 2), "f")))
            rows = rows_toward_goals(replay, beside(home, np.arange(len(replay))), 0, rng)
            returns = replay.returns(replay.rewards * 1, 0.9)
            kinds = goal_objectives(replay, rng), late_objectives(replay, rng)
        assert not crossings.faults
        assert np.array(kinds).tolist() == [[True, False], [False, True]]
        found.append((on_host(rows), on_host(returns)))
    assert len(found[0][0]) < len(replay) / 2
    np.testing.assert_array_equal(found[1][0], found[0][0])
    np.testing.assert_allclose(found[1][1], found[0][1], rtol=1e-5)


class Recording(TorchDispatchMode):
    """As a CUDA graph, it repeats the same kernels on the same memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), keys=None):
        assert "_local_scalar" not in function.__name__ and "lift_fresh" not in function.__name__
        result = function(*arguments, **keys or {})
        if not function.is_view:
            self.calls.append((function, arguments, keys or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        if self.replays == 1:  # unlike a real capture, recording has already run the kernels
            return
        for function, arguments, keys, result in self.calls:
            again = function(*arguments, **keys)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if old is not None:
                    old.data.copy_(new)


@pytest.mark.parametrize(("name", "task"), CASES)
def test_recorded_updates_train_as_eager_ones_do(name, task, stand_in, monkeypatch):
    eager, graphed, recordings = learner(name, task, "cuda"), learner(name, task, "cuda"), []

    def capture(work):
        recordings.append(Recording())
        with recordings[-1]:
            return recordings[-1], work()

    eager.graphs.active = graphed.graphs.active = True
    eager.graphs.run = lambda updates, inputs, key=None: updates(inputs)
    monkeypatch.setattr(graphs, "_aside", lambda work: work())
    monkeypatch.setattr(graphs, "_capture", capture)
    for seed in range(6):
        given = lesson(eager, task, seed)
        assert graphed.train(given).metrics == eager.train(given).metrics
    np.testing.assert_array_equal(weights(graphed), weights(eager))
    assert max(recording.replays for recording in recordings) > 1


def test_graphs_that_are_dropped_are_captured_again(real_gpu, monkeypatch):
    kept, dropped = (learner("team", "spread", "cuda", updates=8) for _ in range(2))
    lessons = [lesson(kept, "spread", seed) for seed in range(4)]
    for given in lessons:
        kept.train(given)
    for given in lessons:
        graphs.drop_graphs()
        dropped.train(given)
    np.testing.assert_array_equal(weights(dropped), weights(kept))
