"""A generation on a GPU waits for it only where docs/gpu.md says."""

import pytest

from maple_evo.config.load import load_config
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.seeds import Seeds

from crossings import Crossings
from harness import small

pytestmark = pytest.mark.usefixtures("few_worlds")

SCORES = {"play_on_gpu"}
POLICIES = {"Stack.rows"}
SAMPLES = {"Normaliser.add"}
OF_THE_DEFAULT = {
    "counts": {"team_steps", "TeamReplay.add", "TeamBatches.__init__"},
    "statistics": {"TeamReplay.moments", "_mean", "TeamLearner.train"},
    "kinds of pay": {
        "goal_objectives", "late_objectives", "_has_paydays", "_is_unexplained", "features",
    },
}  # fmt: skip
OF_PCMA = {
    "counts": {"Trajectories.joined", "_flat", "Views._add", "Views.batch"},
    "statistics": {"Trajectories.moves", "Backend.advantages", "OnPolicyLearner.rounds"},
}
OF_LATE_PAY = {"Episodes.__init__", "_Episodes.__init__", "LatePay.rewards"}


def crossings_of(config):
    """Those of a run's second generation."""
    config, folder = load_config(config | {"device": "cuda"})
    ranks = Ranks()
    ranks.local.start(config.env, folder)
    spec = ranks.local.env.spec
    method = config.resolved(spec).method.build(spec, Seeds(0))
    pool = Pool(ranks, method.plans, "cuda")
    pool.build("cuda", {})
    method.generation(pool, Seeds(0, 1))
    with Crossings() as crossings:
        method.generation(pool, Seeds(0, 2))
    assert not crossings.faults
    return crossings.waits


def default(episodes=64, updates=3):
    return small(method={"exploration": episodes}, learner={"updates": updates, "replay": 20_000})


def pcma(steps=100, minibatches=2):
    return small("spread", method={"name": "pcma", "steps": steps, "minibatches": minibatches})


@pytest.mark.parametrize(
    ("config", "larger", "named"),
    [(default(), default(128, 12), OF_THE_DEFAULT), (pcma(), pcma(1000, 8), OF_PCMA)],
    ids=["maple", "pcma"],
)
def test_only_the_named_values_cross_however_much_is_played_and_learned(
    config, larger, named, stand_in, monkeypatch
):
    for threshold in ("RARE", "EXPLAINED"):  # in so few episodes, rare pay would seem late
        monkeypatch.setattr(f"maple_evo.rl_inner.data.lateness.{threshold}", -1)
    waits = crossings_of(config)
    assert set(waits) == SCORES.union(POLICIES, SAMPLES, *named.values())
    assert crossings_of(larger) == waits


def test_late_pay_is_moved_on_the_host(stand_in, monkeypatch):
    monkeypatch.setattr("maple_evo.rl_inner.data.lateness.RARE", 1)
    allowed = SCORES.union(POLICIES, SAMPLES, *OF_THE_DEFAULT.values())
    assert set(crossings_of(default())) - allowed == OF_LATE_PAY
