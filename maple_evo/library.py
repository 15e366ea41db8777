"""The policies that a run still refers to."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Origin


class Library:
    def __init__(self) -> None:
        self.policies: dict[str, Policy] = {}
        self.origins: dict[str, Origin] = {}

    def add(self, policy: Policy, origin: Origin) -> None:
        self.policies.setdefault(policy.id, policy)
        self.origins.setdefault(policy.id, origin)

    def keep(self, members: Iterable[Member]) -> None:
        for unused in self.policies.keys() - {member.policy for member in members}:
            del self.policies[unused], self.origins[unused]

    def state(self) -> dict[str, Any]:
        return {
            name: {
                "architecture": policy.architecture.model_dump(),
                "weights": policy.weights,
                "origin": asdict(self.origins[name]),
            }
            for name, policy in self.policies.items()
        }

    def restore(self, state: dict[str, Any]) -> None:
        for stored in state.values():
            policy = Policy(Architecture(**stored["architecture"]), stored["weights"])
            self.add(policy, Origin(**stored["origin"]))
