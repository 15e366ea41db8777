"""The intersection on a CARLA server. CARLA's y axis, and so its angles, are our mirror image."""

import math
from dataclasses import dataclass
from typing import Any

import carla

from maple_evo.envs.spec import EnvError
from maple_evo.envs.traffic.opendrive import opendrive
from maple_evo.envs.traffic.routes import Route
from maple_evo.envs.traffic.simulator import TICK

MODEL, WHEELBASE, FULL_LOCK = "vehicle.lincoln.mkz_2020", 2.9, math.radians(70)
CLEARANCE = 0.1  # a new car's height over the road
GAIN = 0.5  # of the pedals, for each m/s off the target
ANSWER_SECONDS, LOADING_SECONDS = 10.0, 120.0


@dataclass
class _Car:
    route: Route
    body: Any
    sensor: Any
    speed: float
    target: float
    place: float = 0.0
    steer: float = 0.0


class Carla:
    """It replaces the server's world, and runs it in lockstep until it is closed."""

    def __init__(self, host: str, port: int) -> None:
        self._client = carla.Client(host, port)
        self._client.set_timeout(ANSWER_SECONDS)
        try:
            self._client.get_server_version()
        except RuntimeError:
            raise EnvError(
                f"env.args.servers: no CARLA server answers at {host}:{port}; start one there with "
                f"./CarlaUE4.sh -RenderOffScreen -carla-rpc-port={port}"
            ) from None
        self._client.set_timeout(LOADING_SECONDS)
        self._world = self._client.generate_opendrive_world(
            opendrive(), carla.OpendriveGenerationParameters(wall_height=0.0, additional_width=2.0)
        )
        self._before, lockstep = self._world.get_settings(), self._world.get_settings()
        lockstep.synchronous_mode, lockstep.fixed_delta_seconds = True, TICK
        lockstep.no_rendering_mode = True
        self._world.apply_settings(lockstep)
        self._blueprints = self._world.get_blueprint_library()
        self._cars: dict[int, _Car] = {}
        self._collided: set[int] = set()

    def clear(self) -> None:
        for car in list(self._cars):
            self.remove(car)
        self._world.tick()
        self._collided.clear()

    def add(self, car: int, route: Route, speed: float) -> bool:
        x, y, heading = route.pose(0)
        start = carla.Transform(
            carla.Location(x, -y, CLEARANCE), carla.Rotation(yaw=-math.degrees(heading))
        )
        body = self._world.try_spawn_actor(self._blueprints.find(MODEL), start)
        if body is None:
            return False
        sensor = self._world.spawn_actor(
            self._blueprints.find("sensor.other.collision"), carla.Transform(), attach_to=body
        )
        self._cars[car] = _Car(route, body, sensor, speed, speed)
        sensor.listen(lambda event: self._touched(car, event))
        velocity = carla.Vector3D(speed * math.cos(heading), -speed * math.sin(heading), 0)
        body.set_target_velocity(velocity)
        return True

    def _touched(self, car: int, event: Any) -> None:
        """Called on the client's own thread. The road does not count."""
        if event.other_actor.type_id.startswith("vehicle."):
            self._collided.add(car)

    def aim(self, car: int, speed: float) -> None:
        self._cars[car].target = speed

    def tick(self) -> set[int]:
        for own in self._cars.values():
            push = GAIN * (own.target - own.speed) if own.target else -1.0
            throttle, brake = min(max(push, 0.0), 1.0), min(max(-push, 0.0), 1.0)
            own.body.apply_control(carla.VehicleControl(throttle, own.steer, brake))
        self._world.tick()
        for own in self._cars.values():
            _follow(own)
        return self._collided.copy() & self._cars.keys()

    def motion(self, car: int) -> tuple[float, float]:
        return self._cars[car].place, self._cars[car].speed

    def remove(self, car: int) -> None:
        own = self._cars.pop(car)
        own.sensor.stop()
        own.sensor.destroy()
        own.body.destroy()

    def close(self) -> None:
        self.clear()
        self._world.apply_settings(self._before)


def _follow(car: _Car) -> None:
    """Find the car on its route, and steer for a point ahead of it (pure pursuit)."""
    now, velocity = car.body.get_transform(), car.body.get_velocity()
    x, y, heading = now.location.x, -now.location.y, -math.radians(now.rotation.yaw)
    car.speed, last = math.hypot(velocity.x, velocity.y), car.route.pose(car.place)
    car.place += (x - last.x) * math.cos(last.heading) + (y - last.y) * math.sin(last.heading)
    goal = car.route.pose(car.place + 2.5 + 0.25 * car.speed)
    bearing = math.atan2(goal.y - y, goal.x - x) - heading
    angle = math.atan2(2 * WHEELBASE * math.sin(bearing), math.hypot(goal.x - x, goal.y - y))
    car.steer = min(max(-angle / FULL_LOCK, -1.0), 1.0)
