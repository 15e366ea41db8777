"""One role's part in played episodes, with the whole team's rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.trajectories import Trajectories

Floats = NDArray[np.float32]
Scalar = TypeVar("Scalar", bound=np.generic)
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
    """preferences: [episodes, seats, objectives]. A pinned seat is left out."""
    lengths = np.concatenate(
        [np.full(len(played.acted), played.acted.shape[1]) for played in trajectories]
    )
    ends = np.cumsum(lengths)
    episode_of_step = np.repeat(np.arange(len(lengths)), lengths)

    role_seats = np.flatnonzero(np.array(spec.seat_roles) == role)
    moved = _by_step([played.acted for played in trajectories])[:, role_seats] & ~np.isin(
        role_seats, pinned
    )
    steps = np.flatnonzero(moved.any(axis=1))
    episodes, moved = episode_of_step[steps], moved[steps]
    if spec.turn_based:
        agents = moved.argmax(axis=1)[:, None]
    else:
        agents = np.where(moved, np.arange(len(role_seats)), NOBODY)
    seats = role_seats[agents]
    places = steps[:, None] * len(spec.seats) + seats

    def of_movers(columns: list[NDArray[Scalar]], width: int) -> NDArray[Scalar]:
        column = _by_step(columns)
        return column.reshape(-1, column.shape[2]).take(places, axis=0)[..., :width]

    earned = _by_step([played.objectives for played in trajectories]).cumsum(axis=0, dtype=float)
    earned_before = np.vstack([np.zeros(earned.shape[1]), earned])
    stops = np.minimum(np.append(steps[1:], ends[-1]), ends[episodes])
    last_rows = episodes.searchsorted(episodes, "right") - 1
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
        agents=agents.astype(np.int32),
        preferences=preferences[episodes[:, None], seats],
        rewards=(earned_before[stops] - earned_before[steps]).astype(np.float32),
        time=(steps - (ends - lengths)[episodes]).astype(np.int32),
        rows_left=(last_rows - np.arange(len(steps))).astype(np.int32),
        terminated=np.asarray(terminated[stops - 1].any(axis=1)),
    )


def _by_step(columns: list[NDArray[Scalar]]) -> NDArray[Scalar]:
    """Several of [episodes, steps, ...] -> [all of their steps, ...]"""
    return np.concatenate([column.reshape(-1, *column.shape[2:]) for column in columns])
