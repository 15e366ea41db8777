"""The CPU's compiled updates against their definitions in torch, differentiated by autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.archive.policy import dense_shapes
from maple_evo.rl_inner.data.steps import advantages
from maple_evo.rl_inner.learners import shared_actor
from maple_evo.rl_inner.learners.backend import Backend, Channels
from maple_evo.rl_inner.learners.compiled import CompiledBackend, CompiledRegression
from maple_evo.rl_inner.learners.planner_loss import dirichlet_log_density
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import initial

from lessons import CASES, draw_as_the_host_does, learner, lesson, weights

IS_COMPILED = "maple_evo.rl_inner.tensors.torch_device.is_compiled"
COMPILED, PLAIN = CompiledBackend(torch.device("cpu")), Backend(torch.device("cpu"))


@pytest.mark.parametrize(
    ("name", "task", "keys"),
    [
        *((name, task, {}) for name, task in CASES),
        ("td3", "games:Nested", {"policy_delay": 3, "batch": 70, "updates": 4}),
        ("td3", "doors:task", {}),
        ("team", "games:Nested", {"policy_delay": 3, "batch": 70, "updates": 4}),
        ("team", "games:Relay", {}),
        ("team", "doors:task", {}),
        ("ippo", "doors:task", {}),
        ("ippo", "games:Nested", {"embedding": 0, "steps": 200}),
    ],
)
def test_compiled_lessons_train_as_torch_does(name, task, keys, monkeypatch):
    """Adam's first moments are running means of the gradients, so they show any wrong factor."""
    if task == "doors:task":
        monkeypatch.setattr("lessons.PREFERENCES", np.ones((2, 1)))
    compiled = learner(name, task, lr=1e-4, **keys)
    draw_as_the_host_does(monkeypatch)
    monkeypatch.setattr(IS_COMPILED, lambda _: False)
    plain = learner(name, task, lr=1e-4, **keys)
    for seed in range(2):
        taught = lesson(compiled, task, seed)
        metrics = compiled.train(taught).metrics
        assert plain.train(taught).metrics == pytest.approx(metrics, rel=1e-3, abs=1e-4)
    assert abs(weights(compiled, "first_moment")).max() > 1e-3
    kinds = ["first_moment", "weights"]
    if name in ("td3", "team"):
        kinds.append("target")
    for kind in kinds:
        np.testing.assert_allclose(
            weights(compiled, kind), weights(plain, kind), atol=2e-5, rtol=1e-3
        )


@given(st.sampled_from([(), (5,), (2, 1, 4)]), st.integers(0, 99))
def test_the_actors_loss_matches_with_masks_clipping_and_idle_agents(groups, seed):
    rng, shape = torch.Generator().manual_seed(seed), (2, 9, 3, sum(groups) or 2)
    logits, scores = torch.randn(2, *shape, generator=rng)
    log_std = torch.randn(2, 1, 1, shape[-1], generator=rng) / 3
    old, advantage, chance = torch.randn(3, *shape[:3], generator=rng)
    picks = [
        group == group.amax(-1, keepdim=True) for group in scores.split(list(groups) or 2, dim=-1)
    ]
    actions = torch.cat(picks, dim=-1).float() if groups else scores
    batch = {"actions": actions, "masks": (scores > -0.5) | (actions == 1), "acted": chance > -1}
    batch["old_log"] = shared_actor.log_and_entropy(logits, log_std, batch, groups)[0] + old / 3
    leaves, results = (logits.requires_grad_(), log_std.requires_grad_()), []
    for backend in (COMPILED, PLAIN):
        loss = backend.actor_loss(*leaves, batch | {"advantage": advantage}, groups, 0.2, 0.1)
        results.append([loss, *torch.autograd.grad(3 * loss, leaves, materialize_grads=True)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


@given(st.integers(1, 4), st.integers(1, 5), st.sampled_from([0, 0.3]), st.integers(0, 99))
def test_the_planners_loss_matches_with_clipping_and_idle_agents(objectives, agents, bonus, seed):
    rng, shape = torch.Generator().manual_seed(seed), (2, 9, agents, objectives)
    outputs, scores = 4 * torch.randn(2, *shape, generator=rng)
    old, advantage, chance = torch.randn(3, *shape[:3], generator=rng)
    alpha = (1 + torch.nn.functional.softplus(outputs)).requires_grad_()
    batch = {"proposed": scores.softmax(-1), "acted": chance > -0.5}
    batch["team_advantage"] = advantage[..., :1]
    batch["old_plan_log"] = dirichlet_log_density(alpha.detach(), batch["proposed"]) + old / 3
    results = []
    for backend in (COMPILED, PLAIN):
        loss = backend.planner_loss(alpha, batch, 0.2, bonus)
        results.append([loss, *torch.autograd.grad(3 * loss, alpha)])
    torch.testing.assert_close(*results, atol=3e-5, rtol=1e-3)


@given(st.lists(st.sampled_from([1, 3, 17, 32, 64]), min_size=2, max_size=4), st.integers(1, 150))
def test_a_compiled_regression_has_torchs_loss_and_gradient(sizes, count):
    parts = initial(dense_shapes("v", sizes), 4, np.random.default_rng(0), 2, {})
    stack = PLAIN.stack(parts)
    rng = torch.Generator().manual_seed(count)
    inputs = torch.randn(2, 200, sizes[0], generator=rng)
    targets, chance = torch.randn(2, 4, 200, sizes[-1], generator=rng)
    given = (inputs, targets, (chance > -0.5).float(), 0.7)
    rows = torch.randperm(200, generator=rng)[:count]
    loss = Regression(stack, *given).loss(rows)
    value, slope = CompiledRegression(COMPILED.stack(parts), *given).gradient(rows)
    assert value == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(
        slope, *torch.autograd.grad(loss, stack.trained.flat), atol=2e-4, rtol=2e-4
    )


@given(st.integers(1, 70))
def test_scanned_advantages_match_the_compiled_loop(steps):
    rng = np.random.default_rng(steps)
    rewards, values, final = rng.standard_normal((3, steps, 4), np.float32)
    continues = rng.random((steps, 4)) < [0.5, 0.9, 1, 1]
    spans = np.float32(rng.integers(1, [4, 4, 4, 2], (steps, 4)))
    columns = (rewards, values, final, continues, spans)
    scanned = PLAIN.advantages(Channels(*map(torch.tensor, columns)), 0.99, 0.97)
    np.testing.assert_allclose(scanned, advantages(*columns, 0.99, 0.97), atol=1e-4)
