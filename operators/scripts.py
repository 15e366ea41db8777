"""Search over scripts. A script is [seats, moves, actions]: each seat's choices, one-hot."""

import numpy as np
from numpy.typing import NDArray

from maple_evo.operators import survival

Scripts = NDArray[np.bool_]  # [scripts, seats, moves, actions]
CROSSING = 0.2  # the share of edits that take a seat's moves from another script


def varied(parents: Scripts, random: Scripts, rng: np.random.Generator) -> Scripts:
    """A child for each of `random`, which supplies its new moves. `parents` are best first."""
    count, seats, moves, _ = random.shape
    children = parents[rng.integers(len(parents), size=(2, count)).min(axis=0)]
    edited = np.repeat(np.arange(count), rng.geometric(0.5, count))
    draws = rng.integers([seats, moves, moves, 5, len(parents)], size=(len(edited), 5)).tolist()
    for n, (seat, at, other, kind, mate) in zip(edited, draws, strict=True):
        own = children[n, seat]
        new = (own if rng.random() < 0.5 else random[n, seat])[other].copy()
        if rng.random() < CROSSING:
            own[:] = parents[mate, seat]
        elif kind == 0:  # replace a move
            own[at] = new
        elif kind == 1:  # insert one
            own[at + 1 :], own[at] = own[at:-1].copy(), new
        elif kind == 2:  # drop one
            own[at:-1], own[-1] = own[at + 1 :].copy(), new
        elif kind == 3:  # swap two
            own[[at, other]] = own[[other, at]]
        else:  # end in another way
            own[at:] = random[n, seat, at:]
    return children


def elites(
    returns: NDArray[np.float64], shares: NDArray[np.float32], count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """The earliest script for each way to share the returns out, by front and then at random.

    returns: [scripts, objectives]; shares: [scripts, seats, objectives], each agent's own
    """
    outcomes = np.hstack([returns, shares.reshape(len(shares), -1)])
    distinct = rng.permutation(np.unique(outcomes, axis=0, return_index=True)[1])
    return distinct[np.concatenate(survival.fronts(returns[distinct]))[:count]]
