"""MAPLE (Dixit and Tumer 2026, section 3), and the parts that docs/maple.md adds to it."""

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.archive.state import Stateful, Tree
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.anchors import AnchorSet, Slot
from maple_evo.methods.inherit import inherit
from maple_evo.methods.maple.challenges import successor
from maple_evo.methods.maple.renewals import renewed
from maple_evo.methods.maple.scouts import Scouts
from maple_evo.methods.maple.settings import MapleSettings
from maple_evo.methods.method import Outcome, WarmStart
from maple_evo.methods.scale import Scale
from maple_evo.methods.survivors import Survivors
from maple_evo.methods.variants import Trial, Variants
from maple_evo.methods.wind_up import wind_up
from maple_evo.operators import assembly, preferences
from maple_evo.pool.journal import restored
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.pool.worker import Keep
from maple_evo.seeds import Seeds

# Where a task steps many worlds in one call, its kernel takes four episodes of a team at a time.
EPISODES_PER_EXPLORER = 4


Recorded = list[Any]  # an Experience or TeamSteps for each role


class Maple(Stateful):
    saved: ClassVar[tuple[str, ...]] = (
        "anchors",
        "variants",
        "survivors",
        "scale",
        "selection_steps",
    )

    def __init__(self, settings: MapleSettings, spec: EnvSpec, seeds: Seeds) -> None:
        self.settings, self.spec = settings, spec
        weights = preferences.spread(len(spec.objectives), settings.anchors)
        weights += settings.margin * (1 / len(spec.objectives) - weights)
        self.anchors = AnchorSet(spec, weights, settings.learners, settings.block, seeds)
        self.variants = Variants(settings.cem, settings.variants)
        self.scouts = Scouts(spec, settings.scouts)
        self.survivors = Survivors(settings.survivors, spec.has_task)
        self.scale = Scale(len(spec.objectives))
        self.plans = self.anchors.plans
        # What is recorded for off-policy learners, of exploring episodes and of candidates'.
        self.explorer_record = settings.record
        reuses = settings.reuse and settings.has_off_policy_learner
        self.candidate_record: Keep = self.explorer_record if reuses else ""
        self.unlearned: list[Recorded] = []  # rounds of play, for the next lesson
        self.selection_steps = 0  # those of the latest candidates
        self._trials: dict[Slot, Trial] = {}

    def generation(self, pool: Pool, seeds: Seeds) -> Outcome:
        """The steps are numbered as in docs/maple.md. Step 1 is the anchors themselves."""
        # 2. TD3 improves each anchor under its preference. Meanwhile the archive's teams play.
        scores, metrics = self.train(pool, seeds)

        # 3. CEM samples variants.
        with_variants = self.vary(pool, seeds)

        # 4. Teams are assembled and evaluated.
        teams = self.assemble(pool, with_variants, seeds)
        scores |= self.evaluate(pool, [team for team in teams if team not in scores], seeds)
        self.scale.observe(list(scores.values()))

        # 5. NSGA-II selects teams. The members of the non-dominated ones are the archive.
        #    CEM moves toward the variants that did best.
        self.select(pool, scores, seeds)
        self.adapt(scores, seeds)

        # 6. An archived policy that beats an anchor replaces it.
        metrics |= self.refresh(pool, seeds)
        return self.survivors.outcome(metrics)

    def train(self, pool: Pool, seeds: Seeds) -> tuple[dict[Team, Scores], dict[str, float]]:
        """-> the scores of the archive's teams, and the learners' metrics"""
        if not self.anchors.teams:
            self.anchors.start(pool, pins={})
        training = self.begin_training(pool, seeds)
        scores = self.evaluate(pool, self.teams_from_archive(pool, seeds), seeds)
        return scores, self.finish_training(pool, training, seeds)

    def finish_training(self, pool: Pool, training: Training, seeds: Seeds) -> dict[str, float]:
        return self.anchors.finish(pool, training, seeds)

    def exploring_steps(self) -> float:
        """Those that are due to exploring, after all that selection has taken since last asked."""
        share, taken = self.settings.exploring_share, self.selection_steps
        self.selection_steps = 0
        return taken * share / (1 - share)

    def take_unlearned(self) -> Recorded:
        rounds, self.unlearned = self.unlearned, []
        return [role[0].joined(role) for role in zip(*rounds, strict=True)]

    def begin_training(self, pool: Pool, seeds: Seeds) -> Training:
        """Gives the generation's lessons, each after its own exploration. The last is under way."""
        wanted, explored = self.exploring_steps(), 0
        for number in itertools.count():
            before = pool.steps
            self.unlearned.append(self.explore(pool, seeds, number))
            explored += pool.steps - before
            recorded = self.take_unlearned()
            training = self.anchors.begin(pool, self.scale.span, seeds, recorded, number)
            has_enough = explored >= wanted or not self.settings.has_off_policy_learner
            if number + 1 >= self.settings.lessons and has_enough:
                break
            self.anchors.finish(pool, training, seeds)
        return training

    def explore(self, pool: Pool, seeds: Seeds, lesson: int) -> Recorded:
        """Noisy episodes of anchor teams, half intact and half mixed."""
        is_untrained = lesson == 0 and not self.survivors.scores
        if not (is_untrained or self.settings.has_off_policy_learner):
            return []
        length = self.survivors.episode_length(self.spec.horizon or math.inf)
        episodes, per_team = self.settings.explorers(length), 1
        if self.spec.plays_many_worlds and episodes >= 4 * EPISODES_PER_EXPLORER:
            per_team = EPISODES_PER_EXPLORER
        count, intact = episodes // per_team, self.anchors.teams

        rng = seeds.rng("explorers", *_seed_suffix(lesson))
        teams = [intact[k] for k in np.resize(rng.permutation(len(intact)), (count + 1) // 2)]
        teams += map(Team, assembly.mixed([team.members for team in intact], count // 2, rng))
        episode_seeds = seeds.episodes("training", count * per_team, *_seed_suffix(lesson))
        played = pool.evaluate(
            teams,
            episode_seeds.reshape(count, per_team),
            noise=1.0 if is_untrained else self.settings.noise,  # untrained anchors barely move
            record=self.explorer_record,
            pinned=list(self.anchors.pins),
        )
        if is_untrained:
            self.scale.observe(played.scores)
        return played.experience

    def affordable(self, teams: list[Team], seeds: Seeds, kind: str) -> list[Team]:
        """Those of one kind of candidate that are to play."""
        return teams

    def teams_from_archive(self, pool: Pool, seeds: Seeds) -> list[Team]:
        """Survivors, their children and the scouts' teams. None needs the anchors in training."""
        replayed = self.survivors.leaders() if self.settings.heats else list(self.survivors.scores)
        scouted = self.scouts.teams(pool, self.anchors, self.survivors, seeds)
        varied = self.affordable(self.children(seeds), seeds, "children")
        return [*self.affordable(replayed, seeds, "survivors"), *varied, *scouted]

    def evaluate(
        self, pool: Pool, candidates: list[Team], seeds: Seeds, heat: int = 0
    ) -> dict[Team, Scores]:
        """All candidates play the same episodes. Each heat doubles how many they have had."""
        teams = list(dict.fromkeys(candidates))
        count = self.settings.episodes * 2 ** max(heat - 1, 0)
        episodes = seeds.episodes("selection", count, 0, *_seed_suffix(heat))
        pinned, record = list(self.anchors.pins), self.candidate_record
        played = pool.evaluate(
            teams, episodes, record=record, pinned=pinned, step_limit=self.step_limit
        )
        self.selection_steps += sum(int(scores.steps.sum()) for scores in played.scores)
        if played.experience:
            self.unlearned.append(played.experience)
        return dict(zip(teams, played.scores, strict=True))

    def vary(self, pool: Pool, seeds: Seeds) -> list[Team]:
        """-> teams with variants of the anchors in them"""
        hosts = self.hosts(seeds)
        self._trials = self.variants.sample(pool.policy_store, self.anchors, hosts, seeds)
        return [team for trial in self._trials.values() for team in trial.teams]

    def adapt(self, scores: Mapping[Team, Scores], seeds: Seeds) -> None:
        self.variants.update(self._trials, scores, self.weights, seeds.generation)

    def hosts(self, seeds: Seeds) -> dict[Slot, Team]:
        """The team in which each anchor's variants are tried.

        It is the anchor's intact team or, half the time, the best survivor under its preference,
        where the anchor takes the seats of one policy.
        """
        intact, rng, hosts = self.anchors.teams, seeds.rng("hosts"), {}
        for role, k in self.anchors.slots:
            hosts[role, k] = intact[k]
            if self.reuses_archive and rng.random() < 0.5:
                best = self.survivors.best(self.weights[k])
                leaving = rng.choice([member.policy for member in self.anchors.free(best, role)])
                seats = zip(best.members, intact[k].members, strict=True)
                members = [anchor if old.policy == leaving else old for old, anchor in seats]
                hosts[role, k] = Team(tuple(members))
        return hosts

    def children(self, seeds: Seeds) -> list[Team]:
        """Survivors crossed with each other, and mutated toward anchors and archived members."""
        members = [*self.anchors.members(), *self.survivors.archived()]
        lineups = assembly.varied(
            [team.members for team in self.survivors.scores],
            [[m for m in members if m.role == role] for role in range(len(self.spec.roles))],
            self.spec.seat_roles,
            self.settings.children if self.reuses_archive else 0,
            seeds.rng("children"),
        )
        return list(map(self.anchors.seated, lineups))

    def assemble(self, pool: Pool, with_variants: list[Team], seeds: Seeds) -> list[Team]:
        """The teams that have the newly trained anchors, or variants, in them."""
        lineups = [team.members for team in self.anchors.teams]
        mixes = assembly.mixed(lineups, self.settings.mixes, seeds.rng("mixes"))
        return [
            *self.affordable(self.anchors.teams, seeds, "anchors"),
            *with_variants,
            *self.affordable(list(map(Team, mixes)), seeds, "mixes"),
            *self.affordable(self.renewals(pool, seeds), seeds, "renewals"),
        ]

    def renewals(self, pool: Pool, seeds: Seeds) -> list[Team]:
        return renewed(
            pool.policy_store,
            self.survivors.leaders() if self.settings.archive else [],
            self.anchors.teams,
            self.anchors.preferences,
            self.settings.renewals,
            seeds.rng("renewals"),
        )

    def select(self, pool: Pool, scores: Mapping[Team, Scores], seeds: Seeds) -> None:
        """Returns are noisy, so promising teams play again first: in a race, or in one round."""
        if self.settings.heats:
            numbers = range(1, self.settings.heats + 1)
            heats = (partial(self.evaluate, pool, seeds=seeds, heat=number) for number in numbers)
            self.survivors.race(scores, heats, self.scale.span)
        else:
            second_round = seeds.episodes("selection", self.settings.episodes, 1)
            self.survivors.select(pool, scores, second_round)

    def refresh(self, pool: Pool, seeds: Seeds) -> dict[str, float]:
        """-> for the history, how many anchors took an archived policy's weights"""
        every, confidence = self.settings.refresh.every, self.settings.refresh.confidence
        if every == 0 or seeds.generation % every != 0:
            return {"refreshed": 0}
        episodes, refreshed = seeds.episodes("selection", 2 * self.settings.episodes, 2), 0
        for slot in self.anchors.slots:
            _, k = slot
            best = self.survivors.best(self.weights[k])
            policy = successor(
                pool, self.anchors, slot, best, self.weights[k], episodes, confidence
            )
            if policy:
                self.anchors.replace(slot, policy)
                self.variants.forget(slot)
                refreshed += 1
        return {"refreshed": refreshed}

    @property
    def weights(self) -> NDArray[np.float64]:
        """[preferences, objectives]: each λ, for returns in their own units."""
        return self.anchors.preferences / self.scale.span

    @property
    def step_limit(self) -> int | None:
        """After which a candidate's episode is abandoned."""
        return None

    @property
    def reuses_archive(self) -> bool:
        return self.settings.archive and bool(self.survivors.scores)

    def inherit(self, pool: Pool, warm_start: WarmStart, seeds: Seeds) -> None:
        episodes = self.settings.episodes
        inherit(pool, warm_start, self.anchors, self.survivors, self.scale, episodes, seeds)

    def wind_up(self, pool: Pool, seeds: Seeds, spend_steps: bool) -> Outcome:
        self.anchors.catch_up(pool, seeds.generation)
        newcomers = [*self.anchors.teams, *self.renewals(pool, seeds)]
        return wind_up(pool, newcomers, self.survivors, seeds, spend_steps)

    def members(self) -> Iterable[Member]:
        yield from self.anchors.members()
        for team in self.survivors.scores:
            yield from team.members

    def state(self) -> Tree:
        unlearned = [[vars(role) for role in roles] for roles in self.unlearned]
        return super().state() | {"scouts": self.scouts.state(), "unlearned": unlearned}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self.scouts.restore(state["scouts"])
        self.unlearned = [list(map(restored, roles)) for roles in state["unlearned"]]


def _seed_suffix(number: int) -> tuple[int, ...]:
    """What gives a lesson or a heat seeds of its own. Number 0 takes the generation's."""
    return (number,) if number else ()
