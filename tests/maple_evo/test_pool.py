import pickle
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.archive.records import Member, Origin, Team
from maple_evo.envs.settings import EnvSettings
from maple_evo.pool.pool import Pool
from maple_evo.pool.worker import Worker

from harness import random_policy

POLICIES = [random_policy((17, 5, 2), np.random.default_rng(seed)) for seed in range(5)]
TEAMS = [Team((Member(POLICIES[0].id), *[Member(policy.id)] * 3)) for policy in POLICIES]


class ManyWorkers:
    def __init__(self, size):
        self.size, self.workers, self.sent = size, [Worker() for _ in range(size)], []
        self.local = self.workers[0]
        for worker in self.workers:
            worker.start(EnvSettings(name="assurance"), Path.cwd())

    def run(self, jobs):
        self.sent += [(job.rank, policy.id) for job in jobs for policy in job.arguments[0]]
        return [self.workers[job.rank].do(pickle.loads(pickle.dumps([job])))[0] for job in jobs]


def pool_on(ranks):
    pool = Pool(ranks, [])
    for policy in POLICIES:
        pool.library.add(policy, Origin("anchor", 0, 0))
    return pool


@given(st.integers(2, 12), st.integers(1, 5), st.integers(1, 9))
def test_any_split_gives_the_same_scores_and_experience(size, teams, episodes):
    one, many = (
        pool_on(ManyWorkers(n)).evaluate(TEAMS[:teams], np.arange(episodes), 0.3, record=True)
        for n in (1, size)
    )
    np.testing.assert_equal([s.columns() for s in many.scores], [s.columns() for s in one.scores])
    np.testing.assert_equal(vars(many.experience[0]), vars(one.experience[0]))


def test_a_policy_goes_to_a_rank_once_and_is_forgotten_with_the_library():
    ranks = ManyWorkers(2)
    pool = pool_on(ranks)
    for _ in range(3):
        pool.evaluate(TEAMS, np.arange(4))
    assert len(ranks.sent) == len(set(ranks.sent))
    pool.library.keep(TEAMS[0].members)
    pool.evaluate(TEAMS[:1], np.arange(4))
    assert [list(worker._policies) for worker in ranks.workers] == [[POLICIES[0].id]] * 2
