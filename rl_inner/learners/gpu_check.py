"""Compares a GPU with the CPU before a run trusts it: some episodes, and some updates."""

import numpy as np
import torch

from maple_evo.archive.policy import Architecture, Policy, dense_shapes
from maple_evo.archive.records import Team
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.native import NativeEnv
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.devices import DeviceError
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import Stack, initial
from maple_evo.rl_inner.rollout import Match, play, team_by_role
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.tensors.graphs import Graphs, Metrics, Tensors
from maple_evo.rl_inner.tensors.torch_device import choose_device, training_mode

EPISODES = 32
STEPS = 5  # that are compared, since rounding grows along an episode
AGREEING = 0.9  # the share of episodes, since rounding can tip a choice or a collision
UPDATES = 3  # as it is, while it is captured, and as a replayed graph
TOLERANCE = 0.01  # of a value, and of the length of the updates


def check_against_cpu(env: BatchedEnv) -> None:
    _compare_updates()
    if isinstance(env, NativeEnv):
        _compare_episodes(env)


def _mismatch(what: str) -> DeviceError:
    return DeviceError(f"device: the GPU disagrees with the CPU: {what}. Use device: cpu")


def _compare_episodes(env: NativeEnv) -> None:
    team, policies = _random_team(env.spec)
    matches = [Match(team, np.arange(EPISODES), Exploration(noise=0.3))]
    (expected,) = play(env.on("cpu"), matches, policies, record=True).trajectories
    (found,) = play(env.on("cuda"), matches, policies, record=True).trajectories
    for name, ours, theirs in zip(Trajectories._fields, found, expected, strict=True):
        is_close = np.isclose(ours[:, :STEPS], theirs[:, :STEPS], TOLERANCE, 1e-3, equal_nan=True)
        agreeing = is_close.reshape(EPISODES, -1).all(axis=1).sum()
        if agreeing < AGREEING * EPISODES:
            raise _mismatch(
                f"{EPISODES - agreeing} of {EPISODES} episodes of {env.spec.name} differ in "
                f"`{name}` within {STEPS} steps"
            )


def _random_team(spec: EnvSpec) -> tuple[Team, dict[str, Policy]]:
    rng, policies = np.random.default_rng(0), []
    for role in spec.roles:
        sizes = (role.observation_size, 32, role.actions.size)
        architecture = Architecture(sizes=sizes, discrete=bool(role.groups))
        weights = rng.uniform(-0.5, 0.5, architecture.size).astype(np.float32)
        policies.append(Policy(architecture, weights))
    return team_by_role(spec, policies)


def _compare_updates() -> None:
    expected, found = _learned(torch.device("cpu")), _learned(choose_device("cuda"))
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    if not error < TOLERANCE:
        raise _mismatch(f"{UPDATES} updates of a network differ by {error:.1%}")


def _learned(device: torch.device) -> np.ndarray:
    """-> how two small critics' weights move"""
    rng, graphs = np.random.default_rng(0), Graphs(device)
    stack = Stack(initial(dense_shapes("v", (8, 32, 2)), 2, rng, 1, {}), device)
    before = stack.rows()

    def update(batch: Tensors) -> Metrics:
        inputs, targets = batch["rows"].split([8, 2], dim=2)
        regression = Regression(stack, inputs, targets, torch.ones_like(targets))
        return {"loss": regression.whole_step(lr=0.01)}

    with training_mode():
        for rows in rng.standard_normal((UPDATES, 1, 256, 10), np.float32):
            graphs.run(update, {"rows": torch.tensor(rows, device=device)})
    return stack.rows() - before
