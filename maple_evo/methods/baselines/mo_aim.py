"""MO-AIM (Dixit and Tumer 2023): islands grow diverse policies, and mainlands evolve teams."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.archive.state import Tree
from maple_evo.envs.settings import Count, Positive, Share
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.anchors import Slot
from maple_evo.methods.baselines.islands import Islands, IslandSettings, Kinds
from maple_evo.methods.method import Method
from maple_evo.methods.variants import mutant
from maple_evo.operators import niches, survival
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.seeds import Seeds

MainlandTeam = tuple[Team, Kinds]  # with the island that each member came from


class MoAimMethod(IslandSettings):
    """Islands of PPO policies, and mainlands that evolve teams of them (Dixit and Tumer 2023)"""

    name: str = "mo-aim"
    places: Count = 2
    """Mainlands."""
    population: Count = 12
    """Teams on each mainland."""
    elites: Count = 5
    """Those that NSGA-II keeps."""
    sigma: Positive = 0.02
    """The spread of a mutation, per parameter."""
    niches: Count = 4
    """The most policies in an island's archive."""
    overlap: Share = 0.3
    """Two behaviours overlap within this share of the distance across their archive."""
    migration: Count = 2
    """Generations between migrations."""

    def new_teams(self, spec: EnvSpec) -> int:
        return self.teams + self.places * self.population

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return MoAim(self, spec, seeds)


class MoAim(Islands):
    settings: MoAimMethod

    def __init__(self, settings: MoAimMethod, spec: EnvSpec, seeds: Seeds) -> None:
        super().__init__(settings, spec, seeds)
        # By island and policy: its own mean returns, and then the rest of its behaviour.
        self.archives: dict[Slot, dict[str, NDArray[np.float64]]] = {}
        self.mainlands: list[list[MainlandTeam]] = [[] for _ in range(settings.places)]

    def lesson(self, pool: Pool, seeds: Seeds, number: int) -> Training:
        """Each island mutates a random policy of its archive, which PPO then improves."""
        rng = seeds.rng("islands")
        for slot, archive in self.archives.items():
            self.anchors.replace(slot, self._mutant(pool, rng.choice(list(archive)), rng, seeds))
        return super().lesson(pool, seeds, number)

    def _mutant(self, pool: Pool, policy: str, rng: np.random.Generator, seeds: Seeds) -> str:
        return mutant(pool.policy_store, str(policy), self.settings.sigma, rng, seeds.generation)

    def _offer(self, pool: Pool, slot: Slot, policy: str, seeds: Seeds) -> None:
        """Offer a policy to an island's archive, which keeps the best of those that behave alike.

        It plays all of its role's seats. Its behaviour is what it earns, sees and does.
        """
        (role, kind), archive = slot, self.archives.setdefault(slot, {})
        if policy in archive:
            return
        team = self.anchors.with_policy(self.anchors.teams[kind], self.anchors.policy(slot), policy)
        episodes = seeds.episodes("training", self.settings.episodes)
        pinned = list(self.anchors.pins)
        (scores,), experience = pool.evaluate([team], episodes, record="experience", pinned=pinned)
        returns = scores.agent_returns[:, np.array(self.spec.seat_roles) == role].sum(1).mean(0)
        moves = experience[role]
        habits = [moves.observations.mean(axis=0), moves.actions.mean(axis=0)]
        archive[policy] = np.nan_to_num(np.concatenate([returns, *habits], dtype=float))

        behaviours, count = np.array(list(archive.values())), len(returns)
        behaviours[:, :count] /= self.scale.span
        utility = (behaviours[:, :count] * self.anchors.preferences[kind]).sum(axis=1)
        kept = niches.distinct(behaviours, utility, self.settings.overlap, self.settings.niches)
        self.archives[slot] = dict(list(archive.items())[n] for n in kept)

    def others(self, pool: Pool, seeds: Seeds) -> list[Team]:
        for slot in self.anchors.slots:
            self._offer(pool, slot, self.anchors.policy(slot), seeds)
        migrates, rng = seeds.generation % self.settings.migration == 0, seeds.rng("mainlands")
        for place, ranked in enumerate(self.mainlands):
            elites = ranked[: self.settings.elites]
            vacancies = range(self.settings.population - len(elites))
            if migrates or not ranked:  # the elites' policies go to the islands, and others come
                for slot, policy in self._policies_by_island(elites):
                    self._offer(pool, slot, policy, seeds)
                newcomers = [self._migrant_team(place, rng) for _ in vacancies]
            else:
                newcomers = [self._child(pool, ranked, rng, seeds) for _ in vacancies]
            self.mainlands[place] = elites + newcomers
        return [team for mainland in self.mainlands for team, _ in mainland]

    def _policies_by_island(self, teams: Iterable[MainlandTeam]) -> list[tuple[Slot, str]]:
        return [
            ((member.role, kind), member.policy)
            for team, kinds in teams
            for seat, (member, kind) in enumerate(zip(team.members, kinds, strict=True))
            if seat not in self.anchors.pins
        ]

    def _migrant_team(self, place: int, rng: np.random.Generator) -> MainlandTeam:
        kinds, members = self.draw(place, rng), []
        for seat, kind in enumerate(kinds):
            member = self.anchors.teams[kind].members[seat]
            archive = self.archives.get((member.role, kind), [member.policy])
            members.append(replace(member, policy=str(rng.choice(list(archive)))))
        return self.anchors.seated(members), kinds

    def _child(
        self, pool: Pool, ranked: list[MainlandTeam], rng: np.random.Generator, seeds: Seeds
    ) -> MainlandTeam:
        """One seat takes an elite policy of its own class, and one is mutated."""
        team, kinds = ranked[survival.tournament(len(ranked), rng)]
        members, (crossed, mutated) = list(team.members), rng.integers(len(kinds), size=2)
        wanted, elites = (members[crossed].role, kinds[crossed]), ranked[: self.settings.elites]
        donors = [policy for slot, policy in self._policies_by_island(elites) if slot == wanted]
        if donors:
            members[crossed] = replace(members[crossed], policy=str(rng.choice(donors)))
        policy = self._mutant(pool, members[mutated].policy, rng, seeds)
        members[mutated] = replace(members[mutated], policy=policy)
        return self.anchors.seated(members), kinds

    def review(self, pool: Pool, played: Mapping[Team, Scores], seeds: Seeds) -> None:
        for mainland in self.mainlands:
            means = np.array([played[team].mean for team, _ in mainland])
            mainland[:] = [mainland[n] for n in survival.survive(means, len(mainland))]
        if seeds.generation % self.settings.migration == 0:
            self.reallocate(
                (place, kinds, played[team])
                for place, mainland in enumerate(self.mainlands)
                for team, kinds in mainland
            )

    def members(self) -> Iterable[Member]:
        yield from super().members()
        yield from (Member(policy) for archive in self.archives.values() for policy in archive)
        yield from (m for mainland in self.mainlands for team, _ in mainland for m in team.members)

    def state(self) -> Tree:
        mainlands = [[[asdict(team), kinds] for team, kinds in teams] for teams in self.mainlands]
        return super().state() | {"archives": list(self.archives.items()), "mainlands": mainlands}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self.archives = {(role, kind): archive for (role, kind), archive in state["archives"]}
        self.mainlands = [
            [(Team.restored(team), kinds) for team, kinds in teams] for teams in state["mainlands"]
        ]
