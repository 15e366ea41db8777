"""A finished run's result: its teams on the episodes that all of a study's runs share."""

import json
from contextlib import closing
from typing import Any, TypedDict

from maple_evo.archive import store
from maple_evo.archive.durable import replace_file
from maple_evo.config.changes import FREE_KEYS
from maple_evo.rl_inner.rollout import Match
from maple_evo.study.plan import Run, Study
from maple_evo.workbench.arena import Arena, fresh_seeds

RESULT = "result.json"
CURVES = ("env_steps", "hypervolume", "task", "success")


class Result(TypedDict):
    """Returns are in the user's own signs."""

    asked: dict[str, Any]
    spec: dict[str, Any]
    episodes: int
    front: list[list[float]]
    best: dict[str, float]  # that team's figures, where there is one
    curves: dict[str, list[float]]
    steps: int
    seconds: float  # of one processor


def asked(study: Study, run: Run) -> dict[str, Any]:
    """All that a result depends on, without defaults, so that it outlasts a change of those."""
    config = run.config.model_dump(by_alias=True, serialize_as_any=True, exclude_unset=True)
    kept = {key: value for key, value in config.items() if key == "budget" or key not in FREE_KEYS}
    return json.loads(json.dumps(kept | {"episodes": study.settings.episodes}))


def stored(study: Study, run: Run) -> Result | None:
    path = run.folder / RESULT
    result = json.loads(path.read_bytes()) if path.exists() else None
    return result if result and result["asked"] == asked(study, run) else None


def score(study: Study, run: Run, processor_share: float) -> None:
    """The teams are those that the run reported. No choice of its has touched these episodes."""
    contents = store.read(run.folder / store.FILE_NAME)
    episodes = study.settings.episodes or (1000 if contents.spec["native"] else 32)
    seeds, best = fresh_seeds(contents, episodes, seed=0), {}
    teams = list(dict.fromkeys(e.team for e in [*contents.front, *filter(None, [contents.best])]))
    with closing(Arena(contents, trust_env=True)) as arena:
        scores = arena.play([Match(team, seeds) for team in teams], contents.policies)
    if contents.best:
        own = scores[teams.index(contents.best.team)]
        best["task"] = float(own.task.mean())
        best |= {"success": float(own.success.mean())} if arena.spec.has_success else {}
        best["reward"] = sum(own.signed(arena.spec.signs).merit)
        returns = zip(arena.spec.objective_names, own.mean.tolist(), strict=True)
        best |= {f"return_{name}": value for name, value in returns}
        best |= zip(arena.spec.metrics, own.metrics.mean(axis=0).tolist(), strict=True)
    result = Result(
        asked=asked(study, run),
        spec=contents.spec,
        episodes=episodes,
        front=[own.mean.tolist() for own in scores[: len(contents.front)]],
        best=best,
        curves={
            name: contents.history[name].tolist() for name in CURVES if name in contents.history
        },
        steps=contents.env_steps,
        seconds=float(contents.history["seconds"][-1]) * processor_share,
    )
    replace_file(run.folder / RESULT, json.dumps(result).encode())
