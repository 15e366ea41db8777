"""The single-objective baselines, on the task reward and the equally weighted guide."""

from typing import Any

from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.population import PopulationSettings
from maple_evo.rl_inner.ppo import IppoSettings, MappoSettings


class _OneTeam(PopulationSettings):
    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        return super()._defaults(spec) | {"objective_weight": 0.0}


class IppoMethod(_OneTeam, IppoSettings):
    """One team trained by PPO, with local critics"""

    name: str = "ippo"


class MappoMethod(_OneTeam, MappoSettings):
    """One team trained by PPO, with a central critic"""

    name: str = "mappo"
