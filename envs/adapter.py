"""A PettingZoo environment behind the batched contract.

One instance plays one episode at a time, which has the global generators to itself. `together`
plays several at once.
"""

import itertools
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.coder import Coder, MisfitError
from maple_evo.envs.contract import Step
from maple_evo.envs.generators import lent_generators
from maple_evo.envs.guard import Ending, Guard, Guarded, TeamFaultError
from maple_evo.envs.payer import Payer
from maple_evo.envs.probe import Probe
from maple_evo.envs.random_play import STYLES, Style, explore
from maple_evo.envs.rewards import RewardReader, Rewards
from maple_evo.envs.seats import check_api, describe, seat_order
from maple_evo.envs.settings import STEP_LIMIT, EnvSettings, ObjectiveSettings
from maple_evo.envs.simultaneous import ByAgent, Outcome, Simultaneous
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.envs.together import Together
from maple_evo.envs.turns import Turns
from maple_evo.envs.wrappers import without_conversion

T = TypeVar("T")
# Whether a fault is a team's own is decided by whether any of these finishes the same seed.
WITNESSES: tuple[Style, ...] = ("middle", "lowest", "highest", "random")
EVERYONE = "__all__"  # RLlib's key, in terminations or truncations, for the whole episode


class Adapter(Guarded):
    capacity = 1
    together: Together | None = None

    def __init__(
        self,
        first: Any,
        make: Callable[[], Any],
        settings: EnvSettings,
        guard: Guard,
        like: EnvSpec | None = None,
    ) -> None:
        """`first` is an instance from `make`, which is called again only after a fault.

        `like` is this environment's spec from another rank or an earlier launch. It gives the order
        of the seats, and all that would otherwise be found out by random play.
        """
        self.guard, self._make, self._settings, self._loan = guard, make, settings, ExitStack()
        self._like = like
        self._fault: BaseException | None = None
        self._ends_at_faults = False
        guard.once("while wrapping it", lambda: check_api(first, settings.name))
        self.agents = seat_order(first.possible_agents, like)
        self._seats = {agent: seat for seat, agent in enumerate(self.agents)}
        self._take(first)
        first = None
        if like:
            names = like.objective_names
            masks_in_info = any(role.mask == "info" for role in like.roles)
        else:
            probe = self.probe()
            names, masks_in_info = probe.objective_names(self.env), probe.masks_in_info
        objectives = settings.objectives or [ObjectiveSettings(name=name) for name in names]
        self.reward_reader = RewardReader(self.agents, objectives, complete=not settings.objectives)
        self._prepare(settings, objectives, self.reward_reader, masks_in_info)

    def _take(self, env: Any) -> None:
        self.env = without_conversion(env)
        has_turns = hasattr(self.env, "agent_iter")
        self._game = Turns(self.env, self.agents) if has_turns else Simultaneous(self.env)

    def _prepare(
        self, settings: EnvSettings, objectives: Any, rewards: Rewards, masks_in_info: bool
    ) -> None:
        read = partial(describe, self.env, self.agents, settings, objectives, masks_in_info)
        spec = self.guard.once("while reading its spaces", partial(read, self._like))
        self.spec = spec.model_copy(update={"turn_based": self._game.turn_based})
        self._limit = spec.horizon or STEP_LIMIT
        self._payer = Payer(self.agents, settings, objectives, self.spec.signs)
        self._rewards = rewards
        self._coders = [Coder(role.model_dump()) for role in spec.roles]
        self._blank = Step.blank(spec, 1)
        part, *other_parts = spec.roles[0].observation
        is_vector = not (other_parts or part.path or part.groups) and len(part.shape) == 1
        self._all_alike = all(role.has_spaces_of(spec.roles[0]) for role in spec.roles)
        is_plain = self._all_alike and is_vector and not self._coders[0].takes_masks
        self._plain_shape = part.shape if is_plain else None  # the commonest kind needs no coding

    def probe(self) -> Probe:
        """Play until the rewards have shown their form, and every key in the config has appeared.

        The adapter can then only be prepared anew.
        """
        probe = Probe(self._settings, len(self.agents))
        unread = self._settings.model_copy(update={"task": None, "success": None})
        self._prepare(unread, [ObjectiveSettings(name="probe")], probe, masks_in_info=False)

        def watch(seed: int, style: Style) -> None:
            for _ in explore(self, seed, style, script=seed):
                probe.see_infos(self._infos)
                if probe.knows_enough():
                    return

        for seed, style in enumerate(itertools.cycle(STYLES)):
            finished = self.explored(f"trying it, seed {seed}", partial(watch, seed, style))
            probe.end_episode()
            if (finished and probe.knows_enough()) or probe.gives_up():
                break
        probe.check()
        return probe

    def explored(self, what: str, play: Callable[[], object]) -> bool:
        try:
            return self.guard.explores(what, play, self.renew)
        finally:
            self._loan.close()

    def guarded(self, who: str, seed: int, play: Callable[[int], T]) -> T:
        results = []

        def attempt(seed: int) -> None:
            self._ends_at_faults = True
            try:
                results.append(play(seed))
            finally:
                self._ends_at_faults = False
            if self._fault:
                raise self._fault

        try:
            self.guard.episode(who, seed, attempt, self._others_finish, self.renew)
        except TeamFaultError:
            if not results:
                raise
        finally:
            self._loan.close()
        return results[-1]

    def _others_finish(self, seed: int) -> bool:
        def play(style: Style) -> None:
            deque(explore(self, seed, style, script=seed), maxlen=0)

        return any(
            self.guard.finishes(f"{style} play, seed {seed}", partial(play, style), self.renew)
            for style in WITNESSES
        )

    def twin(self, what: str) -> "Adapter":
        """Over another instance, under the same guard."""
        instance = self.guard.once(what, self._make)
        return Adapter(instance, self._make, self._settings, self.guard, like=self.spec)

    def return_generators(self) -> None:
        """Before the episode is over."""
        self._loan.close()

    def renew(self) -> None:
        self._loan.close()
        with suppress(Exception):
            self.env.close()
        self.env = self._fault = None  # the old instance goes before the new one comes
        del self._game
        self._take(self._make())

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        (seed,) = seeds.tolist()
        self._loan.close()
        self._loan.enter_context(lent_generators(seed))
        self.guard.watchdog.calls += 1
        self._fault, self._cut_off = None, False
        observations, infos = self._game.reset(seed, self._rewards, self._payer.see_turn)
        self._payer.reset(self.spec.rules, infos)
        self._time, self._living, self._left = 0, list[Any](), set[Any]()
        self._admit()
        if not self._living:
            raise EnvError(f"env: {self.spec.name} has no agents after its reset")
        return self._observed(self._blank.copy(), observations, infos, [])

    def step(self, actions: NDArray[np.float32]) -> Step:
        before = self._latest
        try:
            return self._step(actions)
        except (EnvError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            if not self._ends_at_faults:
                raise
            self._fault = error
            return self._crash(before, self._payer.magnitude())

    def _step(self, actions: NDArray[np.float32]) -> Step:
        given, before, step = self._decoded(actions[0]), self._living, self._blank.copy()
        if self._left:  # one that went at once may come back in this very step
            self._left.intersection_update(self._game.agents)
        self.guard.watchdog.calls += 1
        outcome = self._game.step(given)
        self._time += 1
        self._admit()
        ended = self._finish(step, outcome, before)
        self._payer.pay(step, outcome, ended)
        return self._observed(step, outcome.observations, outcome.infos, ended)

    def _crash(self, before: Step, paid: NDArray[np.float64]) -> Step:
        """The step that ends a failed episode. It is never scored. For learners, it cuts every
        agent off where it stood, and takes back as much as the episode had paid it."""
        step = self._blank.copy()
        step.observations[:] = before.observations
        step.masks[:] = before.masks
        step.truncated[:] = before.alive
        step.guide[0] = -paid
        step.objectives[0] = -paid.sum(axis=0) * self.spec.seat_weights
        return step

    def _finish(self, step: Step, outcome: Outcome, before: list[Any]) -> list[Any]:
        """Mark who was terminated or truncated in this step. -> those agents"""
        terminated, truncated = outcome.terminated, outcome.truncated
        out_of_time = self._time == self._limit
        has_news = any(terminated.values()) or any(truncated.values())
        if self._living == before and not (out_of_time or has_news):
            return []
        listed, ended = set(self._living), []
        all_terminated, all_truncated = terminated.get(EVERYONE), truncated.get(EVERYONE)
        for agent in dict.fromkeys(before + self._living):
            is_truncated = truncated.get(agent) or all_truncated
            has_vanished = agent not in listed or all_terminated
            if terminated.get(agent) or (has_vanished and not is_truncated):
                step.terminated[0, self._seats[agent]] = True
            elif is_truncated or out_of_time:
                step.truncated[0, self._seats[agent]] = True
                self._cut_off = self._cut_off or not is_truncated
            else:
                continue
            ended.append(agent)
        self._left.update(ended)
        self._living = [agent for agent in self._living if agent not in self._left]
        return ended

    def _admit(self) -> None:
        """A finished agent may linger in `agents`. It counts again only after it has been away."""
        listed = self._game.agents
        if self._left:
            self._left.intersection_update(listed)
        elif listed == self._living:
            return
        self._living = [agent for agent in listed if agent not in self._left]
        for agent in self._living:
            if agent not in self._seats:
                raise EnvError(f"env: {agent!r} is in agents, but not in possible_agents")

    def _decoded(self, unit: NDArray[np.float32]) -> dict[Any, Any]:
        masks = self._latest.masks[0]
        if self._all_alike and self._moving == self.agents:
            actions = self._coders[0].actions(unit, masks)
            return {agent: actions[seat] for agent, seat in self._seats.items()}
        decoded = {}
        for agent in self._moving:
            seat = self._seats[agent]
            coder = self._coders[self.spec.seat_roles[seat]]
            decoded[agent] = coder.actions(unit[seat, None], masks[seat, None])[0]
        return decoded

    def _observed(
        self, step: Step, observations: ByAgent, infos: ByAgent, ended: list[Any]
    ) -> Step:
        """Those who act next, and the last view of those who have just finished."""
        self._moving = agents = self._game.movers(self._living)
        if ended:
            agents = agents + [agent for agent in ended if agent in observations]
        seen, alive = step.observations[0], step.alive[0]
        if self._plain_shape and self._moving == self.agents:
            rows = [observations.get(agent) for agent in agents]
            if {getattr(row, "shape", None) for row in rows} == {self._plain_shape}:
                seen[...], alive[...], agents = rows, True, []
        for agent in agents:
            seat = self._seats[agent]
            alive[seat] = agent not in self._left
            try:
                self._encode(agent, observations, infos, seen[seat], step.masks[0, seat])
            except MisfitError as error:
                if alive[seat]:
                    raise EnvError(f"env: {agent} {error}") from None
        if np.count_nonzero(np.isfinite(seen)) < seen.size:
            raise FloatingPointError(f"a NaN or infinite observation at step {self._time}")
        if not self._moving:
            self._loan.close()
        self._latest, self._observations, self._infos = step, observations, infos
        return step

    def _encode(
        self, agent: Any, observations: ByAgent, infos: ByAgent, seen: Any, mask: Any
    ) -> None:
        if agent not in observations:
            raise MisfitError("is to act, but has no observation")
        coder = self._coders[self.spec.seat_roles[self._seats[agent]]]
        coder.observe(observations[agent], seen)
        if coder.takes_masks:
            coder.mask(observations[agent], infos.get(agent), mask)

    def exact_observations(self) -> NDArray[np.float64]:
        """[seats, width]: what those who act next were shown, before it became float32."""
        exact, masks = np.zeros(self._blank.observations.shape[1:]), self._blank.masks[0].copy()
        for agent in self._moving:
            seat = self._seats[agent]
            self._encode(agent, self._observations, self._infos, exact[seat], masks[seat])
        return exact

    def ending(self) -> Ending:
        failed = self._fault is not None
        metrics = [0.0] * len(self.spec.metrics) if failed else self._metrics()
        return Ending(self.tallies(), metrics, failed, self._cut_off)

    def tallies(self) -> NDArray[np.float64]:
        """Of the episode so far."""
        return self._payer.tallies()

    def _metrics(self) -> list[float]:
        return []

    def on(self, device: str) -> "Adapter":
        return self

    def close_instance(self) -> None:
        self._loan.close()
        if self.env is not None:
            self.guard.quietly(self.env.close)

    def close(self) -> None:
        if self.together:
            self.together.close()
        self.close_instance()
        self.guard.watchdog.close()
