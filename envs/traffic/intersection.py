"""PCMA's four-way intersection: each car chooses its target speed along a fixed route."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv
from pydantic import Field, ValidationError, model_validator

from maple_evo.envs.extras import require
from maple_evo.envs.hosted import TASK, HostedTask
from maple_evo.envs.settings import Count, EnvSettings, Settings, Whole
from maple_evo.envs.spec import EnvError
from maple_evo.envs.traffic.routes import APPROACH, ARMS, TOP_SPEED, TURNS, Route
from maple_evo.envs.traffic.sensing import OBSERVED, Car, observation, risks
from maple_evo.envs.traffic.simulator import TICK, Simulator

Dict = dict[str, Any]
SEATS = 10
FLOW = 300  # cars an hour on each arm
ENTRY_SPEED, ENTRY_ROOM = 30 / 3.6, 15.0  # the room is enough to stop in
COLLISION, ARRIVAL = -400.0, 300.0  # the rewards for a car
WAITING = -0.8  # for each tick
PROGRESS = 0.4  # for each metre
METRICS = ("success_rate", "collision_rate", "throughput")
RISKS = ("time_to_collision", "clearance", "yielding")


class Options(Settings):
    simulator: Literal["sumo", "carla"] = "sumo"
    servers: tuple[Annotated[str, Field(pattern=r"^\S+:\d{1,5}$")], ...] = ()
    profile: Literal["cooperative", "competitive"] = "cooperative"
    pattern: Whole | None = None
    hold: Annotated[Count, Field(le=100)] = 10
    ticks: Annotated[Count, Field(le=24_000)] = 2400

    @model_validator(mode="after")
    def _servers_go_with_carla(self) -> Self:
        if bool(self.servers) != (self.simulator == "carla"):
            raise ValueError("`simulator: carla` and `servers: [HOST:PORT]` go together")
        return self

    @classmethod
    def read(cls, args: Dict) -> Self:
        servers = args.get("servers")
        try:
            return cls.model_validate(
                args | ({"servers": [servers]} if isinstance(servers, str) else {})
            )
        except ValidationError as error:
            first = error.errors()[0]
            key = first.get("ctx", {}).get("key") or next(iter(first["loc"]), "servers")
            problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
            problem = "should be HOST:PORT" if "match pattern" in problem else problem
            raise EnvError(f"env.args.{key}: {problem}") from None


def arrivals(seed: int | None, ticks: int) -> list[tuple[int, Route]]:
    """A Poisson stream, with its first car at once. -> each car's tick and route"""
    rng = np.random.default_rng(seed)
    later = rng.integers(ticks, size=rng.poisson(len(ARMS) * FLOW * ticks * TICK / 3600))
    return [
        (tick, Route(int(rng.choice(ARMS)), int(rng.choice(TURNS))))
        for tick in [0, *sorted(later.tolist())]
    ]


class Intersection(ParallelEnv):
    """A step is `hold` ticks, or longer until there is a car again. A seat serves many cars."""

    def __init__(self, **args: Any) -> None:
        self._options = options = Options.read(args)
        self._simulator = _simulator(options)
        self._competitive = options.profile == "competitive"
        self.metadata = {"name": "intersection", "render_modes": []}
        self.render_mode = None
        self.possible_agents = [f"car_{n}" for n in range(SEATS)]
        self.agents: list[str] = []
        self._seen = Box(-np.inf, np.inf, (OBSERVED,))
        self._speeds = {agent: Box(0, 3.6 * TOP_SPEED, (1,)) for agent in self.possible_agents}
        names = ("efficiency", "interaction" if self._competitive else "safety")
        self.settings = {
            "objectives": [{"name": name} for name in names],
            "max_steps": options.ticks + 1,
        }
        self.described = {
            "version": 1,
            "horizon": -(-options.ticks // options.hold),
            "reference_point": (-options.ticks * 10 / 3, -options.ticks * 10 / 3),
            "metrics": METRICS + RISKS if self._competitive else METRICS,
        }

    def observation_space(self, agent: str) -> Box:
        return self._seen

    def action_space(self, agent: str) -> Box:
        return self._speeds[agent]

    def reset(self, seed: int | None = None, options: Dict | None = None) -> tuple[Dict, Dict]:
        pattern = self._options.pattern
        self._due = arrivals(seed if pattern is None else pattern, self._options.ticks)
        self._cars: dict[str, Car] = {}
        self._time = 0
        self._tally: Counter[str] = Counter()
        self._simulator.clear()
        self._admit(busy=[])
        self.agents = list(self._cars)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: Dict) -> tuple[Dict, Dict, Dict, Dict, Dict]:
        wanted = {a: min(max(float(actions[a][0]) / 3.6, 0.0), TOP_SPEED) for a in self._cars}
        driven = dict(self._cars)
        rewards = {agent: [0.0, 0.0] for agent in self._cars}
        for _ in range(min(self._options.hold, self._options.ticks - self._time)):
            self._tick(wanted, rewards)
        if self._competitive:
            self._measure_risks()
        self._admit(busy=list(driven))
        over = self._time >= self._options.ticks
        observations = {a: observation(car, ()) for a, car in driven.items() if a not in self._cars}
        observations |= self._observations()
        self.agents = [] if over else list(self._cars)
        info = {TASK: sum(map(sum, rewards.values()))} | (self.metrics() if over else {})
        return (
            observations,
            {agent: np.array(rewards.get(agent, (0.0, 0.0))) for agent in observations},
            {agent: agent not in self._cars for agent in observations},
            {agent: over and agent in self._cars for agent in observations},
            {agent: dict(info) for agent in observations},
        )

    def _tick(self, wanted: dict[str, float], rewards: dict[str, list[float]]) -> None:
        simulator = self._simulator
        for agent, car in self._cars.items():
            target = min(wanted[agent], car.route.limit(car.place))
            if target != car.target:
                car.target = target
                simulator.aim(car.number, target)
        collided = simulator.tick()
        self._time += 1
        for agent, car in list(self._cars.items()):
            before = car.place
            reward = rewards[agent]
            car.place, car.speed = simulator.motion(car.number)
            reward[0] += WAITING + PROGRESS * (car.place - before)
            if car.number in collided:
                reward[1] += COLLISION
            elif car.place >= car.route.length:
                reward[0] += ARRIVAL
            else:
                continue
            self._tally["collided" if car.number in collided else "arrived"] += 1
            simulator.remove(self._cars.pop(agent).number)

    def _admit(self, busy: list[str]) -> None:
        """Cars that are due enter in turn, where there is room and a seat that was not `busy`.

        While the junction is empty, time runs on until one does.
        """
        while self._time < self._options.ticks:
            free = [seat for seat in self.possible_agents if seat not in busy]
            blocked = {car.route.arm for car in self._cars.values() if car.place < ENTRY_ROOM}
            for due in [due for due in self._due if due[0] <= self._time]:
                route = due[1]
                number = self._tally["entered"]
                if free and route.arm not in blocked:
                    blocked.add(route.arm)
                    if self._simulator.add(number, route, ENTRY_SPEED):
                        self._cars[free.pop(0)] = Car(number, route, 0.0, ENTRY_SPEED)
                        self._tally["entered"] += 1
                        self._due.remove(due)
            if self._cars:
                return
            self._simulator.tick()
            self._time += 1

    def _observations(self) -> Dict:
        return {agent: observation(car, self._cars.values()) for agent, car in self._cars.items()}

    def _measure_risks(self) -> None:
        for car in self._cars.values():
            yielding = car.place < APPROACH and car.speed < car.route.limit(car.place) / 2
            measured = (*risks(car, self._cars.values()), yielding)
            self._tally.update(dict(zip(RISKS, measured, strict=True)), looks=1)

    def metrics(self) -> dict[str, float]:
        """Of the episode so far. Rates are shares of the cars that have entered."""
        tally = self._tally
        hours = self._time * TICK / 3600
        rates = (tally[key] / tally["entered"] for key in ("arrived", "collided"))
        found = dict(zip(METRICS, (*rates, tally["arrived"] / hours), strict=True))
        if self._competitive:
            found |= {risk: tally[risk] / max(tally["looks"], 1) for risk in RISKS}
        return found

    def close(self) -> None:
        self._simulator.close()


def _simulator(options: Options) -> Simulator:
    if options.simulator == "sumo":
        require("libsumo", "traffic", "intersection")
        from maple_evo.envs.traffic.on_sumo import Sumo

        return Sumo()
    require("carla", "carla", "`simulator: carla`")
    from maple_evo.envs.traffic.on_carla import Carla

    host, _, port = options.servers[0].rpartition(":")
    return Carla(host, int(port))


class Adapted(HostedTask):
    @classmethod
    def on_rank(cls, settings: EnvSettings, rank: int) -> EnvSettings:
        """A CARLA server holds one world, so each rank takes a server of its own."""
        servers = Options.read(settings.args).servers
        if not servers:
            return settings
        if rank >= len(set(servers)):
            raise EnvError(
                f"env.args.servers: each rank needs a CARLA server of its own, and there is none "
                f"for rank {rank}; list more, or launch fewer ranks"
            )
        server = list(dict.fromkeys(servers))[rank]
        return settings.model_copy(update={"args": settings.args | {"servers": server}})


make = Intersection
