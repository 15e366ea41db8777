"""Scouts: where play is short, discrete and deterministic, a good episode can simply be repeated.

They search over scripts by dominance alone, so they reach the dents of a front, which no weighting
prefers. A script is each seat's choices, in order. One that would join the front is then
taught to a team of ordinary policies.
"""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import OBSERVATION, Policy
from maple_evo.archive.records import Member, Origin, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.anchors import AnchorSet
from maple_evo.methods.method import Outlook
from maple_evo.methods.survivors import Survivors
from maple_evo.operators import imitation, scripts, survival
from maple_evo.operators.script_search import LINEUPS, REMEMBERED, ScriptSearch
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.pool import Pool
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.learner import MemoryUse
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.rollouts.numpy_layers import perceive, run_layers
from maple_evo.rl_inner.rollouts.packing import member_layers, member_weights
from maple_evo.seeds import Seeds

MOVES = 32  # the longest scripts, since a layer can be taught only so many
BATCH, DRAWN = 256, 6  # episodes at a time, and edits drawn for each, since most are not new
OPENINGS, NOISE = 8, 0.2  # noisy episodes of each anchor team, which join the search
KEY_BYTES = 120  # a remembered script's key, as a Python integer in a table


def may_scout(spec: EnvSpec, steps: int, outlook: Outlook) -> bool:
    """Whether a run might use scouts, judged before it starts.

    They need survivors, and so a second generation. A task with cheap steps is not tested for
    chance beforehand, so it may turn out to be deterministic.
    """
    may_repeat = spec.has_cheap_steps or not outlook.has_chance
    return steps > 0 and may_repeat and outlook.episode_steps <= MOVES and outlook.generations > 1


def scouting_memory(spec: EnvSpec, steps: int, outlook: Outlook) -> MemoryUse:
    """The keys of the scripts that were played, and the scripts that are drawn for a batch."""
    seats, length = len(spec.seats), outlook.episode_steps
    played = min(steps * outlook.generations, outlook.steps) / length
    keys = KEY_BYTES * min(played * (1 + seats), REMEMBERED)
    drawn = 2 * (LINEUPS + DRAWN * BATCH)  # each is copied once
    return MemoryUse(held=keys, saved=0, working=drawn * seats * length * spec.action_width)


class Scouts:
    def __init__(self, spec: EnvSpec, steps: int) -> None:
        self._spec, self._steps = spec, steps
        self._search = ScriptSearch({})

    def teams(
        self, pool: Pool, anchors: AnchorSet, survivors: Survivors, seeds: Seeds
    ) -> list[Team]:
        """Search for `steps` more steps. -> teams that repeat the scripts that extend the front"""
        lengths = [survivors.scores[team].steps.max() for team in survivors.front()]
        if not (self._steps and lengths and min(lengths) <= MOVES and survivors.deterministic()):
            return []
        search = self._search
        moves = search.best.scripts.shape[2] if search.best else min(pool.player.longest, MOVES)
        # The host's policies act wherever a script does not, and always in the pinned seats.
        rng, host = seeds.rng("scouts"), anchors.teams[seeds.generation % len(anchors.teams)]
        free = np.array([seat not in anchors.pins for seat in range(len(host.members))])
        episodes = seeds.episodes("training", max(self._steps // moves, OPENINGS), 0, 0)

        noisy = Exploration(np.where(free[:, None], NOISE, 0.0))
        matches = [Match(team, episodes[:OPENINGS], noisy) for team in anchors.teams]
        openings = pool.play(matches, "trajectories").trajectories()
        untried = np.concatenate([_scripts_of(played, moves) for played in openings])
        untried &= free[:, None, None]
        last_step = pool.steps + self._steps  # episodes may go on after their scripts
        for batch in np.array_split(episodes, math.ceil(len(episodes) / BATCH)):
            if pool.steps >= last_step:
                break
            if search.best:
                random_scripts = self._random(DRAWN * len(batch), moves, free, rng)
                untried = np.concatenate([untried, search.ask(len(batch), random_scripts, rng)])
            tried, untried = untried[: len(batch)], untried[:0]  # those that do not fit are dropped
            if len(tried) == 0:
                break
            (scores,) = pool.play([Match(host, batch[: len(tried)], scripts=tried)]).scores()
            shares = self._spec.seat_weights * scores.agent_returns.astype(float)
            search.tell(tried, scores.returns, shares, rng)

        assert search.best
        known = survivors.means()
        front = survival.non_dominated(np.vstack([known, search.best.values]))
        new = front[front >= len(known)] - len(known)
        best = search.best.scripts[new[: survivors.count]]
        matches = [Match(host, episodes[:1], scripts=script[None]) for script in best]
        examples = pool.play(matches, "trajectories").trajectories() if matches else []
        return [
            self._taught(pool.policy_store, host, example, free, seeds.generation)
            for example in examples
        ]

    def _random(
        self, count: int, moves: int, free: NDArray[np.bool_], rng: np.random.Generator
    ) -> scripts.Scripts:
        spec = self._spec
        drawn = np.zeros((count, len(spec.seats), moves, spec.action_width), np.bool_)
        for seat, role in enumerate(spec.seat_roles):
            edges = np.cumsum([0, *spec.roles[role].groups])
            choices = rng.integers(edges[:-1], edges[1:], (count, moves, len(edges) - 1))
            np.put_along_axis(drawn[:, seat], choices, True, axis=2)
        return drawn & free[:, None, None]

    def _taught(
        self,
        policy_store: PolicyStore,
        host: Team,
        episode: Trajectories,
        free: NDArray[np.bool_],
        now: int,
    ) -> Team:
        members = list(host.members)
        for seat in np.flatnonzero(free).tolist():
            old, role = members[seat].policy, self._spec.roles[members[seat].role]
            taught = _repeating(
                policy_store.policies[old], members[seat], episode, seat, role.groups
            )
            policy_store.add(
                taught, Origin("variant", policy_store.origins[old].anchor, now, old, now)
            )
            members[seat] = replace(members[seat], policy=taught.id)
        return Team(tuple(members))

    def state(self) -> dict[str, Any]:
        return self._search.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._search = ScriptSearch(state)


def _scripts_of(played: Trajectories, moves: int) -> scripts.Scripts:
    """Each seat's first `moves` choices. -> [episodes, seats, moves, actions]"""
    episodes, _, seats, width = played.actions.shape
    choices = np.zeros((episodes, seats, moves, width), np.bool_)
    move = played.acted.cumsum(axis=1) - 1  # counted by seat, since not all act at every step
    episode, step, seat = np.nonzero(played.acted & (move < moves))
    choices[episode, seat, move[episode, step, seat]] = played.actions[episode, step, seat] > 0
    return choices


def _features(policy: Policy, observations: NDArray[np.float32]) -> NDArray[np.float32]:
    """What its head takes, in each of one seat's moves of an episode."""
    perception = policy.architecture.perception
    if not perception:
        return observations
    plain, arrays = perception.plain(), perception.arrays(policy.parts())
    features = np.zeros((len(observations), perception.features), np.float32)
    state = np.zeros((1, perception.memory), np.float32)
    for move, seen in enumerate(observations):
        features[move], state = perceive(plain, arrays, seen[None], state)
    return features


def _repeating(
    policy: Policy, member: Member, episode: Trajectories, seat: int, groups: tuple[int, ...]
) -> Policy:
    """With its last layer changed, so that the member chooses as the seat did.

    Where the seat saw the same thing twice, its later choice counts.
    """
    architecture, parts = policy.architecture, policy.parts()
    moves = np.flatnonzero(episode.acted[0, :, seat])
    perceived = _features(policy, episode.observations[0, moves, seat, : architecture.observed])
    seen, kept = np.unique(perceived[::-1], axis=0, return_index=True)
    steps, last = moves[::-1][kept], architecture.actor_layers[-1]
    legal = episode.masks[0, steps, seat, : last.outputs]
    chosen = episode.actions[0, steps, seat, : last.outputs] > 0

    mean, scale = policy.normaliser
    inputs = {OBSERVATION: (seen.astype(float) - mean) * scale}
    values = run_layers(
        map(asdict, member_layers(architecture).actor), member_weights(policy, member), inputs
    )
    features = np.hstack([values[name] for name in last.reads], dtype=float)
    logits = np.where(legal, values[last.name], -np.inf)
    change = imitation.correction(features, logits, chosen, groups)
    taught = parts | {last.weight: parts[last.weight] + change}
    return Policy(architecture, np.concatenate([part.ravel() for part in taught.values()]))
