"""The GPU's rollout against the CPU's."""

from pathlib import Path

import numpy as np
import pytest

from maple_evo.archive.policy import Planner
from maple_evo.archive.records import Member, Team
from maple_evo.envs.registry import TASKS, build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.rollouts.gpu.play import _tiled

from harness import KINDS_OF_TASK, random_policy


def mixed_matches(spec):
    """Every kind of member and of exploration, in matches of unequal sizes."""
    rng, role = np.random.default_rng(0), spec.roles[0]
    seats, d = len(spec.seats), len(spec.objectives)
    seen, done, discrete = role.observation_size, role.actions.size, bool(role.groups)
    shared = {"agents": seats, "embedding": 2, "discrete": discrete}
    planner = Planner(mode="same", objectives=d, hidden=(3,), encoder=2)
    policies = plain, steered, planned, unplanned = [
        random_policy((seen, 32, done), rng, discrete=discrete),
        random_policy((seen, 7, 7, done), rng, steered_by=d, **shared),
        random_policy((seen, 5, done), rng, planner=planner, **shared),
        random_policy(
            (seen, 5, done), rng, planner=planner.model_copy(update={"mode": "random"}), **shared
        ),
    ]

    def team(policy):
        preferences = rng.dirichlet(np.ones(d), seats).tolist()
        return [Member(policy.id, 0, n, tuple(own)) for n, own in enumerate(preferences)]

    noise = np.linspace(0.1, 0.5, seats)[:, None]
    matches = [
        Match(Team(tuple(team(planned))), np.arange(40)),
        Match(Team((Member(plain.id), *team(planned)[1:])), np.arange(90), Exploration(0.3, True)),
        Match(Team(tuple(team(steered))), 7 + np.arange(33), Exploration(noise, hold=3.0)),
        Match(Team(tuple(team(unplanned))), np.arange(20), Exploration(0, True)),
    ]
    return matches, {policy.id: policy for policy in policies}


@pytest.mark.long
@pytest.mark.parametrize("name", TASKS)
def test_mixed_teams_play_as_on_the_cpu(name, request):
    if name not in KINDS_OF_TASK:
        request.getfixturevalue("real_gpu")
    env = build_env(EnvSettings(name=name, discount=0.9 if name == "spread" else 1), Path.cwd())
    matches, policies = mixed_matches(env.spec)
    cpu, gpu = (play(env.on(device), matches, policies, True) for device in ("cpu", "cuda"))

    # Rounding grows along an episode, and can tip a discrete choice in a few of many.
    for ours, theirs in zip(
        Trajectories.joined(gpu.trajectories), Trajectories.joined(cpu.trajectories), strict=True
    ):
        assert np.isclose(ours[:, :5], theirs[:, :5], atol=1e-4).mean() > 0.99
    for ours, theirs in zip(gpu.scores, cpu.scores, strict=True):
        for column, values in theirs.columns().items():
            close = np.isclose(getattr(ours, column), values, rtol=0.01, atol=0.01)
            assert close.sum() >= 0.85 * close.size, column

    # The same stage again, after others have played on it.
    play(env.on("cuda"), [Match(m.team, m.seeds + 1) for m in reversed(matches)], policies, True)
    again = play(env.on("cuda"), matches, policies, True)
    np.testing.assert_equal(again.trajectories, gpu.trajectories)
    np.testing.assert_equal([s.columns() for s in again.scores], [s.columns() for s in gpu.scores])


def test_more_episodes_than_fit_at_once_are_played_in_turns(monkeypatch):
    env = build_env(EnvSettings(name="assurance"), Path.cwd()).on("cuda")
    matches, policies = mixed_matches(env.spec)
    whole = play(env, matches, policies, True)
    monkeypatch.setattr("maple_evo.rl_inner.rollouts.gpu.play.MOST_VALUES", 2**14)
    in_turns = play(env, matches, policies, True)
    for match, ours, theirs in zip(matches, in_turns.scores, whole.scores, strict=True):
        np.testing.assert_array_equal(ours.seeds, match.seeds)
        assert (ours.returns == theirs.returns).mean() > 0.9
    for ours, theirs in zip(in_turns.trajectories, whole.trajectories, strict=True):
        np.testing.assert_allclose(ours.actions[:, 0], theirs.actions[:, 0], atol=1e-4)


def test_a_stage_that_records_has_no_room_for_many_more_episodes():
    spec = build_env(EnvSettings(name="spread"), Path.cwd()).spec
    ((_, seeds),) = _tiled(spec, [Match(Team(()), np.arange(32))], record=True)
    assert seeds.size == 32
