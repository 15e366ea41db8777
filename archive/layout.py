"""`archive.h5`, field by field, as docs/archive.md describes it."""

import json
from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np

from maple_evo.archive.contents import Contents, Entry
from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Origin, Scores, Team

FORMAT = "maple-evo archive"
FORMAT_VERSION = 1

_ATTRIBUTES = (
    "objectives", "directions", "reference_point", "hypervolume", "generation", "env_steps",
    "report_steps", "config_folder",
)  # fmt: skip
_DOCUMENTS = ("config", "spec", "versions")


def _text(values: Sequence[Any]) -> Any:
    return np.array(values, dtype=h5py.string_dtype())


def _strings(dataset: h5py.Dataset) -> list[Any]:
    return dataset.asstr()[()].tolist()


def write(file: h5py.File, contents: Contents) -> None:
    file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
    file.attrs.update({name: getattr(contents, name) for name in _ATTRIBUTES})
    for name in _DOCUMENTS:
        file[name] = json.dumps(getattr(contents, name))
    file.create_group("history", track_order=True).update(contents.history)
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
    policies, origins = [contents.policies[i] for i in ids], [contents.origins[i] for i in ids]
    file.create_group("policies").update(
        id=_text(ids),
        architecture=_text([policy.architecture.model_dump_json() for policy in policies]),
        size=[len(policy.weights) for policy in policies],
        weights=np.concatenate([policy.weights for policy in policies]),
        kind=_text([origin.kind for origin in origins]),
        anchor=[origin.anchor for origin in origins],
        generation=[origin.generation for origin in origins],
        parent=_text([origin.parent for origin in origins]),
    )


def _write_teams(group: h5py.Group, entries: Sequence[Entry]) -> None:
    group.update(
        team_id=_text([entry.team.id for entry in entries]),
        members=_text([[member.id for member in entry.team.members] for entry in entries]),
        returns=[entry.scores.mean for entry in entries],
        stderr=[entry.scores.stderr for entry in entries],
        episodes=[entry.scores.episodes for entry in entries],
    )
    for name in ("task", "success", "agent_returns", "agent_preferences"):
        group[name] = [getattr(entry.scores, name).mean(axis=0, dtype=float) for entry in entries]
    pooled = Scores.pooled([entry.scores for entry in entries])
    group.create_group("per_episode").update(pooled.columns())


def read(file: h5py.File, weights: bool) -> Contents:
    members = _read_members(file["members"])
    saved = {}
    if "saved" in file:
        entries = _read_teams(file["saved"], members)
        saved = dict(zip(_strings(file["saved/name"]), entries, strict=True))
    group = file["policies"]
    origins = map(
        Origin,
        _strings(group["kind"]),
        group["anchor"][()].tolist(),
        group["generation"][()].tolist(),
        _strings(group["parent"]),
    )
    return Contents(
        **{name: np.asarray(file.attrs[name]).tolist() for name in _ATTRIBUTES},
        **{name: json.loads(file[name][()]) for name in _DOCUMENTS},
        history={name: column[()] for name, column in file["history"].items()},
        front=_read_teams(file["front"], members),
        best=_read_teams(file["best"], members)[0] if "best" in file else None,
        saved=saved,
        policies=_read_policies(group) if weights else {},
        origins=dict(zip(_strings(group["id"]), origins, strict=True)),
    )


def _read_members(group: h5py.Group) -> dict[str, Member]:
    members = map(
        Member,
        _strings(group["policy"]),
        group["role"][()].tolist(),
        group["agent"][()].tolist(),
        [tuple(row[~np.isnan(row)].tolist()) for row in group["preference"][()]],
    )
    return {member.id: member for member in members}


def _read_teams(group: h5py.Group, members: dict[str, Member]) -> list[Entry]:
    cuts = np.cumsum(group["episodes"][()])[:-1]
    columns = {name: np.split(values[()], cuts) for name, values in group["per_episode"].items()}
    return [
        Entry(
            Team(tuple(members[member] for member in lineup)),
            Scores(**{name: parts[row] for name, parts in columns.items()}),
        )
        for row, lineup in enumerate(_strings(group["members"]))
    ]


def _read_policies(group: h5py.Group) -> dict[str, Policy]:
    weights = np.split(group["weights"][()], np.cumsum(group["size"][()])[:-1])
    architectures = map(Architecture.model_validate_json, _strings(group["architecture"]))
    policies = {policy.id: policy for policy in map(Policy, architectures, weights)}
    if list(policies) != _strings(group["id"]):
        raise ValueError("a policy's weights do not match its id")
    return policies
