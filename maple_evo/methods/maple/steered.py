"""MAPLE's steps where all anchors are one actor, which any preference can steer."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.maple.explorers import Explorers
from maple_evo.methods.maple.fading import Fading
from maple_evo.methods.maple.generation import Maple
from maple_evo.methods.maple.nudges import Nudges
from maple_evo.methods.maple.settings import MapleSettings
from maple_evo.operators import gaps
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.rl_inner.exploring import Findings
from maple_evo.seeds import Seeds

WHOLE = 1 / 16  # the share of explorers that are never abandoned, and so show any late pay
ARCHIVED_SENT = 4  # teams, to a learner that explores for itself
WINNABLE = 0.9  # the share of the renewals' places that variants can take
RENEWED = 0.3  # the share of variants that start from a renewal


class SteeredMaple(Maple):
    saved = ("anchors", "survivors", "scale", "selection_steps", "explorers", "nudges", "fading")

    def __init__(self, settings: MapleSettings, spec: EnvSpec, seeds: Seeds) -> None:
        super().__init__(settings, spec, seeds)
        self.explorers = Explorers(settings, spec)
        self.nudges = Nudges(spec, settings.cem.rate)
        self.fading = Fading(spec)
        self._nudged: dict[Team, int] = {}  # this generation's variants
        self._hosts: set[Team] = set()  # and the teams that they came from

    def train(self, pool: Pool, seeds: Seeds) -> tuple[dict[Team, Scores], dict[str, float]]:
        """With `overlap`, the next generation's lessons begin as soon as this one's have ended.
        They then know the archive as it was a generation earlier."""
        if not self.settings.overlap:
            return super().train(pool, seeds)
        if not self.anchors.teams:
            self.anchors.start(pool, pins={})
        training = pool.trainer.ahead or self.begin_training(pool, seeds)
        metrics = self.finish_training(pool, training, seeds)
        following = Seeds(seeds.run, seeds.generation + 1)
        self._own_play(pool, following, 0, self._rounds(), is_ahead=True)
        return self.evaluate(pool, self.teams_from_archive(pool, seeds), seeds), metrics

    def begin_training(self, pool: Pool, seeds: Seeds) -> Training:
        if math.isinf(self.explorers.length):  # a few episodes show how many a lesson needs
            self._play_explorers(pool, seeds, 0)
        if self.spec.has_cheap_steps:
            return self._begin_own_play(pool, seeds)
        # Each lesson's episodes are played while the lesson before it is learned.
        wanted, training = self.exploring_steps(), None
        for number in itertools.count():
            wanted -= self._play_explorers(pool, seeds, 1 + number)
            if training:
                self.anchors.finish(pool, training, seeds)
            recorded = self.take_unlearned()
            training = self.anchors.begin(pool, self.scale.span, seeds, recorded, number)
            if number + 1 >= self.settings.lessons and wanted <= 0:
                break
        assert training
        return training

    def _begin_own_play(self, pool: Pool, seeds: Seeds) -> Training:
        """Where steps are cheap, learners explore for themselves, and no experience travels."""
        rounds = self._rounds()
        if self.settings.overlap:
            return self._own_play(pool, seeds, 0, rounds)
        for number in range(rounds - 1):
            self.finish_training(pool, self._own_play(pool, seeds, number, 1), seeds)
        return self._own_play(pool, seeds, rounds - 1, 1)

    def _rounds(self) -> int:
        settings, length = self.settings, self.explorers.length
        steps = settings.learner.explored(settings.explorers(length)) * length
        return max(settings.lessons, math.ceil(self.exploring_steps() / steps))

    def _own_play(
        self, pool: Pool, seeds: Seeds, number: int, rounds: int, is_ahead: bool = False
    ) -> Training:
        archived = self._archived(seeds)
        chosen = seeds.rng("sent to explore", number).permutation(len(archived))[:ARCHIVED_SENT]
        plan = self.explorers.plan([archived[index] for index in chosen])
        return self.anchors.begin(
            pool,
            self.scale.span,
            seeds,
            self.take_unlearned(),
            number,
            exploring=plan,
            rounds=rounds,
            is_ahead=is_ahead,
        )

    def finish_training(self, pool: Pool, training: Training, seeds: Seeds) -> dict[str, float]:
        taught = pool.finish(training)
        if findings := Findings.joined([anchors.findings for anchors in taught.values()]):
            self._note(findings, is_opening=False)
        return super().finish_training(pool, training, seeds)

    def _archived(self, seeds: Seeds) -> list[Team]:
        """This is refresh: archived teams explore too, so the actor learns around them."""
        every = self.settings.refresh.every
        return self.survivors.leaders() if every > 0 and seeds.generation % every == 0 else []

    def _play_explorers(self, pool: Pool, seeds: Seeds, number: int) -> int:
        """For the next lesson. -> their steps"""
        plan = self.explorers.plan(self._archived(seeds))
        episodes = seeds.episodes("training", plan.episodes, number)
        rng = seeds.rng("explorers", number)
        matches = plan.matches(self.spec, self.anchors.steerable, episodes, rng)
        is_whole = seeds.rng("whole episodes", number).random(len(matches)) < WHOLE
        for index in np.flatnonzero(~is_whole):
            matches[index] = replace(matches[index], step_limit=self.step_limit)
        played = pool.play(matches, self.explorer_record, list(self.anchors.pins))
        findings, by_role = Findings.of(played.scores()), played.by_role()
        self._note(findings, is_opening=number <= 1 and not self.survivors.scores)
        for steps in by_role:
            self.fading.observe(steps)
        self.unlearned.append(by_role)
        return findings.steps

    def _note(self, findings: Findings, is_opening: bool) -> None:
        self.explorers.note(findings)
        if self.explorers.is_searching or is_opening:
            self.scale.widen(findings.means)

    @property
    def step_limit(self) -> int | None:
        return self.fading.step_limit

    def affordable(self, teams: list[Team], seeds: Seeds, kind: str) -> list[Team]:
        """Where episodes are long, only a share of each kind of candidate plays."""
        share = self.settings.candidate_share(self.spec, self.explorers.length)
        chosen = seeds.rng(f"affordable {kind}").permutation(len(teams))
        return [teams[i] for i in np.sort(chosen[: math.ceil(share * len(teams))])]

    def vary(self, pool: Pool, seeds: Seeds) -> list[Team]:
        """Each variant starts beside a gap in the front: from the team there, or its renewal."""
        rng, self._nudged, self._hosts = seeds.rng("variants"), {}, set()
        count = self.settings.variants * self.settings.anchors + self._places_won(pool)
        share = self.settings.candidate_share(self.spec, self.explorers.length)
        for host, neighbour in self._beside_gaps(math.ceil(share * count), rng):
            if rng.random() < RENEWED:
                host = self.anchors.steerable.team(self._preferences(host))
            self._hosts.add(host)
            number, members = self.nudges.variant(
                host, neighbour, pool.policy_store, seeds.generation, rng
            )
            self._nudged[self.anchors.seated(members)] = number
        return list(self._nudged)

    def _places_won(self, pool: Pool) -> int:
        """Variants take places from renewals, as far as the front is their work."""
        front, origins = self.survivors.front(), pool.policy_store.origins
        if not (front and self.settings.variants):
            return 0
        is_varied = [any(origins[m.policy].kind == "variant" for m in t.members) for t in front]
        return math.floor(WINNABLE * self.settings.renewals * np.mean(is_varied))

    def adapt(self, scores: Mapping[Team, Scores], seeds: Seeds) -> None:
        """A nudge may change nothing, as on a pinned role. That is no success."""
        self.nudges.update(self._nudged, set(self.survivors.front()) - self._hosts)

    def renewals(self, pool: Pool, seeds: Seeds) -> list[Team]:
        """The latest actor, with preferences between those of two neighbours on the front."""
        rng, teams = seeds.rng("renewals"), []
        for pair in self._beside_gaps(self.settings.renewals - self._places_won(pool), rng):
            start, end = map(self._preferences, pair)
            moves = rng.random((len(start), 1)) < rng.choice([0.5, 1])  # some seats, or all
            teams.append(self.anchors.steerable.team(start + rng.random() * moves * (end - start)))
        return teams

    def refresh(self, pool: Pool, seeds: Seeds) -> dict[str, float]:
        """One actor cannot take another's weights for a single preference. Explorers do this."""
        return {}

    def _beside_gaps(self, count: int, rng: np.random.Generator) -> list[tuple[Team, Team]]:
        if not self.reuses_archive:
            return []
        front = self.survivors.front()
        means = np.array([self.survivors.scores[team].mean for team in front]) / self.scale.span
        return [(front[a], front[b]) for a, b in gaps.neighbours(means, count, rng)]

    def _preferences(self, team: Team) -> NDArray[np.float64]:
        """[seats, objectives]. A member from a warm start may have none."""
        even = np.full(len(self.spec.objectives), 1 / len(self.spec.objectives))
        return np.array([member.preference or even for member in team.members])
