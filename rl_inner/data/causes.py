"""How much of a reward follows from what the agents see and do."""

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.arrays import beside, doubles, namespace, on_host
from maple_evo.rl_inner.data.replay import Floats
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay

FEATURES = 48


def explained(causes: NDArray[np.float64], effects: NDArray[np.float64]) -> NDArray[np.float64]:
    """-> [objectives]: the share of their squares that a regression explains, beyond chance

    An effect that is always 0 counts as explained.
    """
    ridge = 1e-3 * np.eye(FEATURES)
    fitted = causes @ np.linalg.solve(causes.T @ causes + ridge, causes.T @ effects)
    total, left = np.square(effects).sum(axis=0), np.square(effects - fitted).sum(axis=0)
    return 1 - left / np.where(total > 0, total, 1) - FEATURES / len(effects)


def features(replay: TeamReplay, rows: Rows, seed: int) -> NDArray[np.float64]:
    """Random features of each move, summed over the movers. -> [rows, FEATURES], on the host"""
    moves, present = described_moves(replay, rows)
    rng, width = np.random.default_rng(seed), moves.shape[2]
    weights = rng.standard_normal((width, FEATURES), np.float32) / np.float32(np.sqrt(width))
    by_move = (moves.reshape(-1, width) @ beside(moves, weights)).clip(min=0)
    return on_host(doubles(by_move.reshape(*present.shape, -1) * present[..., None]).sum(axis=1))


def described_moves(replay: TeamReplay, rows: Rows) -> tuple[Floats, NDArray[np.bool_]]:
    """-> [rows, slots, width]: what each mover saw and did, how its view changed, who it is, and
    whether the episode ends there; and [rows, slots]: whether somebody moves"""
    seen, identity, present = replay.movers(rows)
    following = replay.after(rows)
    change = replay.movers(following).observations - seen
    xp = namespace(rows)
    is_last = xp.broadcast_to((following == rows)[:, None, None], (*present.shape, 1))
    parts = [seen, change, replay.by_slot("actions", rows), identity, is_last]
    return xp.concat(parts, axis=2), present
