"""Times several pieces of work in turn, so that a busy moment costs them all alike."""

import math
import time
from collections.abc import Callable


def best_seconds(work: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(work, math.inf)
    for _ in range(rounds):
        for name, call in work.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    return best
