"""PCMA as a method of its own."""

from typing import Any

from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.population import PopulationSettings
from maple_evo.rl_inner.pcma import PcmaSettings


class PcmaMethod(PopulationSettings, PcmaSettings):
    """PCMA teams over team preferences; one team where there is a task reward"""

    name: str = "pcma"

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        return super()._defaults(spec) | {"objective_weight": 0.0 if spec.has_task else 1.0}
