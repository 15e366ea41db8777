"""Turns what earlier formats stored into today's, in memory.

Format 2 added a task's `metrics`, and the settings below.
"""

from typing import Any

import numpy as np

Tree = dict[str, Any]
MAPLE_AS_IN_1: Tree = {}


def documents(stored: Tree, version: int) -> Tree:
    """`stored` has a `config` and a `spec`."""
    if version < 2:
        stored["spec"]["metrics"] = []
        if stored["config"]["method"]["name"] == "maple":
            stored["config"]["method"] |= MAPLE_AS_IN_1
    return stored


def teams(group: Any, version: int) -> Any:
    """An archive's `front`, `best` or `saved`."""
    if version >= 2:
        return group
    each, none = group["per_episode"], np.zeros((len(group["team_id"]), 0))
    episodes = {**each, "metrics": np.zeros((len(each["seeds"]), 0))}
    return {**group, "metrics": none, "metrics_stderr": none, "per_episode": episodes}


def checkpoint(parts: Tree, version: int) -> Tree:
    if version < 2:
        _add_columns(documents(parts["engine"], version))
    return parts


def _add_columns(node: Any) -> None:
    """To every set of scores."""
    if isinstance(node, dict) and {"seeds", "returns", "agent_preferences"} <= node.keys():
        node["metrics"] = np.zeros((len(node["seeds"]), 0))
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _add_columns(child)
