"""The sizes that we and the peers both work at."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Round = Callable[[], float]
HIDDEN = (64, 64)

# TD3: one block of the default job on `assurance`.
ANCHORS, OBSERVED, ACTIONS, BATCH, UPDATES, REPLAY = 4, 17, 2, 128, 150, 200_000
# IPPO on a spread of two agents and two landmarks, with episodes of 25 steps.
EPISODES, HORIZON, EPOCHS, MINIBATCHES, BATCHES = 82, 25, 4, 4, 8
SPREAD_OBSERVED = 14
# Evaluation: teams of four networks of their own.
TEAMS, SEATS, TEAM_EPISODES = 64, 4, 32
SIZES = {"assurance": (17, *HIDDEN, 2), "catch": (16, *HIDDEN, 3)}
# MOMAland's own defaults, but for the networks' width.
MOMAPPO = {"steps": 1280, "epochs": 2, "minibatches": 2}
WORLDS = 4096  # for stepping alone
HOPPER = "mo-hopper-2d-v4"  # where each side keeps its own defaults


def _forward(*sizes: int) -> int:
    return sum(2 * a * b for a, b in pairwise(sizes))


def _trained(*sizes: int) -> int:
    """Forward, back to every layer's input but the first's, and to the weights."""
    return 2 * _forward(*sizes) + _forward(*sizes[1:])


def flops_per_step(task: str) -> int:
    return SEATS * _forward(*SIZES[task])


def flops_per_td3_update() -> float:
    actor, critic = (OBSERVED, *HIDDEN, ACTIONS), (OBSERVED + ACTIONS, *HIDDEN, 1)
    every_update = _forward(*actor) + 2 * _forward(*critic) + 2 * _trained(*critic)
    every_other = _trained(*actor) + 2 * _forward(*critic)
    return BATCH * (every_update + every_other / 2)


def flops_per_ippo_step() -> int:
    """Two agents play, are valued, and are learned from in each epoch."""
    actor, critic = (SPREAD_OBSERVED, *HIDDEN, 5), (SPREAD_OBSERVED, *HIDDEN, 1)
    once = _forward(*actor) + _forward(*critic)
    return 2 * (once + EPOCHS * (_trained(*actor) + _trained(*critic)))


def population(task: str, teams: int = TEAMS) -> list[NDArray[np.float32]]:
    """The normaliser, then each layer's weight and bias, as [teams, seats, rows, columns].

    The networks barely move, so that no episode ends early and no work is wasted on finished ones.
    """
    rng = np.random.default_rng(0)
    sizes = SIZES[task]
    shapes = [shape for a, b in pairwise(sizes) for shape in ((a, b), (1, b))]
    layers = [rng.normal(0, 0.15, (teams, SEATS, *shape)) for shape in shapes]
    layers[-2:] = [0.002 * part for part in layers[-2:]]
    normaliser = np.broadcast_to([[0.1], [2]], (teams, SEATS, 2, sizes[0]))
    return [part.astype(np.float32) for part in (normaliser, *layers)]


BATTLE_STEPS = 16  # the march and the thick of the fight, while most units still stand
