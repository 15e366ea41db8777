"""An archived team acting on PettingZoo dicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maple_evo.archive.contents import Contents
from maple_evo.archive.records import Team
from maple_evo.envs.coder import Coder, MisfitError
from maple_evo.envs.contract import Step
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.reuse.seat_check import check_seats
from maple_evo.rl_inner.rollouts.forward import Choices, Exploration
from maple_evo.rl_inner.rollouts.sides import Lineup, Side


class TeamActor:
    def __init__(self, team: Team, contents: Contents) -> None:
        self._spec = spec = EnvSpec(**contents.spec)
        self._seats = {name: seat for seat, name in enumerate(spec.seats)}
        coders = [Coder(role) for role in contents.spec["roles"]]
        self._coders = [coders[role] for role in spec.seat_roles]
        check_seats(team, spec, contents.policies)
        self._lineup = Lineup.of(team.members, contents.policies)
        self.reset()

    def reset(self) -> None:
        choices = Choices.blank(self._spec, np.zeros(1, np.int64), Exploration())
        self._side = Side(self._lineup, choices)

    def __call__(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None
    ) -> dict[Any, Any]:
        spec, step, seats = self._spec, Step.blank(self._spec, 1), {}
        for agent, observation in observations.items():
            if str(agent) not in self._seats:
                raise InputError(
                    f"there is no seat {agent!r}; the seats are {', '.join(spec.seats)}"
                )
            seat = seats[agent] = self._seats[str(agent)]
            coder = self._coders[seat]
            if coder.mask_place == "info" and infos is None:
                raise InputError("this environment's masks are in `info`: act(observations, infos)")
            try:
                coder.observe(observation, step.observations[0, seat])
                coder.mask(observation, (infos or {}).get(agent), step.masks[0, seat])
            except MisfitError as error:
                raise InputError(f"{agent} {error}") from None
            step.alive[0, seat] = True
        self._side.decide(step.observations, step.masks, step.alive)
        unit, masks = self._side.choices.actions[0], step.masks[0]
        return {
            agent: self._coders[seat].actions(unit[seat, None], masks[seat, None])[0]
            for agent, seat in seats.items()
        }
