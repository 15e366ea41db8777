"""Running observation statistics, which rare wild readings do not distort.

A reading is one input's value in one observation. It is wild if it is rare and lies far outside the
others, as a sensor's 1e9 for "nothing in range" does. Wild readings are left out of the mean and
the spread, and learners see them clipped, or "tamed".
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.perception import Perception
from maple_evo.archive.policy import OBSERVATION, Policy
from maple_evo.archive.state import Stateful, Tree
from maple_evo.envs.compiler import compiled
from maple_evo.envs.spec import Role
from maple_evo.rl_inner.arrays import beside, is_on_host, namespace, on_host
from maple_evo.rl_inner.peers import ALONE, Peers

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

INHERITED = 1_000_000  # the observations that another run's statistics count as
SHARED_READINGS, FEWEST_SHARED = 65_536, 4  # by all replicas at a time, and observations by each

# Readings are tallied in bands, by their distance from the first batch's median. Band 0 is that
# value, and band k ends at EDGES[k]. Band 1 is wide, so nothing within 64 is ever called wild.
EDGES = np.array([0, *64 * 4.0 ** np.arange(30), np.inf])
RARE = 0.05  # the largest share of an input's readings that may be wild
MOVED = 0.1  # at least this share of the readings outside band 0 is not wild
WILD = 64  # a wild reading is at least this many times as far out as the ordinary ones
TAMED = 10  # learners see it this many standard deviations from the mean
LIMIT = 1e6  # and any other reading no further than this, so that their sums stay finite


class Terms(NamedTuple):
    """How to normalise. Each array has the shape of one observation."""

    mean: Floats
    scale: Floats
    lowest: Floats  # readings below this or above `highest` are wild
    highest: Floats

    def as_acted(self, observations: Floats) -> Floats:
        """Normalised as a policy does it, which tames nothing."""
        mean, scale = beside(observations, self[:2])
        with np.errstate(over="ignore"):
            normalised = observations - mean
            normalised *= scale
        return normalised.clip(-LIMIT, LIMIT)

    def tamed(self, observations: Floats) -> Floats:
        """The same, with wild readings brought near enough for a network to learn from them."""
        normalised = self.as_acted(observations)
        if is_on_host(normalised) and np.abs(normalised).max(initial=0) <= TAMED:
            return normalised
        lowest, highest = beside(observations, self[2:])
        is_wild = (observations < lowest) | (observations > highest)
        return namespace(is_wild).where(is_wild, normalised.clip(-TAMED, TAMED), normalised)


class Bands(Stateful):
    """Each input's readings by how far out they lie. Which bands are wild is judged afresh from all
    readings so far, so a first impression is not final, and values that become common count."""

    saved = ("origin", "tallies")

    def __init__(self, origin: Doubles) -> None:
        self.origin = origin
        # [3, bands, size]: the number of readings, their offsets from `origin`, and those squared
        self.tallies = np.zeros((3, len(EDGES), len(origin)))

    @classmethod
    def assumed(cls, count: int, mean: Doubles, squares: Doubles) -> "Bands":
        """For statistics whose readings are not known."""
        bands, inputs = cls(mean.copy()), np.arange(len(mean))
        band = np.searchsorted(EDGES, np.sqrt(squares / count))
        bands.tallies[0, band, inputs], bands.tallies[2, band, inputs] = count, squares
        return bands

    def add(self, observations: Floats) -> None:
        _tally(observations, self.origin, EDGES, *self.tallies)

    def reach(self) -> Doubles:
        """-> [size]: the distance from `origin` past which a reading is wild"""
        counts, _, squares = self.tallies
        within = counts.cumsum(axis=0)
        total, moved = within[-1], within - counts[0]
        most = within >= total - np.maximum(RARE * total, 1)
        # In an input that is nearly always the same, the rare other values are its signal.
        outermost_ordinary = (most & (moved >= MOVED * moved[-1])).argmax(axis=0)
        usual = outermost_ordinary, np.arange(len(total))
        distance = np.sqrt(squares[usual] / np.maximum(counts[usual], 1))
        return EDGES[np.searchsorted(EDGES, WILD * distance).clip(min=1)]

    def without_wild(self, reach: Doubles) -> tuple[NDArray[np.bool_], Doubles, Doubles]:
        """-> [size] each: whether any reading is wild, and the mean and spread of the others"""
        ordinary = EDGES[:, None] <= reach
        count, offsets, squares = self.tallies.sum(axis=1, where=ordinary)
        offset = offsets / count
        spread = np.sqrt(np.maximum(squares / count - offset**2, 0))
        return self.tallies[0].any(axis=0, where=~ordinary), self.origin + offset, spread


class Normaliser(Stateful):
    """The mean and spread of every input, over all readings so far but the wild ones."""

    saved = ("_count", "_mean", "_squares")

    def __init__(self, size: int, learned: int = 0) -> None:
        """The last inputs may be `learned` features, which lie in [-1, 1] and stay as they are."""
        self._measured, self._count = size - learned, 0
        self._mean = np.zeros(size)
        self._squares = np.zeros(size)  # summed squared deviations, also of wild readings
        self._bands = Bands(np.zeros(size))
        self._current: Terms | None = None

    def add(self, observations: Floats, peers: Peers = ALONE) -> None:
        """Chan et al.'s parallel update. observations: [count, size]

        Replicas must normalise alike, so all add the same sample of what they all have seen.
        From a GPU too, only such a sample comes to the host.
        """
        if peers.count > 1 or not is_on_host(observations):
            most = max(SHARED_READINGS // len(self._mean) // peers.count, FEWEST_SHARED)
            rng = np.random.default_rng([self._count, peers.number])
            chosen = rng.choice(len(observations), min(most, len(observations)), replace=False)
            sample = on_host(observations[beside(observations, chosen)])
            observations = np.concatenate(peers.gathered(sample))
        count, total = len(observations), self._count + len(observations)
        if count:
            rows = np.ascontiguousarray(observations, np.float32)
            if not self._count:
                self._bands = Bands(np.quantile(rows, 0.5, axis=0, method="lower").astype(float))
            self._bands.add(rows)
            mean, squares = np.zeros((2, len(self._mean)))
            _moments(rows, mean, squares)
            shift = mean - self._mean
            self._squares += squares
            self._squares += shift**2 * self._count * count / total
            self._mean += shift * count / total
            self._count, self._current = total, None

    def current(self) -> Terms:
        if self._current is None:
            mean, spread, reach = self._ordinary()
            origin = self._bands.origin
            terms = np.array(
                [mean, _scale(mean, spread), origin - reach, origin + reach], np.float32
            )
            terms[:2, self._measured :] = [[0], [1]]
            self._current = Terms(*terms)
        return self._current

    def _ordinary(self) -> tuple[Doubles, Doubles, Doubles]:
        """-> [size] each: the mean and spread of the readings that are not wild, and their reach"""
        mean, spread = self._mean, np.sqrt(self._squares / max(self._count, 1))
        if not self._count:
            return mean, spread, np.full(len(mean), np.inf)
        reach = self._bands.reach()
        any_wild, ordinary_mean, ordinary_spread = self._bands.without_wild(reach)
        mean = np.where(any_wild, ordinary_mean, mean)
        return mean, np.where(any_wild, ordinary_spread, spread), reach

    def pooled(self, inputs: NDArray[np.int64]) -> Floats:
        """inputs: [members, groups] -> [2, groups]: one mean and scale for all of each group"""
        means, spreads, _ = (column[inputs] for column in self._ordinary())
        mean = means.mean(axis=0)
        spread = np.sqrt((spreads**2 + (means - mean) ** 2).mean(axis=0))
        return np.array([mean, _scale(mean, spread)], np.float32)

    def terms(self) -> Floats:
        """-> [2, size]: mean and scale, as in a Policy"""
        current = self.current()
        return np.array([current.mean, current.scale])

    def adopt(self, policy: Policy) -> NDArray[np.float32]:
        """Parameters that act under these statistics as `policy` does under its own.

        With no statistics yet it takes the policy's, or the first batch would change its behaviour.
        """
        if not self._count:
            self._count = INHERITED
            self._mean, scale = policy.normaliser.astype(np.float64)
            self._squares = INHERITED / scale**2
            self._bands, self._current = Bands.assumed(INHERITED, self._mean, self._squares), None
        mean, scale = self.terms().astype(np.float64)
        old_mean, old_scale = policy.normaliser
        parts = {name: part.astype(np.float64) for name, part in policy.parts().items()}
        for layer in policy.architecture.layers:
            if layer.reads[0] == OBSERVATION:
                weight = parts[layer.weight][: len(mean)]  # its other inputs come after
                shift = (mean - old_mean) * old_scale
                parts[layer.bias] += (shift[:, None] * weight).sum(axis=0)
                weight *= (old_scale / scale)[:, None]
        del parts["normaliser"]
        return np.concatenate([part.ravel() for part in parts.values()], dtype=np.float32)

    def state(self) -> Tree:
        return super().state() | self._bands.state()

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._current = None
        if "tallies" in state:
            self._bands.restore(state)
        elif self._count:  # a checkpoint from before there were bands
            self._bands = Bands.assumed(self._count, self._mean, self._squares)


def normaliser_for(role: Role, perception: Perception | None) -> Normaliser:
    """Of what the head of the role's policies takes."""
    if perception:
        return Normaliser(perception.features, perception.learned)
    return Normaliser(role.observation_size)


def _scale(mean: Doubles, spread: Doubles) -> Doubles:
    """A constant input is only shifted."""
    varies = spread > 1e-6 * np.abs(mean) + 1e-12
    return 1 / np.where(varies, spread, 1)


@compiled
def _tally(
    rows: Floats,
    origin: Doubles,
    edges: Doubles,
    counts: Doubles,
    offsets: Doubles,
    squares: Doubles,
) -> None:
    """Nearly all readings are in the first two bands, so those have a loop that vectorises."""
    edge, same = edges[1], counts[0]
    near, near_offsets, near_squares = counts[1], offsets[1], squares[1]
    for row in rows:
        any_far = False
        for i in range(len(origin)):
            offset = row[i] - origin[i]
            is_far = abs(offset) > edge
            any_far |= is_far
            kept = 0.0 if is_far else offset
            same[i] += 1.0 if offset == 0 else 0.0
            near[i] += 1.0 if kept != 0 else 0.0
            near_offsets[i] += kept
            near_squares[i] += kept * kept
        if not any_far:
            continue
        for i in range(len(origin)):
            offset, band = row[i] - origin[i], 1
            while abs(offset) > edges[band]:
                band += 1
            if band > 1:
                counts[band, i] += 1
                offsets[band, i] += offset
                squares[band, i] += offset * offset


@compiled
def _moments(rows: Floats, mean: Doubles, squares: Doubles) -> None:
    for row in rows:
        for i in range(len(mean)):
            mean[i] += row[i]
    for i in range(len(mean)):
        mean[i] /= len(rows)
    for row in rows:
        for i in range(len(mean)):
            squares[i] += (row[i] - mean[i]) ** 2
