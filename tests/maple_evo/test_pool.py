import json
import pickle
import random
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.archive.records import Member, Origin, Team
from maple_evo.config.load import load_config
from maple_evo.engine.timing import Timing
from maple_evo.envs.settings import EnvSettings
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.pool.worker import Worker
from maple_evo.seeds import Seeds

from harness import command, mixed, random_policy, small, toy, write

POLICIES = [random_policy((17, 5, 2), np.random.default_rng(seed)) for seed in range(5)]
TEAMS = [Team((Member(POLICIES[0].id), *[Member(policy.id)] * 3)) for policy in POLICIES]


class Shuffled:
    """Ranks in this process, which answer in a random order. Training answers last."""

    cores, group = 1, None

    def __init__(self, size, seed=0):
        self.size, self.traffic, self.rng, self.waited = size, 0, random.Random(seed), False
        self.workers, self.waiting, self.log = {r: Worker(r) for r in range(1, size)}, {}, []

    def send(self, rank, calls):
        assert rank not in self.waiting
        self.waiting[rank] = pickle.loads(pickle.dumps(calls))

    def flush(self):
        pass

    def wait(self):
        self.waited = True

    def receive(self):
        quick = [
            rank for rank, calls in self.waiting.items() if calls[0].method is not Worker.train
        ]
        waited, self.waited = self.waited, False
        if not waited and (not quick or self.rng.random() < 0.5):
            return None
        rank = self.rng.choice(quick or list(self.waiting))
        calls = self.waiting.pop(rank)
        self.log += [(rank, *call, len(quick) < len(self.waiting)) for call in calls]
        return rank, self.workers[rank].do(calls)


def started(size, seed=0, env=EnvSettings(name="assurance")):  # noqa: B008
    ranks = Ranks(Shuffled(size, seed))
    for worker in (ranks.local, *ranks.link.workers.values()):
        worker.start(env, Path.cwd())
    return ranks


def pool_on(ranks):
    pool = Pool(ranks, [])
    for number, policy in enumerate(POLICIES):
        pool.policy_store.add(policy, Origin("anchor", number, 0))
    return pool


@given(st.integers(2, 12), st.integers(1, 5), st.integers(1, 90))
def test_any_split_and_order_give_the_same_scores_and_experience(size, teams, episodes):
    one, many = (
        pool_on(started(n, episodes)).evaluate(
            TEAMS[:teams], np.arange(episodes), 0.3, record="experience"
        )
        for n in (1, size)
    )
    np.testing.assert_equal([s.columns() for s in many.scores], [s.columns() for s in one.scores])
    np.testing.assert_equal(vars(many.experience[0]), vars(one.experience[0]))
    made_by = many.experience[0].anchors.reshape(teams, episodes, 4, -1)
    assert (made_by[:, :, 0] == 0).all() and (np.arange(teams) == made_by[:, :, 1:].T).all()


def test_a_policy_goes_to_a_rank_once_and_is_forgotten_once_it_leaves_the_store():
    ranks = started(2)
    pool = pool_on(ranks)
    for _ in range(3):
        pool.evaluate(TEAMS, np.arange(64))
    sent = [policy.id for _, _, arguments, _ in ranks.link.log for policy in arguments[0]]
    assert len(sent) == len(set(sent)) > 0
    for seed in range(5, 100):
        policy = random_policy((17, 5, 2), np.random.default_rng(seed))
        pool.policy_store.add(policy, Origin("anchor", 0, 0))
        pool.policy_store.keep([Member(policy.id)])
        pool.evaluate([Team((Member(policy.id),) * 4)], np.arange(2))
    assert len(ranks.link.workers[1]._policies) < 12


@pytest.mark.parametrize("env", ["assurance", toy("Constant")], ids=["native", "costly"])
def test_free_ranks_evaluate_during_training_and_play_a_costly_learners_episodes(env):
    config, _ = load_config(mixed(env, method={"anchors": 2, "episodes": 32}))
    results = []
    for size in (1, 5):
        ranks = started(size, env=config.env)
        spec = ranks.local.env.spec
        method = config.resolved(spec).method.build(spec, Seeds(0))
        pool = Pool(ranks, method.plans)
        pool.build("cpu", {})
        outcomes = [method.generation(pool, Seeds(0, n)) for n in (1, 2, 3)]
        results.append((pool.steps, list(outcomes[-1].teams), outcomes[-1].metrics))
    assert results[0] == results[1]
    plays = [
        (rank, given[3], during)
        for rank, method, given, during in ranks.link.log
        if method is Worker.play
    ]
    assert {rank for rank, _, during in plays if during} == {3, 4}
    playing_for_the_learner = {rank for rank, keep, _ in plays if keep == "trajectories"}
    if spec.native:
        assert not playing_for_the_learner
    else:
        assert len(playing_for_the_learner) >= 2


def test_a_ranks_idle_time_is_what_it_did_not_spend_on_jobs(monkeypatch):
    clock, ranks = [0.0], Ranks(Shuffled(2))
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    timing = Timing(ranks)
    clock[0], ranks.job_seconds = 10, 9
    ranks.seconds.update({Worker.train: 7, Worker.play: 4})
    with timing.left_out():
        clock[0] += 1
    figures = timing.figures(generations=1)
    parts = [figures[name] for name in ("training", "evaluation", "serial", "checkpoints", "idle")]
    assert (figures["seconds"], parts) == (11, [7, 4, 1, 2, 8])


def test_a_run_says_where_its_time_went():
    result = command("run", write(small()), ranks=2)
    timing = json.loads(Path("out/timing.json").read_text())
    parts = [timing[name] for name in ("training", "evaluation", "serial", "checkpoints", "idle")]
    assert min(parts[:4]) > 0
    assert (timing["ranks"], timing["generations"]) == (2, 3)
    assert f"idle {timing['idle'] / 2 / timing['seconds']:.0%}; " in result.stderr
    assert timing["bytes"] > 3 * 50 * 4 * 17 * 4  # at least one episode's experience each time
