"""Every random choice follows from (run seed, generation, purpose, logical id)."""

import zlib
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.contract import SEED_RANGE

MAX_EPISODES = 1_000_000  # for one team at a time
Use = Literal["training", "selection", "report", "compose"]


@dataclass(frozen=True)
class Seeds:
    run: int
    generation: int = 0

    def rng(self, purpose: str, *ids: int) -> np.random.Generator:
        key = (self.generation, zlib.crc32(purpose.encode()), *ids)
        return np.random.default_rng(np.random.SeedSequence(self.run, spawn_key=key))

    def integer(self, purpose: str, *ids: int) -> int:
        return int(self.rng(purpose, *ids).integers(2**63))

    def episodes(self, use: Use, count: int, *ids: int) -> NDArray[np.int64]:
        """Distinct episode seeds, which no other use can draw. All fit a signed 32-bit seed."""
        drawn = self.rng(use, *ids).choice(SEED_RANGE, count, replace=False)
        return drawn + get_args(Use).index(use) * SEED_RANGE
