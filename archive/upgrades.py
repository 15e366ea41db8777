"""Turns what earlier formats stored into today's, in memory.

Format 2 added a task's `metrics`, MAPLE's `archive` and a baseline's `preference`. Format 3 added
MAPLE's presets, and shared and averaged learners. Format 4 added failures, each objective's rule,
the environment's fingerprint, `env.discount`, `env.roles`, and a checkpoint's separate `identity`.
Format 5 added `width`, with learners' replicas and MAPLE's `overlap`. Format 6 added a policy's
perception, with learners' `memory` and `convolve`.
"""

from typing import Any, NamedTuple

import h5py
import numpy as np

from maple_evo.archive.records import Team
from maple_evo.archive.state import Tree


class _Group(NamedTuple):
    """Methods or learners whose stored settings changed in the same way."""

    names: tuple[str, ...]  # ours, as of the format before the change
    inherited_key: str  # which only they, and so a user's subclasses of them, have

    def has(self, settings: Tree) -> bool:
        """A user's class is named `module:attribute`, and opening a run never imports it."""
        if ":" in settings["name"]:
            return self.inherited_key in settings
        return settings["name"] in self.names


_MAPLE = _Group(("maple",), "refresh")
_POPULATIONS = _Group(
    ("pcma", "ippo", "mappo", "momappo", "maddpg", "sac", "pcma-sac", "td3-nsga2", "mo-aim", "mrl"),
    "teams",
)
_OFF_POLICY = _Group(("td3", "maddpg", "sac", "pcma-sac", "td3-nsga2"), "policy_delay")
_TD3 = _Group(("td3",), "target_noise")
_ON_POLICY = _Group(("pcma", "ippo", "mappo", "momappo", "mo-aim", "mrl"), "minibatches")


def documents(stored: Tree, version: int) -> Tree:
    """`stored` has a `config` and a `spec`."""
    steps = (_documents_to_2, _documents_to_3, _documents_to_4, _documents_to_5, _documents_to_6)
    for upgrade in steps[version - 1 :]:
        upgrade(stored)
    return stored


def _documents_to_2(stored: Tree) -> None:
    stored["spec"]["metrics"] = []
    method = stored["config"]["method"]
    if _MAPLE.has(method):
        method.setdefault("archive", True)
    if _POPULATIONS.has(method):
        method.setdefault("preference", None)


def _documents_to_3(stored: Tree) -> None:
    """MAPLE was the paper's, and no learner was shared or averaged."""
    method = stored["config"]["method"]
    if _MAPLE.has(method):
        paper = {"preset": "paper", "lessons": 1, "renewals": 0, "scouts": 0, "heats": 0}
        stored["config"]["method"] = paper | method
    if _OFF_POLICY.has(method):  # a baseline, whose learner's keys stand among its own
        method.setdefault("average", 0.0)
    for learner in _learners(method):
        if _OFF_POLICY.has(learner):
            learner.setdefault("average", 0.0)
        if _TD3.has(learner):
            learner.setdefault("shared", False)


def _learners(method: Tree) -> list[Tree]:
    learners = method.get("learner", [])
    return learners if isinstance(learners, list) else [learners]


def _documents_to_4(stored: Tree) -> None:
    """One rule held for all objectives, every value from `info` was summed over its steps, and TD3
    learned from each agent's own rewards."""
    spec, env, method = stored["spec"], stored["config"]["env"], stored["config"]["method"]
    if _MAPLE.has(method):
        method.update(exploring_share=0.0, candidate_steps=0)
    for learner in filter(_TD3.has, _learners(method)):
        learner["credit"] = "own"
    stored["fingerprint"] = None
    stored["config"]["report_share"] = 0.0
    spec["rules"] = [spec["aggregate"]] * len(spec["objectives"])
    env["task_total"] = "sum" if env.get("task") else None
    for objective in env["objectives"] or ():
        from_info = (objective["from"] or "").startswith("info.")
        objective.update(aggregate=None, total="sum" if from_info else None)


def _documents_to_5(stored: Tree) -> None:
    """Every learner was alone. Early runs of format 4 also lack a discount and roles."""
    config = stored["config"]
    config["env"].setdefault("discount", 1.0)
    config["env"].setdefault("roles", None)
    stored["spec"].setdefault("discount", 1.0)
    config["width"], method = 1, config["method"]
    if _MAPLE.has(method):
        method["overlap"] = False
    for settings in (method, *_learners(method)):
        if _ON_POLICY.has(settings) or (_TD3.has(settings) and settings.get("credit") == "team"):
            settings["replicas"] = 1


def _documents_to_6(stored: Tree) -> None:
    """No policy had a memory, and images were flattened."""
    method = stored["config"]["method"]
    for settings in (method, *_learners(method)):
        if _ON_POLICY.has(settings) or _OFF_POLICY.has(settings):
            settings.setdefault("memory", False)
            settings.setdefault("convolve", False)


def attributes(stored: Tree, version: int) -> Tree:
    return (
        stored if version >= 4 else stored | {"config_file": "", "hypervolume_is_estimate": False}
    )


def unquoted_history(group: h5py.Group, prefix: str = "") -> Tree:
    """Before format 4, a `/` in a column's name made a group."""
    columns: Tree = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            columns |= unquoted_history(item, f"{prefix}{name}/")
        else:
            columns[prefix + name] = item[()]
    return columns


def teams(group: Any, version: int) -> Any:
    """An archive's `front`, `best` or `saved`."""
    if version >= 4:
        return group
    count = len(group["team_id"])
    episodes = dict(group["per_episode"])
    episodes |= _new_columns(episodes)
    added: Tree = {"failures": np.zeros(count, np.int64), "cut_off": np.zeros(count, np.int64)}
    if version < 2:
        added |= dict.fromkeys(("metrics", "metrics_stderr"), np.zeros((count, 0)))
    return {**group, **added, "per_episode": episodes}


def _new_columns(scores: Tree) -> Tree:
    """The columns of format 4 that a set of scores lacks."""
    episodes, objectives = scores["returns"].shape
    columns = {
        "metrics": np.zeros((episodes, 0)),
        "failed": np.zeros(episodes, np.bool_),
        "cut_off": np.zeros(episodes, np.bool_),
        "tallies": np.zeros((episodes, 0, objectives + 1)),
    }
    return {name: column for name, column in columns.items() if name not in scores}


def checkpoint(parts: Tree, version: int) -> Tree:
    if version < 4:
        parts = _checkpoint_to_4(parts, version)
    elif "identity" in parts:
        documents(parts["identity"], version)
    if version < 5:
        _checkpoint_to_5(parts)
    return parts


def _checkpoint_to_5(parts: Tree) -> None:
    """The journal held its learners' states itself."""
    engine = parts.get("engine", {})
    if "pace" in engine:
        engine["pace"]["ahead"] = None
    if explorers := engine.get("method", {}).get("explorers"):
        explorers["last_returns"] = explorers.pop("first_returns")
    if lessons := parts.get("lessons"):
        for block, state in enumerate(lessons.pop("learners")):
            parts[f"lessons_block{block}"] = state
        for taught in lessons["taught"]:
            for _, anchors in taught:
                anchors["findings"] = None


def _checkpoint_to_4(parts: Tree, version: int) -> Tree:
    engine = documents(parts["engine"], version)
    if _MAPLE.has(engine["config"]["method"]):
        engine["method"]["selection_steps"] = 0
        engine["method"].setdefault("scouts", {})
    for block in parts.values():
        if "replay" in block and "updates" in block:  # an off-policy learner's
            block.setdefault("average", None)
    _add_columns(engine)
    identity = {name: engine.pop(name) for name in ("config", "spec", "fingerprint")}
    identity["seconds"] = engine["ledger"]["rows"][-1]["seconds"]
    engine["ledger"] = _ledger_to_4(engine["ledger"], identity["config"]["report_episodes"])
    engine["pace"] = {"longest": 0, "typical": 0.0, "lesson": 0, "has_chance": True}
    return parts | {"identity": identity}


def _ledger_to_4(ledger: Tree, episodes: int) -> Tree:
    """Earlier fronts were not kept, so the reference point can no longer move."""
    teams = {Team.restored(team).id: team for team in ledger["front"] + ledger["best"]}
    return {
        "protocol": [episodes, 0.0],
        "history": {"rows": ledger["rows"], "reference_point": ledger["reference_point"]},
        "held_out": {
            "scores": [[team, ledger["held_out"][name]] for name, team in teams.items()],
            "nominees": ledger["front"],
            "best": ledger["best"],
            "retired": [],
            "untried": [],
            "has_chance": True,
        },
        "evidence": None,
    }


def _add_columns(node: object) -> None:
    """Gives every set of scores under `node` the columns that it lacks."""
    if isinstance(node, dict) and {"seeds", "returns", "agent_preferences"} <= node.keys():
        node.update(_new_columns(node))
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _add_columns(child)
