"""`archive.h5`, field by field, as docs/archive.md describes it."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any
from urllib.parse import quote, unquote

import h5py
import numpy as np
from numpy.typing import NDArray

from maple_evo.archive import upgrades
from maple_evo.archive.contents import Contents, Entry, Means
from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Origin, Scores, Team, lineage

FORMAT = "maple-evo archive"
FORMAT_VERSION = 6

_ATTRIBUTES = (
    "objectives", "directions", "reference_point", "hypervolume", "generation", "env_steps",
    "report_steps", "config_folder", "config_file", "hypervolume_is_estimate",
)  # fmt: skip
_NAMELESS = "%"
_DOCUMENTS = ("config", "spec", "fingerprint", "versions")


def _text(values: Sequence[object]) -> NDArray[np.object_]:
    return np.array(values, dtype=h5py.string_dtype())


def _strings(dataset: h5py.Dataset) -> list[Any]:
    return dataset.asstr()[()].tolist()


def _dataset_name(name: str) -> str:
    """To HDF5, `/` makes a group, and `.` or nothing is the group itself. `unquote` undoes this."""
    if name in ("", "."):
        return {"": _NAMELESS, ".": "%2E"}[name]
    return re.sub(r"[%/\x00]", lambda match: quote(match[0], safe=""), name)


def write(file: h5py.File, contents: Contents) -> None:
    file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
    file.attrs.update({name: getattr(contents, name) for name in _ATTRIBUTES})
    for name in _DOCUMENTS:
        file[name] = json.dumps(getattr(contents, name))
    history = file.create_group("history", track_order=True)
    for name, column in contents.history.items():
        history[_dataset_name(name)] = column
    _write_teams(file.create_group("front"), contents.front)
    if contents.best:
        _write_teams(file.create_group("best"), [contents.best])
    if contents.saved:
        _write_teams(file.create_group("saved"), list(contents.saved.values()))
        file["saved/name"] = _text(list(contents.saved))

    members = list(contents.members().values())
    preferences = np.full((len(members), len(contents.objectives)), np.nan)
    for row, member in zip(preferences, members, strict=True):
        row[: len(member.preference)] = member.preference
    file.create_group("members").update(
        id=_text([member.id for member in members]),
        policy=_text([member.policy for member in members]),
        role=[member.role for member in members],
        agent=[member.agent for member in members],
        preference=preferences,
    )

    ids = list(dict.fromkeys(member.policy for member in members))
    policies = [contents.policies[name] for name in ids]
    _write_origins(file.create_group("policies"), {name: contents.origins[name] for name in ids})
    file["policies"].update(
        architecture=_text([policy.architecture.model_dump_json() for policy in policies]),
        size=[len(policy.weights) for policy in policies],
        weights=np.concatenate([policy.weights for policy in policies]),
    )
    held = set(ids)
    ancestors = {
        name: origin for name, origin in lineage(ids, contents.origins).items() if name not in held
    }
    _write_origins(file.create_group("ancestors"), ancestors)


def _write_origins(group: h5py.Group, origins: dict[str, Origin]) -> None:
    group["id"] = _text(list(origins))
    for field in fields(Origin):
        values = [getattr(origin, field.name) for origin in origins.values()]
        group[field.name] = np.array(values, np.int64) if field.type is int else _text(values)


def _write_teams(group: h5py.Group, entries: Sequence[Entry]) -> None:
    group["team_id"] = _text([entry.team.id for entry in entries])
    group["members"] = _text([[member.id for member in entry.team.members] for entry in entries])
    group.update({name: [getattr(e.means, name) for e in entries] for name in Means._fields})
    columns = Scores.pooled([entry.scores for entry in entries]).columns()
    del columns["failed"]  # only finished episodes are kept
    group.create_group("per_episode").update(columns)


def read(file: h5py.File, brief: bool) -> Contents:
    """`brief` leaves out weights and single episodes, which are nearly all of the file."""
    members = _read_members(file["members"])
    version = file.attrs["format_version"]
    documents = {name: json.loads(file[name][()]) for name in _DOCUMENTS if name in file}
    attributes = upgrades.attributes(dict(file.attrs), version)
    teams = {
        name: _read_teams(upgrades.teams(file[name], version), members, brief)
        for name in ("front", "best", "saved")
        if name in file
    }
    names = _strings(file["saved/name"]) if "saved" in teams else []
    return Contents(
        **{name: np.asarray(attributes[name]).tolist() for name in _ATTRIBUTES},
        **upgrades.documents(documents, version),
        history=_read_history(file["history"], version),
        front=teams["front"],
        best=teams["best"][0] if "best" in teams else None,
        saved=dict(zip(names, teams.get("saved", ()), strict=True)),
        policies={} if brief else _read_policies(file["policies"]),
        origins=_read_origins(file["ancestors"]) | _read_origins(file["policies"]),
    )


def _read_history(group: h5py.Group, version: int) -> dict[str, Any]:
    if version < 4:
        return upgrades.unquoted_history(group)
    return {"" if name == _NAMELESS else unquote(name): group[name][()] for name in group}


def _read_origins(group: h5py.Group) -> dict[str, Origin]:
    columns = [
        group[field.name][()].tolist() if field.type is int else _strings(group[field.name])
        for field in fields(Origin)
    ]
    return dict(zip(_strings(group["id"]), map(Origin, *columns), strict=True))


def _read_members(group: h5py.Group) -> dict[str, Member]:
    members = map(
        Member,
        _strings(group["policy"]),
        group["role"][()].tolist(),
        group["agent"][()].tolist(),
        [() if math.isnan(row[0]) else tuple(row) for row in group["preference"][()].tolist()],
    )
    return {member.id: member for member in members}


def _read_teams(group: Any, members: dict[str, Member], brief: bool) -> list[Entry]:
    teams = [Team(tuple(members[name] for name in row)) for row in _strings(group["members"])]
    columns = [group[name][()] for name in Means._fields]
    means = map(Means, *(column.tolist() if column.ndim == 1 else column for column in columns))
    episodes: Iterable[Scores | None] = [None] * len(teams)
    if not brief:
        cuts = np.cumsum(group["episodes"][()])[:-1]
        stored = {name: column[()] for name, column in group["per_episode"].items()}
        stored["failed"] = np.zeros(len(stored["seeds"]), np.bool_)
        parts = [np.split(stored[field.name], cuts) for field in fields(Scores)]
        episodes = map(Scores, *parts)
    return [Entry(*row) for row in zip(teams, means, episodes, strict=True)]


def _read_policies(group: h5py.Group) -> dict[str, Policy]:
    weights = np.split(group["weights"][()], np.cumsum(group["size"][()])[:-1])
    architectures = map(Architecture.model_validate_json, _strings(group["architecture"]))
    policies = {policy.id: policy for policy in map(Policy, architectures, weights)}
    if list(policies) != _strings(group["id"]):
        raise ValueError("a policy's weights do not match its id")
    return policies
