"""Whether a config may continue a stored run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from maple_evo.errors import InputError

# These say where a run happens and how long it may take, not what it computes.
FREE_KEYS = (
    "budget",
    "output",
    "device",
    "evaluate_on_cpu",
    "checkpoint_seconds",
    "tensorboard",
    "env.timeout",
    "env.retries",
    "env.instances",
    "env.args.servers",
)


def check_unchanged(
    folder: str, before: Mapping[str, Any], now: Mapping[str, Any], spent: Mapping[str, float]
) -> None:
    """`before` and `now` hold a plain `config` and `spec`. `spent` is in the budget's units."""
    changes = list(_differences("", before["config"], now["config"])) or list(
        _differences("the environment's ", before["spec"], now["spec"])
    )
    for unit, limit in now["config"]["budget"].items():
        old = before["config"]["budget"][unit]
        if limit is not None and limit < spent[unit] and (old is None or limit < old):
            changes.append(f"budget.{unit}: {old} -> {limit}, and {spent[unit]:g} are spent")
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings:\n  " + "\n  ".join(changes)
            + "\nUndo the change to resume it, or set another `output` to start a new run."
        )  # fmt: skip


def _differences(prefix: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for key in {**before, **now}:
        if prefix + key in FREE_KEYS:
            continue
        if isinstance(before.get(key), dict) and isinstance(now.get(key), dict):
            yield from _differences(f"{prefix}{key}.", before[key], now[key])
            continue
        # Compared as text, so that 200 differs from 200.0, as it may for the environment.
        old, new = (
            json.dumps(side[key], sort_keys=True, ensure_ascii=False)
            if key in side
            else "(not set)"
            for side in (before, now)
        )
        if old != new:
            yield f"{prefix}{key}: {old} -> {new}"
