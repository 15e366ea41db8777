"""An archive and its teams, as users hold them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive import store
from maple_evo.archive.contents import Contents, Entry
from maple_evo.archive.records import Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError

if TYPE_CHECKING:
    from maple_evo.acting import TeamActor


class ScoredTeam:
    """A team with its returns, in the user's own units and signs."""

    def __init__(self, entry: Entry, contents: Contents, name: str | None = None) -> None:
        self._team, self._contents = entry.team, contents
        self.id: str = entry.team.id
        self.name = name
        self.members: list[str] = [member.id for member in entry.team.members]
        self.returns: NDArray[np.float64] = entry.scores.mean
        self.stderr: NDArray[np.float64] = entry.scores.stderr
        self.episodes: int = entry.scores.episodes
        self.episode_seeds: list[int] = entry.scores.seeds.tolist()
        self.episode_returns: NDArray[np.float64] = entry.scores.returns
        self.env_steps = int(entry.scores.steps.sum())
        scores, spec = entry.scores, contents.spec
        self.task = float(scores.task.mean()) if spec["has_task"] else None
        self.task_stderr = float(scores.task.std(ddof=1) / scores.episodes**0.5)
        self.success = float(scores.success.mean()) if spec["has_success"] else None
        self.agent_returns: NDArray[np.float64] = scores.agent_returns.mean(axis=0, dtype=float)
        self.agent_preferences: list[list[float] | None] = [
            own.tolist() if own.any() else None
            for own in scores.agent_preferences.mean(axis=0, dtype=float)
        ]
        self.episode_agent_returns = scores.agent_returns
        self.episode_agent_preferences = scores.agent_preferences

    def act(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None = None
    ) -> dict[Any, Any]:
        """PettingZoo dicts in and out, by the deterministic rule that earned `returns`.

        `infos` is needed where the environment keeps its action masks there.
        """
        return self._actor(observations, infos)

    @cached_property
    def _actor(self) -> "TeamActor":
        from maple_evo.acting import TeamActor

        return TeamActor(self._team, self._contents)

    def summary(self) -> dict[str, Any]:
        return {
            "id": self.id,
            **({"name": self.name} if self.name else {}),
            "members": self.members,
            "returns": self.returns.tolist(),
            "stderr": self.stderr.tolist(),
            "episodes": self.episodes,
            **({} if self.task is None else {"task": self.task, "task_stderr": self.task_stderr}),
            **({} if self.success is None else {"success": self.success}),
            "agent_returns": self.agent_returns.tolist(),
            "agent_preferences": self.agent_preferences,
        }

    def __repr__(self) -> str:
        returns = zip(self._contents.objectives, self.returns, strict=True)
        return f"<team {self.id}: {', '.join(f'{name} {value:.4g}' for name, value in returns)}>"


class Archive:
    """A run's results as they were when opened. A run that is still going does not disturb it."""

    def __init__(self, run: str | os.PathLike[str], weights: bool = True) -> None:
        self.path = store.locate(Path(run).expanduser())
        self._contents = contents = store.read(self.path, weights)
        self.objectives = contents.objectives
        self.directions = contents.directions
        self.reference_point = contents.reference_point
        self.hypervolume = contents.hypervolume
        self.generation = contents.generation
        self.env_steps = contents.env_steps
        self.report_steps = contents.report_steps
        self.config = contents.config
        self.history = contents.history
        self.teams = [ScoredTeam(entry, contents) for entry in contents.front]
        self.best = ScoredTeam(contents.best, contents) if contents.best else None
        self.saved = {name: ScoredTeam(e, contents, name) for name, e in contents.saved.items()}

    def team(self, name: str) -> ScoredTeam:
        """By a saved name, or by an id, which may be shortened while it is unique."""
        if name in self.saved:
            return self.saved[name]
        teams = {team.id: team for team in reversed(self.all_teams())}
        return teams[self._complete("team", name, teams)]

    def all_teams(self) -> list[ScoredTeam]:
        return [*self.teams, *filter(None, [self.best]), *self.saved.values()]

    def compose(
        self,
        members: Sequence[str],
        episodes: int | None = None,
        seed: int = 0,
        save: str | None = None,
        trust_env: bool = False,
    ) -> ScoredTeam:
        """Seat archived members, in order, and evaluate the team on episodes that no run plays.

        `trust_env` allows building a `module:factory` environment that you have not run yourself.
        """
        from maple_evo import composing

        contents, known = self._contents, self._contents.members()
        team = Team(tuple(known[self._complete("member", name, known)] for name in members))
        seeds = composing.fresh_seeds(contents, episodes, seed)
        if save is not None:
            store.check_name(contents, save, team.id, seeds.tolist())
        entry = Entry(team, composing.evaluate(contents, team, seeds, trust_env))
        scored = ScoredTeam(entry, contents, save)
        if save is not None:
            store.save_team(self.path, save, entry, contents)
            self.saved[save] = scored
        return scored

    def _complete(self, kind: str, prefix: str, ids: Iterable[str]) -> str:
        prefix = prefix.strip().lower()
        matches = [full for full in ids if prefix and full.startswith(prefix)]
        if len(matches) > 1:
            raise InputError(f"{prefix!r} could be any of the {kind}s {', '.join(matches[:8])}")
        if not matches:
            raise InputError(
                f"{self.path} has no {kind} {prefix!r} at generation {self.generation}; "
                "`maple-evo inspect` lists what it holds now"
            )
        return matches[0]

    def reference_warning(self) -> str | None:
        """Why the hypervolume is zero, if it is."""
        signs = EnvSpec(**self._contents.spec).signs
        beats = np.array([signs * (team.returns - self.reference_point) > 0 for team in self.teams])
        if beats.all(axis=1).any():
            return None
        names = np.array(self.objectives)
        never = ", ".join(names[~beats.any(axis=0)])
        where = f"on {never}" if never else f"on all of {', '.join(names)} at once"
        return f"hypervolume is 0: no team beats the reference point {self.reference_point} {where}"

    def summary(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return {
            "objectives": self.objectives,
            "directions": self.directions,
            "reference_point": self.reference_point,
            "hypervolume": self.hypervolume,
            "generation": self.generation,
            "env_steps": self.env_steps,
            "report_steps": self.report_steps,
            "teams": [team.summary() for team in self.teams],
            **({"best": self.best.summary()} if self.best else {}),
            "saved": [team.summary() for team in self.saved.values()],
        }
