"""A team with its returns, as users hold it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.contents import Contents, Entry
from maple_evo.output.files import Place
from maple_evo.workbench import details, notebook

if TYPE_CHECKING:
    from maple_evo.workbench.actor import TeamActor


class ScoredTeam:
    """Returns are in the user's own units and signs."""

    def __init__(self, entry: Entry, contents: Contents, name: str | None = None) -> None:
        self.entry = entry
        self.contents = contents
        means = entry.means
        self.id: str = entry.team.id
        self.name = name
        self.members: list[str] = [member.id for member in entry.team.members]
        self.returns, self.stderr = means.returns, means.stderr
        self.episodes, self.env_steps = means.episodes, means.steps
        self.failures, self.cut_off = means.failures, means.cut_off
        self.task = means.task if contents.spec["has_task"] else None
        self.task_stderr = means.task_stderr
        self.success = means.success if contents.spec["has_success"] else None
        names = contents.spec["metrics"]
        self.metrics = dict(zip(names, means.metrics.tolist(), strict=True))
        self.metrics_stderr = dict(zip(names, means.metrics_stderr.tolist(), strict=True))
        self.agent_returns = means.agent_returns
        self.baseline: ScoredTeam | None = None  # after a swap, the team before it
        self.change: dict[str, dict[str, float]] | None = None  # and what the swap changed

    @property
    def agent_preferences(self) -> list[list[float] | None]:
        return [row if any(row) else None for row in self.entry.means.agent_preferences.tolist()]

    @property
    def episode_seeds(self) -> list[int]:
        return self.entry.scores.seeds.tolist()

    @property
    def episode_returns(self) -> NDArray[np.float64]:
        return self.entry.scores.returns

    @property
    def episode_agent_returns(self) -> NDArray[np.float32]:
        return self.entry.scores.agent_returns

    @property
    def episode_agent_preferences(self) -> NDArray[np.float32]:
        return self.entry.scores.agent_preferences

    def __getitem__(self, objective: str) -> float:
        """Its mean return on that objective."""
        names = self.contents.objectives
        if objective not in names:
            raise KeyError(f"there is no {objective!r}; the objectives are {', '.join(names)}")
        return float(self.returns[names.index(objective)])

    __iter__ = None  # which Python would otherwise try through __getitem__

    def act(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None = None
    ) -> dict[Any, Any]:
        """PettingZoo dicts in and out, by the deterministic rule that earned `returns`.

        `infos` is needed where the environment keeps its action masks there. A member with memory
        remembers each observation that it is given, until `reset`.
        """
        return self._actor(observations, infos)

    def reset(self) -> None:
        """Start an episode. It does nothing to a team without memory."""
        self._actor.reset()

    @cached_property
    def _actor(self) -> "TeamActor":
        from maple_evo.workbench.actor import TeamActor

        return TeamActor(self.entry.team, self.contents)

    def replay(
        self, file: Place, seed: int | None = None, trust_env: bool = False
    ) -> dict[str, Any]:
        """Draw one episode as a GIF: by default the scored one that came nearest to `returns`.

        -> the file, and the episode's seed, steps and returns
        """
        from maple_evo.workbench.replay import replay

        return replay(self.entry, self.contents, file, seed, trust_env)

    def export(self, folder: Place) -> Path:
        """Write a bundle that runs without maple-evo, into a new or empty folder."""
        from maple_evo.export.bundle import export

        return export(self.entry.team, self.contents, self.summary(), folder)

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"id": self.id}
        if self.name:
            summary["name"] = self.name
        summary |= {
            "members": self.members,
            "returns": self.returns.tolist(),
            "stderr": self.stderr.tolist(),
            "episodes": self.episodes,
            "failures": self.failures,
            "cut_off": self.cut_off,
        }
        if self.task is not None:
            summary |= {"task": self.task, "task_stderr": self.task_stderr}
        if self.success is not None:
            summary["success"] = self.success
        if self.metrics:
            summary |= {"metrics": self.metrics, "metrics_stderr": self.metrics_stderr}
        summary["agent_returns"] = self.agent_returns.tolist()
        summary["agent_preferences"] = self.agent_preferences
        if self.baseline:
            summary |= {"baseline": self.baseline.summary(), "change": self.change}
        return summary

    def details(self) -> dict[str, Any]:
        """What `inspect --team --json` prints: the summary, and who is in each seat."""
        return self.summary() | {"seats": details.seats(self.entry.team, self.contents)}

    def _repr_html_(self) -> str:
        return notebook.team_html(self.details(), self.contents.objectives)

    def __repr__(self) -> str:
        returns = zip(self.contents.objectives, self.returns, strict=True)
        parts = [f"{name} {value:.4g}" for name, value in returns]
        if self.failures:
            parts.append(f"{self.failures} failures")
        if self.cut_off:
            parts.append(f"{self.cut_off} episodes cut off")
        return f"<team {self.id}: {', '.join(parts)}>"
