"""What an on-policy learner with a perception makes of its episodes."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.perception import Perception
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.steps import Floats, Steps
from maple_evo.rl_inner.data.team_steps import TeamSteps, team_steps
from maple_evo.rl_inner.data.trajectories import Trajectories

Perceptions = Sequence[Perception | None]  # by role
Perceive = Callable[[Floats, NDArray[np.int64]], Floats]  # `Perceiver.features`


def steps_to_predict(
    recorded: Sequence[Trajectories], spec: EnvSpec, role: int, pinned: Sequence[int]
) -> TeamSteps:
    """Their rewards end with the task's. One anchor played them, so they need no preferences."""
    with_task = [
        played._replace(objectives=np.dstack([played.objectives, played.task]))
        for played in recorded
    ]
    episodes, objectives = sum(len(played.acted) for played in recorded), len(spec.objectives)
    even = np.full((episodes, len(spec.seats), objectives), 1 / objectives, np.float32)
    return team_steps(with_task, spec, role, pinned, even)


def perceived_width(spec: EnvSpec, perceptions: Perceptions) -> int:
    pairs = zip(spec.roles, perceptions, strict=True)
    return max(own.features if own else role.observation_size for role, own in pairs)


def perceived(
    steps: Steps, spec: EnvSpec, perceptions: Perceptions, role: int, perceive: Perceive | None
) -> Steps:
    """With the role's features in place of its observations. Other roles keep their plain values.

    Of what follows a move, only that after an agent's last is ever valued, and so perceived.
    """
    seen, following = (
        _plain_values(column, spec, perceptions) for column in (steps.observations, steps.following)
    )
    if perceive is None:
        return steps._replace(observations=seen, following=following)
    rows, seats = np.nonzero(steps.acted & (np.array(spec.seat_roles) == role))
    chains = (steps.last.cumsum() - steps.last)[rows] * len(spec.seats) + seats
    last = len(chains) - 1 - np.unique(chains[::-1], return_index=True)[1]
    observations = [steps.observations[rows, seats], steps.following[rows[last], seats[last]]]
    features = perceive(
        np.concatenate(observations)[:, : spec.roles[role].observation_size],
        np.concatenate([chains, chains[last]]),
    )
    width = features.shape[1]
    seen[rows, seats, :width] = features[: len(rows)]
    following[rows[last], seats[last], :width] = features[len(rows) :]
    return steps._replace(observations=seen, following=following)


def _plain_values(observations: Floats, spec: EnvSpec, perceptions: Perceptions) -> Floats:
    values = np.zeros((*observations.shape[:2], perceived_width(spec, perceptions)), np.float32)
    for seat, role in enumerate(spec.seat_roles):
        perception, size = perceptions[role], spec.roles[role].observation_size
        places = perception.value_places if perception else np.arange(size)
        values[:, seat, : len(places)] = observations[:, seat, places]
    return values
