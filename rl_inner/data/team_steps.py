"""One role's part in played episodes, with the whole team's rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import (
    Array,
    beside,
    counting,
    doubles,
    floats,
    namespace,
    places,
    rows_of,
)
from maple_evo.rl_inner.data.trajectories import Trajectories

Floats = NDArray[np.float32]
NOBODY = -1


def slots(spec: EnvSpec, role: int) -> int:
    """The most agents of the role that move in one step."""
    return 1 if spec.turn_based else spec.seat_roles.count(role)


@dataclass(frozen=True)
class TeamSteps:
    """A row for each step in which an agent of the role moves, episode after episode."""

    observations: Floats  # [steps, slots, observation]
    masks: NDArray[np.bool_]  # [steps, slots, action]; no columns for continuous actions
    actions: Floats  # [steps, slots, action], in [-1, 1] or one-hot
    agents: NDArray[np.int32]  # [steps, slots], each mover's number within the role, or NOBODY
    preferences: Floats  # [steps, slots, objectives], the mover's; zeros if it has none
    rewards: Floats  # [steps, objectives], the team's, up to the next row or the episode's end
    time: NDArray[np.int32]  # [steps], the environment's steps before this one
    rows_left: NDArray[np.int32]  # [steps], in its episode
    terminated: NDArray[np.bool_]  # [steps], some agent has no future after the row's rewards

    @staticmethod
    def joined(parts: Sequence["TeamSteps"]) -> "TeamSteps":
        names = vars(parts[0])
        return TeamSteps(*(np.concatenate([vars(part)[name] for part in parts]) for name in names))

    def dealt(self, hand: int, hands: int) -> "TeamSteps":
        """The episodes that one of so many `hands` gets, when they are dealt in turn.

        Where there are too few, they go round again, so that no hand stays empty.
        """
        is_last = self.rows_left == 0
        turns = max(min(hands, int(is_last.sum())), 1)
        is_ours = (np.cumsum(is_last) - is_last) % turns == hand % turns
        return TeamSteps(*(column[is_ours] for column in vars(self).values()))


def preferences_of(teams: Sequence[Team], episodes: Sequence[int], objectives: int) -> Floats:
    """Each team plays so many `episodes`. -> [all episodes, seats, objectives]"""
    none = (0.0,) * objectives
    by_team = [[member.preference or none for member in team.members] for team in teams]
    return np.repeat(np.array(by_team, np.float32), episodes, axis=0)


def team_steps(
    trajectories: Sequence[Trajectories],
    spec: EnvSpec,
    role: int,
    pinned: Sequence[int],
    preferences: Floats,
) -> TeamSteps:
    """preferences: [episodes, seats, objectives]. A pinned seat is left out.

    The result is on the trajectories' device.
    """
    acted = _by_step([played.acted for played in trajectories])
    xp = namespace(acted)
    lengths = np.concatenate(
        [np.full(len(played.acted), played.acted.shape[1]) for played in trajectories]
    )
    starts, ends = beside(acted, [lengths.cumsum() - lengths, lengths.cumsum()])

    own_seats = np.flatnonzero(np.array(spec.seat_roles) == role)
    role_seats = beside(acted, own_seats)
    moved = acted[:, role_seats] & beside(acted, ~np.isin(own_seats, pinned))
    steps = places(moved.any(axis=1))
    episodes, moved = xp.searchsorted(ends, steps, side="right"), moved[steps]
    if spec.turn_based:
        agents = moved.argmax(axis=1)[:, None]
    else:
        agents = xp.where(moved, counting(acted, len(role_seats)), NOBODY)
    seats = role_seats[agents]
    moves = steps[:, None] * len(spec.seats) + seats

    def of_movers(columns: list[Array], width: int) -> Array:
        column = _by_step(columns)
        return rows_of(column.reshape(-1, column.shape[2]), moves)[..., :width]

    earned = _by_step([played.objectives for played in trajectories])
    so_far = _by_step([doubles(played.objectives).cumsum(axis=1) for played in trajectories])
    stops = xp.minimum(xp.concat([steps[1:], ends[-1:]]), ends[episodes])
    last_rows = xp.searchsorted(episodes, episodes, side="right") - 1
    terminated = _by_step([played.terminated for played in trajectories])
    described = spec.roles[role]
    actions = described.actions.size
    return TeamSteps(
        observations=of_movers(
            [t.observations[:, :-1] for t in trajectories], described.observation_size
        ),
        masks=of_movers(
            [t.masks[:, :-1] for t in trajectories], actions if described.groups else 0
        ),
        actions=of_movers([played.actions for played in trajectories], actions).clip(-1, 1),
        agents=xp.astype(agents, xp.int32),
        preferences=beside(acted, preferences)[episodes[:, None], seats],
        rewards=floats(so_far[stops - 1] - so_far[steps] + earned[steps]),
        time=xp.astype(steps - starts[episodes], xp.int32),
        rows_left=xp.astype(last_rows - counting(acted, len(steps)), xp.int32),
        terminated=terminated[stops - 1].any(axis=1),
    )


def _by_step(columns: list[Array]) -> Array:
    """Several of [episodes, steps, ...] -> [all of their steps, ...]"""
    rows = [column.reshape(-1, *column.shape[2:]) for column in columns]
    return rows[0] if len(rows) == 1 else namespace(rows[0]).concat(rows)
