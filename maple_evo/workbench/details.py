"""One team or one policy in detail."""

from dataclasses import asdict
from typing import Any

from maple_evo.archive.contents import Contents
from maple_evo.archive.records import Team, lineage
from maple_evo.reuse.lookup import Source, complete, find_member


def seats(team: Team, contents: Contents) -> list[dict[str, Any]]:
    return [
        {
            "seat": seat,
            "member": member.id,
            "policy": member.policy,
            "team_preference": list(member.preference) or None,
            "origin": asdict(contents.origins[member.policy]),
        }
        for seat, member in zip(contents.spec["seats"], team.members, strict=True)
    ]


def policy(source: Source, name: str) -> dict[str, Any]:
    """By its own id, or that of a member that plays it."""
    contents = source.contents
    if ":" in name:
        policy_id = find_member([source], name)[1].policy
    else:
        known = {key: key for key in contents.origins}
        known |= {key: member.policy for key, member in contents.members().items()}
        policy_id = known[complete("policy", name, known, [source])]
    serving = {
        entry.team.id: [
            seat
            for seat, member in zip(contents.spec["seats"], entry.team.members, strict=True)
            if member.policy == policy_id
        ]
        for entry in contents.entries()
    }
    return {
        "id": policy_id,
        "lineage": [
            {"id": k, **asdict(v)} for k, v in lineage([policy_id], contents.origins).items()
        ],
        "teams": [{"id": team, "seats": at} for team, at in serving.items() if at],
    }
