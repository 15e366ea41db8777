"""The methods and learners that a config can name. Any other is named `module:attribute`."""

import pkgutil
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationInfo

from maple_evo.envs.importing import import_attribute
from maple_evo.envs.registry import MOMALAND, TASKS
from maple_evo.envs.settings import Settings, nearest

METHODS = {"maple": "maple_evo.methods.maple_settings:MapleSettings"}
LEARNERS = {"td3": "maple_evo.rl_inner.td3:Td3Settings"}

S = TypeVar("S", bound=Settings)


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """What `maple-evo list` shows."""

    def entry(name: str, summary: str, extra: str | None = None) -> dict[str, Any]:
        return {"name": name, "extra": extra, "summary": summary}

    def described(known: dict[str, str]) -> list[dict[str, Any]]:
        return [entry(name, pkgutil.resolve_name(path).__doc__) for name, path in known.items()]

    adapted = [
        entry(f"{MOMALAND}NAME", "A MOMAland environment, such as catch_v0", "momaland"),
        entry("module:factory", "Your own PettingZoo parallel environment"),
    ]
    return {
        "tasks": [entry(*task) for task in TASKS.items()] + adapted,
        "methods": described(METHODS),
        "learners": described(LEARNERS),
    }


def choose(given: Any, info: ValidationInfo, known: dict[str, str], base: type[S]) -> S:
    """Validate a name, or a mapping with a name, against the settings of what it names.

    A mapping without a name means the first of `known`.
    """
    if isinstance(given, base):
        return given
    given = {"name": given} if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise ValueError("should be a name, or a mapping with `name` and its settings")
    name = str(given.get("name", next(iter(known))))
    if name in known:
        kind = pkgutil.resolve_name(known[name])
    elif ":" in name:
        try:
            kind = import_attribute(name, (info.context or {}).get("folder", Path.cwd()))
        except LookupError as error:
            raise ValueError(str(error)) from None
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise ValueError(f"{name} is not a subclass of {base.__name__}")
    else:
        raise ValueError(f"there is no {name!r}; the nearest is {nearest(name, known)!r}")
    return kind.model_validate({**given, "name": name}, context=info.context)
