"""Whether a config may continue a stored run, and with which settings."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from maple_evo.archive.state import Tree
from maple_evo.config.load import load_config
from maple_evo.config.schema import Config
from maple_evo.envs.credentials import is_secret_key, without_secrets
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError

# These say where a run happens, how long it may take and how it reports, not what it learns.
FREE_KEYS = (
    "budget",
    "output",
    "device",
    "evaluate_on_cpu",
    "checkpoint_seconds",
    "tensorboard",
    "report_episodes",
    "report_share",
    "env.timeout",
    "env.retries",
    "env.instances",
    "env.args.servers",
)
# These are never taken from a stored run. The first three belong to one launch, and the arguments
# of the user's code are theirs alone.
LAUNCH_KEYS = ("output", "device", "evaluate_on_cpu", "env.args")
COLUMNS = {"steps": "env_steps", "generations": "generation"}


def written(config: Config) -> Tree:
    """The keys that the user gave."""
    return config.model_dump(by_alias=True, serialize_as_any=True, exclude_unset=True, mode="json")


def with_stored_width(config: Config, stored: Tree) -> Config:
    """`auto` follows the cores of a run's first launch."""
    if config.width != "auto":
        return config
    return config.model_copy(update={"width": stored["width"]})


def continued(config: Config, stored: Tree, folder: Path) -> Config:
    """With the stored run's value for every setting that the user did not write."""
    given = written(with_stored_width(config, stored))
    merged = _merged("", given, stored) | {"budget": given.get("budget", stored["budget"])}
    if config.report_episodes:
        merged["report_share"] = config.final_share
    return load_config(merged, folder=folder, label=f"the run in {config.output}")[0]


def _merged(path: str, given: Any, stored: Any) -> Any:
    if isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        return [_merged(path, *pair) for pair in zip(given, stored, strict=True)]
    if not (isinstance(given, dict) and isinstance(stored, dict)):
        return given
    if given.get("name") != stored.get("name"):
        return given
    merged = dict(given)
    for key, value in stored.items():
        if path + key in LAUNCH_KEYS:
            continue
        if key in given:
            merged[key] = _merged(f"{path}{key}.", given[key], value)
        elif key != "learner" or ":" not in json.dumps(_names(value)):  # that would import code
            merged[key] = value
    return merged


def _names(learners: Tree | list[Tree]) -> list[str]:
    return [each["name"] for each in (learners if isinstance(learners, list) else [learners])]


def kept_settings(config: Config, resumed: Config, spec: EnvSpec, cores: int) -> list[str]:
    """Those that a resume took from the stored run, where a new run would have had others."""
    try:
        fresh = config.resolved(spec, cores).plain()
    except InputError:
        return []
    return [f"{key} {new}" for key, _, new in _differences("", fresh, resumed.plain())]


def check_unchanged(folder: str, before: Tree, now: Tree, last_row: Mapping[str, float]) -> None:
    """`before` and `now` are plain configs. `last_row` is that of the run's history, if any."""
    before = before | {"env": before["env"] | {"args": without_secrets(before["env"]["args"])}}
    changes = [f"{key}: {old} -> {new}" for key, old, new in _differences("", before, now)]
    for unit, limit in now["budget"].items() if last_row else ():
        old = before["budget"][unit]
        spent = last_row[COLUMNS[unit]] if unit in COLUMNS else last_row["seconds"] / 60
        if limit is not None and limit < spent and (old is None or limit < old):
            changes.append(f"budget.{unit}: {old} -> {limit}, and {spent:g} are spent")
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings:\n  " + "\n  ".join(changes)
            + "\nUndo the change to resume it, or set another `output` to start a new run."
        )  # fmt: skip


def _differences(prefix: str, before: Tree, now: Tree) -> Iterator[tuple[str, str, str]]:
    """-> each key, with both of its values as text"""
    for key in {**before, **now}:
        old, new, path = before.get(key), now.get(key), prefix + key
        if path in FREE_KEYS:
            continue
        if path == "env.objectives" and old and new and len(old) == len(new):
            old, new = (
                dict(zip(map(str, range(len(old))), side, strict=True)) for side in (old, new)
            )
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(f"{path}.", old, new)
            continue
        # Compared as text, so that 200 differs from 200.0, as it may for the environment.
        old_text, new_text = (
            json.dumps(side[key], sort_keys=True, ensure_ascii=False)
            if key in side
            else "(not set)"
            for side in (before, now)
        )
        is_secret = is_secret_key(key) and "${" in old_text and "${" in new_text
        says_the_default = key in ("total", "task_total") and ".args." not in path and new == "sum"
        if old_text != new_text and not is_secret and not (says_the_default and old is None):
            yield path, old_text, new_text
