"""Replicas against one learner that has all of their data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from maple_evo.archive.records import Team
from maple_evo.pool.held_block import HeldBlock
from maple_evo.rl_inner.arrays import counting
from maple_evo.rl_inner.data.normaliser import Normaliser
from maple_evo.rl_inner.exploring import Exploring
from maple_evo.rl_inner.kernels.fused_team_td3 import TeamBatch
from maple_evo.rl_inner.learner import Block, Lesson
from maple_evo.rl_inner.learners.replicas import TakingTurns, in_step
from maple_evo.rl_inner.learners.team_batches import TeamBatches
from maple_evo.rl_inner.peers import OneRank
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.settings.on_policy import MappoSettings
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings
from maple_evo.rl_inner.tensors import torch_device

from lessons import environment, learner, lesson, weights
from replays import episode, spec_of, steps_of


@pytest.mark.parametrize("compiled", [True, False])
def test_two_halves_of_a_batch_make_the_updates_of_the_whole(compiled, monkeypatch):
    monkeypatch.setattr(torch_device, "is_compiled", lambda device: compiled)
    whole, *halves = (learner("team", "catch", batch=64) for _ in range(3))
    given, before = lesson(whole, "catch"), weights(whole)
    whole._replay.add(given.team_steps)
    replay, rows = whole._replay, counting(whole._replay.home, len(whole._replay))
    drawn = TeamBatches(replay, replay.rewards, rows, given, whole._settings, 0).draw(
        6, np.random.default_rng(0)
    )
    calls = []
    for number, half in enumerate(halves):
        half.algorithm.actor.peers = half.algorithm.critics.peers = TakingTurns(number, 2)
        columns = (torch.as_tensor(c).chunk(2, dim=1)[number].contiguous() for c in drawn)
        calls.append(partial(half.algorithm.updates, TeamBatch(*columns), 0, 1e-3))
    in_step(calls, OneRank())
    whole.algorithm.updates(TeamBatch(*map(torch.as_tensor, drawn)), 0, 1e-3)
    assert np.abs(weights(whole) - before).max() > 1e-3
    np.testing.assert_array_equal(*map(weights, halves))
    np.testing.assert_allclose(weights(halves[0]), weights(whole), atol=2e-5)


def test_episodes_are_dealt_whole_and_once():
    spec = spec_of(1)
    steps = steps_of(spec, [episode(spec, np.full((n, 2), n)) for n in (1, 2, 3, 4, 5)])
    assert [steps.dealt(hand, 3).rewards[:, 0].tolist() for hand in range(3)] == [
        [1, 4, 4, 4, 4],
        [2, 2, 5, 5, 5, 5, 5],
        [3, 3, 3],
    ]


def test_every_replica_learns_from_a_role_that_seldom_acts():
    spec = spec_of(1)
    steps = steps_of(spec, [episode(spec, np.full((1, 2), pay)) for pay in (1, 2)])
    assert [steps.dealt(hand, 5).rewards[:, 0].tolist() for hand in range(5)] == [[1], [2]] * 2 + [
        [1]
    ]


def test_replicas_normalise_alike_by_what_all_have_seen():
    normalisers = [Normaliser(1) for _ in range(3)]
    seen = [np.full((count, 1), value, np.float32) for count, value in ((5, 1), (0, 9), (5, 5))]
    in_step([partial(normalisers[n].add, seen[n], TakingTurns(n, 3)) for n in range(3)], OneRank())
    assert [each.terms().ravel().tolist() for each in normalisers] == [[3, 0.5]] * 3


@pytest.mark.parametrize(
    ("settings", "lessons"),
    [(TeamTd3Settings(replicas=4, updates=400), 8), (MappoSettings(replicas=4), 3)],
    ids=["off-policy", "on-policy"],
)
def test_replicas_learn_from_their_own_play_and_stay_alike(settings, lessons):
    env, even = environment("spread"), np.full((1, 2), 0.5)
    block = HeldBlock(settings.fitted(env.spec), env, Block(0, even, 0), "cpu", range(4), OneRank())

    def earned(anchors):
        match = Match(Team(anchors.members[0]), np.arange(256))
        return play(env, [match], {p.id: p for p in anchors.policies}).scores[0].mean.sum()

    first = anchors = block.anchors()
    plan = Exploring(128, env.spec.horizon, 0.5, 0.3, False, [])
    for seed in range(lessons):
        given = Lesson(even, np.ones(2), seed, teams=list(map(Team, anchors.members)))
        partners = {policy.id: policy for policy in anchors.policies}
        anchors = block.train(replace(given, partners=partners, exploring=plan))
    assert earned(anchors) > earned(first) + 0.3 * abs(earned(first))
    assert len({each.anchors().policies[0].id for each in block._learners}) == 1
