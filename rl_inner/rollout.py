"""The rollout that serves training, evaluation and `compose`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Scores, Team
from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.envs.guard import Ending, Guarded
from maple_evo.envs.native import NativeEnv
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.tallies import of_whole_teams
from maple_evo.envs.together import Together, together_of
from maple_evo.rl_inner.arrays import beside, is_on_host, on_host
from maple_evo.rl_inner.data.trajectories import NO_ANCHOR, Trajectories
from maple_evo.rl_inner.rollouts.forward import Choices, Exploration
from maple_evo.rl_inner.rollouts.fused import play_fused
from maple_evo.rl_inner.rollouts.packing import WORLDS
from maple_evo.rl_inner.rollouts.sides import Lineup, Side, Sides
from maple_evo.rl_inner.rollouts.stepped import play_stepped


@dataclass(frozen=True)
class Match:
    """A team, and the episodes that it is to play."""

    team: Team
    seeds: NDArray[np.int64]  # [episodes], each below 2**32
    exploration: Exploration = field(default_factory=Exploration)
    anchors: ArrayLike = NO_ANCHOR  # by seat, to label its experience with
    # [episodes, seats, moves, actions]: discrete choices, one-hot, made wherever they are legal
    scripts: NDArray[np.bool_] | None = None
    step_limit: int | None = None  # its episodes are abandoned after this many steps

    @property
    def is_plain(self) -> bool:
        """Whether a compiled loop can play it."""
        return self.scripts is None and self.step_limit is None

    def part(self, start: int, stop: int) -> "Match":
        """With only these episodes."""
        scripts = None if self.scripts is None else self.scripts[start:stop]
        return replace(self, seeds=self.seeds[start:stop], scripts=scripts)


@dataclass(frozen=True)
class Played:
    scores: list[Scores]  # one per match
    trajectories: list[Trajectories]  # all episodes in order, if recorded


def play(
    env: BatchedEnv, matches: Sequence[Match], policies: Mapping[str, Policy], record: bool = False
) -> Played:
    """An episode depends on its team, seed and exploration, and on nothing else in the call.

    The exceptions are a batched simulator's, which may also depend on the rest of its
    `fixed_group`, and a GPU's, whose rounding follows the sizes of the call.
    """
    played = play_in_place(env, matches, policies, record)
    if not played.trajectories or is_on_host(played.trajectories[0].acted):
        return played
    parts = (map(on_host, part) for part in played.trajectories)
    whole = Trajectories._make(map(np.concatenate, zip(*parts, strict=True)))
    return replace(played, trajectories=[whole.between(*edge) for edge in _edges(matches)])


def play_in_place(
    env: BatchedEnv, matches: Sequence[Match], policies: Mapping[str, Policy], record: bool
) -> Played:
    """As `play`, but steps that a GPU has recorded stay there."""
    if isinstance(env, NativeEnv) and env.device == "cuda" and _suit_a_gpu(matches, policies):
        return _play_on_gpu(env, matches, policies, record)
    if together := together_of(env):
        return _play_in_groups(env, together, matches, policies, record)
    worlds, scores, recorded = min(WORLDS, env.capacity), [], []
    for match in matches:
        packed, parts = Lineup.of(match.team.members, policies), []
        for first in range(0, len(match.seeds), worlds):
            part, episodes = _play_batch(env, match.part(first, first + worlds), packed, record)
            parts.append(part)
            if record:
                recorded.append(episodes)
        scores.append(Scores.pooled(parts))
    return Played(scores, recorded)


def _suit_a_gpu(matches: Sequence[Match], policies: Mapping[str, Policy]) -> bool:
    """Its rollout has no perception, and follows no script."""
    named = {member.policy for match in matches for member in match.team.members}
    perceives = any(policies[name].architecture.perception for name in named)
    return not perceives and all(match.is_plain for match in matches)


def _play_on_gpu(
    env: NativeEnv, matches: Sequence[Match], policies: Mapping[str, Policy], record: bool
) -> Played:
    from maple_evo.rl_inner.rollouts.gpu.play import play_on_gpu  # and so torch

    summed, recorded = play_on_gpu(env.task, matches, policies, record)
    for episodes in recorded:
        _apply_rules(env.spec, episodes.objectives)
    scores = _under_rules(env.spec, summed)
    return Played([scores.take(slice(*edge)) for edge in _edges(matches)], recorded)


def _edges(matches: Sequence[Match]) -> Iterator[tuple[int, int]]:
    """Where each one's episodes start and stop, among those of all."""
    return pairwise(accumulate((len(match.seeds) for match in matches), initial=0))


def _play_batch(
    env: BatchedEnv, match: Match, packed: Lineup, record: bool
) -> tuple[Scores, Trajectories]:
    """A match of no more episodes than the environment and the forward pass take at once."""
    spec = env.spec

    def attempt(given: ArrayLike) -> tuple[Scores, Trajectories]:
        seeds = np.array(given, np.int64, ndmin=1)
        scores, choices = _blank_scores(spec, seeds), Choices.blank(spec, seeds, match.exploration)
        if isinstance(env, NativeEnv) and match.is_plain:
            episodes = play_fused(env.task, packed, choices, scores, record)
            _apply_rules(spec, episodes.objectives)
            return _under_rules(spec, scores), episodes
        side = Side(packed, choices, match.scripts)
        episodes = play_stepped(env, side, scores, record, match.step_limit)
        if isinstance(env, NativeEnv) and spec.rules:  # its steps have applied the rules
            return _with_tallies(scores, scores.returns / spec.seat_weights), episodes
        if isinstance(env, Guarded):
            return _with_ending(scores, env.ending()), episodes
        return scores, episodes

    if isinstance(env, Guarded):  # it has one world, and may try an episode again
        return env.guarded(f"team {match.team.id}", int(match.seeds[0]), attempt)
    return attempt(match.seeds)


class _Part(NamedTuple):
    """Consecutive episodes of one match, no more than the forward pass takes at once."""

    match: Match
    packed: Lineup


def _play_in_groups(
    env: BatchedEnv,
    together: Together,
    matches: Sequence[Match],
    policies: Mapping[str, Policy],
    record: bool,
) -> Played:
    """Worlds are filled in order, whichever matches their episodes belong to."""
    episodes: list[tuple[Scores, Trajectories]] = []
    for group in _groups(matches, policies, together.capacity):
        for _, parts in groupby(group, key=lambda part: part.match.step_limit):
            episodes += _play_group(env, together, list(parts), record)
    edges = _edges(matches)
    scores = [Scores.pooled([own for own, _ in episodes[start:stop]]) for start, stop in edges]
    return Played(scores, [steps for _, steps in episodes] if record else [])


def _groups(
    matches: Sequence[Match], policies: Mapping[str, Policy], size: int
) -> Iterator[list[_Part]]:
    """All but the last have `size` episodes."""
    group, room = list[_Part](), size
    for match in matches:
        packed, first = Lineup.of(match.team.members, policies), 0
        while first < len(match.seeds):
            count = min(len(match.seeds) - first, room, WORLDS)
            group.append(_Part(match.part(first, first + count), packed))
            first, room = first + count, room - count
            if not room:
                yield group
                group, room = [], size
    if group:
        yield group


def _play_group(
    env: BatchedEnv, together: Together, parts: list[_Part], record: bool
) -> list[tuple[Scores, Trajectories]]:
    """-> each episode, in the form that it has when it is played alone"""
    assert isinstance(env, Guarded)
    spec, first = env.spec, parts[0].match
    singles = [
        _Part(match.part(n, n + 1), packed)
        for match, packed in parts
        for n in range(len(match.seeds))
    ]
    if len(singles) == 1 or not together_of(env):  # it may have given up since the last group
        return [_play_batch(env, *single, record) for single in singles]
    seeds = np.concatenate([match.seeds for match, _ in parts]).astype(np.int64)
    scores, recorded = _blank_scores(spec, seeds), list[Trajectories]()
    sides = Sides(
        [
            Side(packed, Choices.blank(spec, match.seeds, match.exploration), match.scripts)
            for match, packed in parts
        ]
    )

    def play_all() -> None:
        recorded.append(play_stepped(together, sides, scores, record, first.step_limit))

    what = f"{len(seeds)} episodes at once, the first by team {first.team.id} on seed {seeds[0]}"
    endings, had_fault = together.attempt(what, seeds, play_all)
    episodes, retries = [], env.guard.retries
    for world, ending in enumerate(endings):
        if ending is None:
            episodes.append(_play_batch(env, *singles[world], record))
        else:
            own = _with_ending(scores.take(slice(world, world + 1)), ending)
            steps = _one_episode(recorded[0], world, own.steps[0]) if record else recorded[0]
            episodes.append((own, steps))
    came_back = env.guard.retries > retries or any(own.failures for own, _ in episodes)
    if had_fault and not came_back:  # one that did has been counted, as if it had played alone
        env.guard.retries += 1
    return episodes


def _one_episode(played: Trajectories, world: int, steps: int) -> Trajectories:
    """Without the steps for which it waited on other worlds."""
    waited = played.acted.shape[1] - steps
    return Trajectories._make(
        column[world : world + 1, : column.shape[1] - waited].copy() for column in played
    )


def _blank_scores(spec: EnvSpec, seeds: NDArray[np.int64]) -> Scores:
    return Scores.blank(seeds, len(spec.seats), len(spec.objectives), len(spec.metrics))


def _with_ending(scores: Scores, ending: Ending) -> Scores:
    """For the scores of one episode."""
    scores.metrics[0] = ending.metrics
    scores.failed[0], scores.cut_off[0] = ending.failed, ending.cut_off
    return replace(scores, tallies=ending.tallies[None])


def _apply_rules(spec: EnvSpec, summed: NDArray[np.floating]) -> None:
    """The compiled loop always sums the agents' rewards. Make that the team's reward, in place."""
    if spec.rules:
        summed *= beside(summed, spec.seat_weights)


def _under_rules(spec: EnvSpec, scores: Scores) -> Scores:
    """The compiled loop's scores, with the returns that the spec's rules give."""
    if spec.rules:
        scores = _with_tallies(scores, scores.returns)
        _apply_rules(spec, scores.returns)
    return scores


def _with_tallies(scores: Scores, summed: NDArray[np.float64]) -> Scores:
    return replace(scores, tallies=of_whole_teams(summed, scores.agent_returns))


def blank_team(spec: EnvSpec) -> tuple[Team, dict[str, Policy]]:
    """Policies whose outputs are all zero. With noise, they play at random."""
    policies = []
    for role in spec.roles:
        sizes, discrete = (role.observation_size, role.actions.size), role.actions.kind != "box"
        architecture = Architecture(sizes=sizes, discrete=discrete)
        policies.append(Policy(architecture, np.zeros(architecture.size, np.float32)))
    return team_by_role(spec, policies)


def team_by_role(spec: EnvSpec, policies: Sequence[Policy]) -> tuple[Team, dict[str, Policy]]:
    """Each role's seats all have its one of the `policies`. -> the team, and those by id"""
    team = Team(tuple(Member(policies[role].id, role) for role in spec.seat_roles))
    return team, {policy.id: policy for policy in policies}


def compile_for(env: BatchedEnv) -> None:
    """Fill the disk cache with every kernel that `play` needs, so that other ranks only load."""
    spec, seeds = env.spec, np.zeros(1, np.int64)
    team, blank = blank_team(spec)
    if isinstance(env, NativeEnv):
        play(env, [Match(team, seeds)], blank)
    else:
        step, choices = Step.blank(spec, 1), Choices.blank(spec, seeds, Exploration())
        Side(Lineup.of(team.members, blank), choices).decide(
            step.observations, step.masks, step.alive
        )
