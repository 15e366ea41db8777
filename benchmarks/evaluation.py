"""Population evaluation on `assurance`, against the core's matrix-product rate and a torch loop.

All three are timed in turn, in one process, on one thread. Each figure is the best of its rounds.
"""

import os

# These hold OpenBLAS to an older kernel, which would lower the rate that we are measured against.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from timing import best_seconds

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.envs.native import NativeEnv
from maple_evo.envs.tasks import assurance
from maple_evo.rl_inner.rollout import Match, play

SIZES = (17, 64, 64, 2)
SEATS, HORIZON, MATRIX = 4, 50, 2048
FLOPS_PER_STEP = SEATS * sum(2 * a * b for a, b in pairwise(SIZES))


def population(count: int) -> list[Policy]:
    rng, architecture = np.random.default_rng(0), Architecture(sizes=SIZES)
    weights = rng.normal(0, 0.15, (count, architecture.size))
    weights[:, SIZES[0] : 2 * SIZES[0]] = 2
    return [Policy(architecture, row) for row in weights]


def fused(policies: list[Policy], episodes: int) -> Callable[[], NDArray[np.float64]]:
    """The call that a rank makes, with its packing of weights and its records."""
    env, by_id = NativeEnv(assurance.task()), {policy.id: policy for policy in policies}
    lineups = [policies[first : first + SEATS] for first in range(0, len(policies), SEATS)]
    matches = [
        Match(Team(tuple(Member(p.id) for p in own)), np.arange(episodes)) for own in lineups
    ]
    return lambda: np.array([scores.mean for scores in play(env, matches, by_id).scores])


def baddbmm(policies: list[Policy], episodes: int) -> Callable[[], NDArray[np.float64]]:
    """All networks as one stack, stacked beforehand, on the same compiled task."""
    env, teams = NativeEnv(assurance.task()), len(policies) // SEATS
    mean, scale = torch.tensor(np.stack([p.normaliser for p in policies])).split(1, dim=1)
    parts = [policy.parts() for policy in policies]
    _, *stacked = (torch.tensor(np.stack([own[name] for own in parts])) for name in parts[0])
    layers = list(zip(stacked[::2], stacked[1::2], strict=True))

    @torch.inference_mode()
    def evaluate() -> NDArray[np.float64]:
        step = env.reset(np.tile(np.arange(episodes), teams))
        total = np.zeros_like(step.objectives)
        for _ in range(HORIZON):
            x = torch.from_numpy(step.observations).view(teams, episodes, SEATS, -1).transpose(1, 2)
            x = (x.reshape(teams * SEATS, episodes, -1) - mean).mul_(scale)
            for weight, bias in layers:
                x = torch.baddbmm(bias, x, weight).tanh_()
            x = x.view(teams, SEATS, episodes, -1).transpose(1, 2)
            step = env.step(x.reshape(teams * episodes, SEATS, -1).contiguous().numpy())
            total += step.objectives
        return total.reshape(teams, episodes, -1).mean(axis=1)

    return evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=64)
    parser.add_argument("--episodes", type=int, nargs="+", default=[32, 8])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    torch.set_num_threads(1)
    policies = population(options.teams * SEATS)
    square = np.random.default_rng(0).standard_normal((MATRIX, MATRIX), np.float32)
    tensor = torch.tensor(square)

    print(
        "| Episodes a team | Steps a second | GFLOP/s | Matrix product | Share | baddbmm | Ratio |"
    )
    print("|---|---|---|---|---|---|---|")
    for episodes in options.episodes:
        ours, theirs = fused(policies, episodes), baddbmm(policies, episodes)
        # Rounding sends a few episodes apart, but both must be doing the same work.
        np.testing.assert_allclose(ours().mean(axis=0), theirs().mean(axis=0), atol=0.05)
        work = {"ours": ours, "theirs": theirs}
        work |= {"numpy": lambda: square @ square, "torch": lambda: tensor @ tensor}
        seconds = best_seconds(work, options.rounds)
        steps = options.teams * episodes * HORIZON
        rate = steps * FLOPS_PER_STEP / seconds["ours"]
        peak = 2 * MATRIX**3 / min(seconds["numpy"], seconds["torch"])
        print(
            f"| {episodes} | {steps / seconds['ours'] / 1e6:.2f} M | {rate / 1e9:.0f} "
            f"| {peak / 1e9:.0f} GFLOP/s | {rate / peak:.0%} "
            f"| {steps / seconds['theirs'] / 1e6:.2f} M "
            f"| {seconds['theirs'] / seconds['ours']:.1f}x |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
