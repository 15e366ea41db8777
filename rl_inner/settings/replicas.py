"""How a lesson is divided among a learner's replicas.

They average every gradient, and so learn as one learner would from all of their batches. That has
less noise, so they take longer steps, and fewer in a row.
"""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from maple_evo.envs.settings import Count

Replicas = Annotated[Count, Field(le=256)]
WHOLE_BATCHES = 8  # so many replicas split a lesson's work evenly, and more do more in all
FEWEST_UPDATES = 0.1  # of a lone learner's, since news must pass through the targets in turn
LONGEST_STEP = 2.5  # times a lone learner's; past this, critics lose units for good
ON_POLICY_GROWTH = 0.3  # the whole batch grows with this power of the replicas


class Shares(NamedTuple):
    """What each replica takes of a lone learner's settings."""

    batch: float
    updates: float
    steps: float  # that it plays
    lr: float


def off_policy_shares(replicas: int) -> Shares:
    growth = min(replicas, math.sqrt(WHOLE_BATCHES * replicas))  # of the whole batch
    return Shares(
        batch=growth / replicas,
        updates=max(1 / growth, FEWEST_UPDATES),
        steps=max(growth / WHOLE_BATCHES, 1) / replicas,
        lr=min(math.sqrt(growth), LONGEST_STEP),
    )


def on_policy_shares(replicas: int) -> Shares:
    growth = replicas**ON_POLICY_GROWTH
    share = growth / replicas
    return Shares(batch=share, updates=1, steps=share, lr=min(math.sqrt(growth), LONGEST_STEP))


def part(whole: int, share: float) -> int:
    return math.ceil(whole * share)
