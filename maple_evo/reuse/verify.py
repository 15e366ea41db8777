"""Whether an environment still behaves as it did when a run's scores were made."""

import itertools
import math
import shlex
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.contents import Contents
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores, Team
from maple_evo.envs.compiler import processor
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.fingerprint import Fingerprint, spec_difference
from maple_evo.envs.registry import is_ours
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.operators import survival
from maple_evo.rl_inner.rollout import Match, play

Floats = NDArray[np.float64]
REPLAY_SECONDS = 2.0
EPISODES = 32  # the most that one team plays again
REPLAYS = 4  # before a difference is believed, the environment must repeat itself this often
TOLERANCE = 1e-5
# Where episodes need not repeat exactly, a change is believed only if a team's mean has moved:
SHIFT = 0.02  # by this share of its size,
CHANCE = 1e-6  # with at most this p-value,
FEWEST = 8  # over at least this many episodes


class StoredPlay(NamedTuple):
    spec: EnvSpec
    fingerprint: Fingerprint | None
    scores: Mapping[Team, Scores]  # finished episodes, with every objective maximised
    policies: Mapping[str, Policy]

    @classmethod
    def of(cls, contents: Contents, episodes: bool = True) -> "StoredPlay":
        spec = EnvSpec(**contents.spec)
        fingerprint = Fingerprint(**contents.fingerprint) if contents.fingerprint else None
        entries = contents.front if episodes or not fingerprint else []
        scores = {entry.team: entry.scores.signed(spec.signs) for entry in entries}
        return cls(spec, fingerprint, scores, contents.policies)


def changed_error(run: str, env: str, how: str) -> InputError:
    return InputError(
        f"{env} has changed since this run was scored: {how}.\n"
        f"Undo the change; or run `maple-evo rescore {shlex.quote(run)} --changed-env` to score "
        "its teams again and go on from them; or start a new run with another `output`. If "
        "nothing was edited and it iterates over a set, sort that, or set PYTHONHASHSEED."
    )


def difference(env: BatchedEnv, stored_play: StoredPlay) -> str | None:
    """Random play shows most changes. Replaying the teams shows those that take skill to reach."""
    if found := spec_difference(stored_play.spec, env.spec):
        return found
    # Our tasks have a version in their spec. A user's compiled task has a plain name too.
    if is_ours(env.spec.name) and not stored_play.fingerprint:
        return None
    if stored_play.fingerprint and (found := stored_play.fingerprint.difference(env)):
        return found
    deadline = math.inf
    for number, (team, episodes) in enumerate(_turns(stored_play)):
        if found := _replayed_difference(env, stored_play, team, episodes):
            return found
        if number == len(stored_play.spec.objectives):  # each objective's best team has played
            deadline = time.monotonic() + REPLAY_SECONDS
        if time.monotonic() > deadline:
            break
    return None


def _turns(stored_play: StoredPlay) -> Iterator[tuple[Team, Scores]]:
    """Each objective's best team goes first. Each team plays one episode, and later ever more."""
    teams = list(stored_play.scores)
    if not teams:
        return
    means = np.array([scores.mean for scores in stored_play.scores.values()])
    order = dict.fromkeys([*means.argmax(axis=0), *survival.survive(means, len(teams))])
    edges = (0, 1, 4, EPISODES) if _should_repeat(stored_play) else (0, EPISODES)
    for (start, stop), place in itertools.product(itertools.pairwise(edges), order):
        scores = stored_play.scores[teams[place]]
        if start < scores.episodes and not scores.failures:
            yield teams[place], scores.take(slice(start, stop))


def _should_repeat(stored_play: StoredPlay) -> bool:
    fingerprint = stored_play.fingerprint
    return bool(fingerprint and all(fingerprint.repeats) and fingerprint.processor == processor())


def _outcomes(scores: Scores) -> Floats:
    return np.column_stack([scores.returns, scores.task, scores.success])


def _replayed_difference(
    env: BatchedEnv, stored_play: StoredPlay, team: Team, stored: Scores
) -> str | None:
    def replay() -> Scores:
        return play(env, [Match(team, stored.seeds)], stored_play.policies).scores[0]

    before = _outcomes(stored)
    replayed = replay()
    if replayed.failed.any() and replay().failed.any():
        return f"team {team.id} now fails on seed {stored.seeds[replayed.failed][0]}"
    now = _outcomes(replayed)
    tolerance = TOLERANCE * np.maximum(np.abs(before), np.abs(now)).max(axis=0)
    unlike = np.abs(now - before) > tolerance
    if not unlike.any():
        return None
    repeats = all((np.abs(_outcomes(replay()) - now) <= tolerance).all() for _ in range(REPLAYS))
    if not (repeats and _should_repeat(stored_play)):
        if not repeats and len(now) < FEWEST:
            return None
        unlike &= _has_shifted(before, now)
    names = [*env.spec.objective_names, "task reward", "success"]
    signs = [*env.spec.signs, 1, 1]
    for episode, column in np.argwhere(unlike):
        old, new = (signs[column] * values[episode, column] + 0.0 for values in (before, now))
        return (
            f"on seed {stored.seeds[episode]}, team {team.id} had {old:.6g} of {names[column]}, "
            f"and now has {new:.6g}"
        )
    return None


def _has_shifted(before: Floats, now: Floats) -> NDArray[np.bool_]:
    """Whether each column's mean has moved, by a paired t test. Both: [episodes, columns]"""
    from scipy.special import stdtrit

    if len(now) < 2:
        return np.zeros(now.shape[1], np.bool_)
    gains = now - before
    size = np.maximum(np.abs(before), np.abs(now)).mean(axis=0)
    reach = stdtrit(len(gains) - 1, 1 - CHANCE) * gains.std(axis=0, ddof=1) / len(gains) ** 0.5
    return np.abs(gains.mean(axis=0)) > np.maximum(reach, SHIFT * size)
