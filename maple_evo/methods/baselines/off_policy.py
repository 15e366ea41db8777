"""MADDPG, SAC and off-policy PCMA as methods of their own."""

from maple_evo.envs.settings import Count, Share
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.baselines.population import (
    OneTeam,
    OneTeamForATask,
    Population,
    PopulationSettings,
)
from maple_evo.methods.method import Method
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.rl_inner.settings.off_policy import MaddpgSettings, PcmaSacSettings, SacSettings
from maple_evo.seeds import Seeds


class ExploringSettings(PopulationSettings):
    rounds: Count = 4
    """Lessons per generation, each after its own exploring episodes."""
    exploration: Count = 1000
    """About how many steps, in whole episodes, a team explores before each lesson."""
    noise: Share = 0.3
    """Their action noise, where actions span -1 to 1, or the chance of a random discrete action."""

    def defaults(self, spec: EnvSpec) -> dict[str, object]:
        defaults = super().defaults(spec)
        if not spec.has_cheap_steps:
            defaults["exploration"] = 500
        if spec.has_discrete_actions:
            defaults["noise"] = 0.05  # those actions are drawn from the actor's softmax already
        return defaults

    @property
    def lessons(self) -> int:
        return self.rounds

    def training_steps(self, length: float) -> float:
        return self.rounds * max(self.exploration, length)

    def recorded_steps(self, length: float) -> float:
        return self.teams * max(round(self.exploration / length), 1) * length

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return Exploring(self, spec, seeds)


class Exploring(Population):
    """Plays the episodes that off-policy learners learn from."""

    settings: ExploringSettings

    def lesson(self, pool: Pool, seeds: Seeds, number: int) -> Training:
        settings, teams = self.settings, self.anchors.teams
        is_untrained = number == 0 and not self.survivors.scores
        count = max(round(settings.exploration / self.episode_length(settings.exploration)), 1)
        played = pool.evaluate(
            teams,
            seeds.episodes("training", len(teams) * count, number).reshape(len(teams), count),
            noise=1.0 if is_untrained else settings.noise,  # untrained actors barely move
            sample=settings.learner.whole_steps,
            record="steps" if settings.learner.whole_steps else "experience",
            pinned=list(self.anchors.pins),
        )
        return self.anchors.begin(pool, self.units, seeds, played.experience, number)


class MaddpgMethod(OneTeam, ExploringSettings):
    """One team trained by MADDPG, with a central critic"""

    name: str = "maddpg"
    learner: MaddpgSettings


class SacMethod(OneTeam, ExploringSettings):
    """One team trained by soft actor-critic, with local critics"""

    name: str = "sac"
    learner: SacSettings


class PcmaSacMethod(OneTeamForATask, ExploringSettings):
    """Off-policy PCMA teams over team preferences; one team where there is a task reward"""

    name: str = "pcma-sac"
    learner: PcmaSacSettings
