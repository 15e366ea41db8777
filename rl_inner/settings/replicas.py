"""How a lesson is divided among a learner's replicas.

They average every gradient, and so learn as one learner would from all of their batches. That has
less noise, so they take longer steps, and fewer in a row.
"""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from maple_evo.envs.settings import Count

Replicas = Annotated[Count, Field(le=256)]
WHOLE_BATCHES = 8  # so many replicas each take a lone learner's batch, and more take less each
LEAST_GROWTH = 6  # of the whole batch, since each update costs an exchange
MOST_UPDATES, FEWEST_UPDATES = 1 / 8, 1 / 10  # of a lone learner's
LONGEST_STEP = 2.5  # times a lone learner's; past this, critics lose units for good
ON_POLICY_GROWTH = 0.6  # the whole batch grows with this power of the replicas


class Shares(NamedTuple):
    """What each replica takes of a lone learner's settings."""

    batch: float
    updates: float
    steps: float  # that it plays
    lr: float


def off_policy_shares(replicas: int) -> Shares:
    if replicas == 1:
        return Shares(1, 1, 1, 1)
    growth = max(math.sqrt(WHOLE_BATCHES * replicas), LEAST_GROWTH)  # of the whole batch
    return Shares(
        batch=growth / replicas,
        updates=min(max(1 / growth, FEWEST_UPDATES), MOST_UPDATES),
        steps=max(growth / WHOLE_BATCHES, 1) / replicas,
        lr=min(math.sqrt(growth), LONGEST_STEP),
    )


def on_policy_shares(replicas: int) -> Shares:
    growth = replicas**ON_POLICY_GROWTH
    share = growth / replicas
    return Shares(batch=share, updates=1, steps=share, lr=min(math.sqrt(growth), LONGEST_STEP))


def part(whole: int, share: float) -> int:
    return math.ceil(whole * share)
