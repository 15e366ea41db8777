"""What our tasks on other people's simulators have in common."""

from collections.abc import Callable
from typing import Any

from maple_evo.envs.adapter import Adapter
from maple_evo.envs.guard import Guard
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvSpec

TASK, SUCCESS = "task_reward", "success"  # in `info`


class HostedTask(Adapter):
    """Adapts a PettingZoo environment that has these extras:

    settings: the keys of the `env` block that the task fixes.
    described: the fields of its spec that its spaces do not give.
    metrics(): if `described` names any, their values for the episode that has just ended.
    """

    def __init__(
        self,
        first: Any,
        make: Callable[[], Any],
        settings: EnvSettings,
        guard: Guard,
        like: EnvSpec | None,
    ) -> None:
        fixed = {"task": f"info.{TASK}", "task_total": "sum", "aggregate": "sum"} | first.settings
        settings = EnvSettings.model_validate(settings.model_dump(by_alias=True) | fixed)
        described = first.described
        # Keep no reference here, so that the adapter can free this instance if it replaces it.
        handed = [first]
        del first
        super().__init__(handed.pop(), make, settings, guard, like)
        self.spec = self.spec.model_copy(update=described)

    def _metrics(self) -> list[float]:
        return list(map(self.env.metrics().get, self.spec.metrics)) if self.spec.metrics else []

    @classmethod
    def on_rank(cls, settings: EnvSettings, rank: int) -> EnvSettings:
        return settings
