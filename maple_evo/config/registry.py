"""The methods that a config can name, and the catalogue of all that it can."""

import pkgutil

from maple_evo.envs.registry import GYMNASIUM, HOSTED, MOMALAND, SUMO_RL, TASKS
from maple_evo.envs.settings import VMAS
from maple_evo.methods.choice import LEARNERS

METHODS = {
    "maple": "maple_evo.methods.maple.method:MapleMethod",
    "pcma": "maple_evo.methods.baselines.pcma:PcmaMethod",
    "ippo": "maple_evo.methods.baselines.ppo:IppoMethod",
    "mappo": "maple_evo.methods.baselines.ppo:MappoMethod",
    "momappo": "maple_evo.methods.baselines.momappo:MomappoMethod",
    "maddpg": "maple_evo.methods.baselines.off_policy:MaddpgMethod",
    "sac": "maple_evo.methods.baselines.off_policy:SacMethod",
    "pcma-sac": "maple_evo.methods.baselines.off_policy:PcmaSacMethod",
    "td3-nsga2": "maple_evo.methods.baselines.td3_nsga2:Td3Nsga2Method",
    "mo-aim": "maple_evo.methods.baselines.mo_aim:MoAimMethod",
    "mrl": "maple_evo.methods.baselines.mrl:MrlMethod",
}


def catalogue() -> dict[str, list[dict[str, str | None]]]:
    """What `maple-evo list` shows."""

    def entry(name: str, summary: str, extra: str | None = None) -> dict[str, str | None]:
        return {"name": name, "extra": extra, "summary": summary}

    def described(known: dict[str, str]) -> list[dict[str, str | None]]:
        return [entry(name, pkgutil.resolve_name(path).__doc__) for name, path in known.items()]

    adapted = [
        *(entry(name, task.summary, task.extra) for name, task in HOSTED.items()),
        entry(f"{MOMALAND}NAME", "A MOMAland environment, such as catch_v0", "momaland"),
        entry(f"{GYMNASIUM}ID", "A Gymnasium or MO-Gymnasium id", "mo-gymnasium"),
        entry(f"{VMAS}SCENARIO", "A VMAS scenario, such as navigation, or your own", "vmas"),
        entry(f"{SUMO_RL}NETWORK", "sumo-rl's traffic signals on a .net.xml file", "sumo-rl"),
        entry("module:factory", "Your own PettingZoo or Gymnasium environment, or compiled task"),
    ]
    return {
        "tasks": [entry(*task) for task in TASKS.items()] + adapted,
        "methods": described(METHODS),
        "learners": described(LEARNERS),
    }
