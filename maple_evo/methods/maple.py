"""MAPLE (Dixit and Tumer 2026, section 3)."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.anchors import AnchorSet, Slot
from maple_evo.methods.inheriting import inherit
from maple_evo.methods.maple_settings import MapleSettings
from maple_evo.methods.method import Heritage, Outcome
from maple_evo.methods.scale import Scale
from maple_evo.methods.survivors import Survivors
from maple_evo.methods.variants import Trial, Variants
from maple_evo.operators import assembly, preferences, refresh
from maple_evo.pool.pool import Pool
from maple_evo.pool.worker import Keep
from maple_evo.rl_inner.experience import Experience
from maple_evo.seeds import Seeds

CHALLENGERS = 4  # archived policies that one refresh tries against an anchor
TOGETHER = 4  # a noisy team's episodes on a native task, whose kernel takes four rows at a time


class Maple:
    def __init__(self, settings: MapleSettings, spec: EnvSpec, seeds: Seeds) -> None:
        self.settings, self.spec = settings, spec
        weights = preferences.spread(len(spec.objectives), settings.anchors)
        weights += settings.margin * (1 / len(spec.objectives) - weights)
        self.anchors = AnchorSet(spec, weights, settings.learners, settings.block, seeds)
        self.variants = Variants(settings.cem, settings.variants)
        self.survivors = Survivors(settings.survivors, spec.has_task)
        self.scale = Scale(len(spec.objectives))
        self.plans = self.anchors.plans
        self.replays = any(learner.off_policy for learner in settings.learners)
        self.record: Keep = (
            "steps" if any(o.whole_steps for o in settings.learners) else "experience"
        )
        self.reuses: Keep = self.record if self.replays and settings.reuse else ""
        self.unlearned: list[list[Experience]] = []  # the last candidates', each part by role

    def inherit(self, pool: Pool, heritage: Heritage, seeds: Seeds) -> None:
        inherit(
            pool, heritage, self.anchors, self.survivors, self.scale, self.settings.episodes, seeds
        )

    def generation(self, pool: Pool, seeds: Seeds) -> Outcome:
        # Each anchor learns from everyone's experience, under its own preference.
        experience = self.explore(pool, seeds)
        training = self.anchors.begin(pool, self.scale.span, seeds, experience)

        # Meanwhile the survivors play again, with their children.
        scores = self.play(pool, [*self.survivors.scores, *self.children(seeds)], seeds)
        metrics = self.anchors.finish(pool, training, seeds)

        # CEM samples variants around the new anchors, and teams are assembled from both.
        trials = self.variants.sample(pool.library, self.anchors, self.hosts(seeds), seeds)
        newcomers = [team for team in self.assemble(trials, seeds) if team not in scores]
        scores |= self.play(pool, newcomers, seeds)
        self.scale.observe(list(scores.values()))
        self.variants.update(trials, scores, self.weights, seeds.generation)

        # NSGA-II decides which teams stay, and the archive pulls on the anchors.
        self.survivors.select(pool, scores, seeds.episodes("selection", self.settings.episodes, 1))
        metrics["refreshed"] = self.refresh(pool, seeds)
        return Outcome(self.survivors.scores, metrics)

    @property
    def weights(self) -> NDArray[np.float64]:
        """[preferences, objectives]: each λ, for returns in their own units."""
        return self.anchors.preferences / self.scale.span

    @property
    def reuses_archive(self) -> bool:
        return self.settings.archive and bool(self.survivors.scores)

    def play(self, pool: Pool, candidates: list[Team], seeds: Seeds) -> dict[Team, Scores]:
        """All candidates of a generation play the same episodes."""
        teams = list(dict.fromkeys(candidates))
        episodes = seeds.episodes("selection", self.settings.episodes, 0)
        played = pool.evaluate(teams, episodes, record=self.reuses, pinned=list(self.anchors.pins))
        self.unlearned += [played.experience] if played.experience else []
        return dict(zip(teams, played.scores, strict=True))

    def explore(self, pool: Pool, seeds: Seeds) -> list[Experience]:
        """Noisy episodes of anchor teams, half of them intact and half mixed."""
        first = not self.survivors.scores
        if not self.anchors.teams:
            self.anchors.start(pool, pins={})
        elif not self.replays:
            return []
        count = self.settings.explorers(self.survivors.episode_length(math.inf))
        each = TOGETHER if self.spec.native and count % (4 * TOGETHER) == 0 else 1
        rng, teams = seeds.rng("explorers"), count // each
        intact = [team.members for team in self.anchors.teams]
        lineups = [intact[k] for k in np.resize(rng.permutation(len(intact)), (teams + 1) // 2)]
        lineups += assembly.mixed(intact, teams // 2, rng)
        played = pool.evaluate(
            [Team(lineup) for lineup in lineups],
            seeds.episodes("training", count).reshape(teams, each),
            noise=1.0 if first else self.settings.noise,  # untrained anchors barely move
            record=self.record,
            pinned=list(self.anchors.pins),
        )
        if first:
            self.scale.observe(played.scores)
        parts, self.unlearned = [*self.unlearned, played.experience], []
        return [Experience.joined(role) for role in zip(*parts, strict=True)]

    def hosts(self, seeds: Seeds) -> dict[Slot, Team]:
        """Where each anchor's variants are tried: its intact team, or, half the time, the best
        survivor under its preference, in the seats of one policy."""
        intact, rng, hosts = self.anchors.teams, seeds.rng("hosts"), {}
        for role, k in self.anchors.slots:
            hosts[role, k] = intact[k]
            if self.reuses_archive and rng.random() < 0.5:
                best = self.survivors.best(self.weights[k])
                leaving = rng.choice([member.policy for member in self.anchors.free(best, role)])
                seats = zip(best.members, intact[k].members, strict=True)
                hosts[role, k] = Team(tuple(a if m.policy == leaving else m for m, a in seats))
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

    def assemble(self, trials: Mapping[Slot, Trial], seeds: Seeds) -> list[Team]:
        intact = self.anchors.teams
        mixes = assembly.mixed([t.members for t in intact], self.settings.mixes, seeds.rng("mixes"))
        tried = [team for trial in trials.values() for team in trial.teams]
        return [*intact, *tried, *map(Team, mixes)]

    def refresh(self, pool: Pool, seeds: Seeds) -> int:
        """Archived policies challenge each anchor in its own seats. -> how many anchors moved"""
        every, moved = self.settings.refresh.every, 0
        if not every or seeds.generation % every:
            return moved
        episodes = seeds.episodes("selection", 2 * self.settings.episodes, 2)
        policies = pool.library.policies
        for role, k in self.anchors.slots:
            anchor, best_team = self.anchors.policy((role, k)), self.survivors.best(self.weights[k])
            rivals = [
                rival
                for rival in dict.fromkeys(m.policy for m in self.anchors.free(best_team, role))
                if rival != anchor and policies[rival].architecture == policies[anchor].architecture
            ][:CHALLENGERS]
            if not rivals:
                continue
            intact = self.anchors.teams[k]
            teams = [self.anchors.with_policy(intact, anchor, own) for own in (anchor, *rivals)]
            returns = np.array([own.returns for own in pool.evaluate(teams, episodes).scores])
            utility = (returns * self.weights[k]).sum(axis=-1)
            best = refresh.reliably_better(
                utility[0], utility[1:], self.settings.refresh.confidence
            )
            if best is not None:
                self.anchors.replace((role, k), rivals[best])
                self.variants.forget((role, k))
                moved += 1
        return moved

    def members(self) -> Iterable[Member]:
        yield from self.anchors.members()
        for team in self.survivors.scores:
            yield from team.members

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("anchors", "variants", "survivors", "scale")}

    def state(self) -> dict[str, Any]:
        parts = {name: part.state() for name, part in self._parts().items()}
        return parts | {"unlearned": [list(map(vars, part)) for part in self.unlearned]}

    def restore(self, state: dict[str, Any]) -> None:
        self.unlearned = [[Experience(**role) for role in part] for part in state["unlearned"]]
        for name, part in self._parts().items():
            part.restore(state[name])
