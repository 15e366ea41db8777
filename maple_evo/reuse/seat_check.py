"""Whether a stored team fits the seats that it is to play in."""

from collections.abc import Mapping

from maple_evo.archive.errors import ArchiveError
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Team
from maple_evo.envs.spec import EnvSpec


def check_seats(team: Team, spec: EnvSpec, policies: Mapping[str, Policy]) -> None:
    """The kernels check no bounds, so a damaged archive must not reach them."""
    objectives = len(spec.objectives)
    fits = len(team.members) == len(spec.seats)
    for role, member in zip(spec.seat_roles, team.members, strict=False):
        network = policies[member.policy].architecture
        seat = spec.roles[role]
        fits &= (network.observed, network.sizes[-1]) == (seat.observation_size, seat.actions.size)
        if network.objectives:
            fits &= network.objectives == len(member.preference) == objectives
    if not fits:
        raise ArchiveError(f"the archive is damaged: team {team.id} does not fit its seats")
