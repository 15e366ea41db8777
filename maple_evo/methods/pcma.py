"""PCMA as a method of its own."""

from maple_evo.methods.population import OneTeamForATask
from maple_evo.rl_inner.pcma import PcmaSettings


class PcmaMethod(OneTeamForATask, PcmaSettings):
    """PCMA teams over team preferences; one team where there is a task reward"""

    name: str = "pcma"
