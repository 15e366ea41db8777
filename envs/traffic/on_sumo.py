"""The intersection on SUMO, through libsumo."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import libsumo
import numpy as np

from maple_evo.envs.traffic.routes import (
    ACCELERATION,
    APPROACH,
    ARM,
    ARMS,
    BRAKING,
    CAR_LENGTH,
    CAR_WIDTH,
    HALF,
    LANE,
    ROUTES,
    TOP_SPEED,
    Route,
)  # fmt: skip
from maple_evo.envs.traffic.simulator import TICK

RECKLESS = 0b100110  # keep to acceleration and braking, and ignore safe gaps and right of way
OPTIONS = (
    f"sumo --step-length {TICK} --collision.check-junctions --collision.action warn "
    "--collision.mingap-factor 0 --time-to-teleport -1 --no-warnings --no-step-log "
    "--xml-validation never --xml-validation.net never --xml-validation.routes never"
)


class Sumo:
    _owner: ClassVar["Sumo | None"] = None  # libsumo has one simulation for a process

    def clear(self) -> None:
        if Sumo._owner:
            Sumo._owner.close()
        with tempfile.TemporaryDirectory() as folder:
            net, types = Path(folder, "net.xml"), Path(folder, "types.xml")
            net.write_text("\n".join(_network()))
            types.write_text("\n".join(_types()))
            libsumo.start([*OPTIONS.split(), "-n", str(net), "-a", str(types)])
        Sumo._owner = self

    def _check_owner(self) -> None:
        if Sumo._owner is not self:
            raise RuntimeError(
                "SUMO runs one episode at a time in a process, and another has begun"
            )

    def add(self, car: int, route: Route, speed: float) -> bool:
        self._check_owner()
        libsumo.vehicle.add(str(car), f"route{ROUTES.index(route)}", "car")
        libsumo.vehicle.moveTo(str(car), f"in{route.arm}_0", ARM - APPROACH + CAR_LENGTH / 2)
        libsumo.vehicle.setSpeedMode(str(car), RECKLESS)
        libsumo.vehicle.setPreviousSpeed(str(car), speed)
        return True

    def aim(self, car: int, speed: float) -> None:
        self._check_owner()
        libsumo.vehicle.setSpeed(str(car), speed)

    def tick(self) -> set[int]:
        self._check_owner()
        libsumo.simulationStep()
        return set(map(int, libsumo.simulation.getCollidingVehiclesIDList()))

    def motion(self, car: int) -> tuple[float, float]:
        return libsumo.vehicle.getDistance(str(car)), libsumo.vehicle.getSpeed(str(car))

    def remove(self, car: int) -> None:
        libsumo.vehicle.remove(str(car))

    def close(self) -> None:
        if Sumo._owner is self:
            Sumo._owner = None
            libsumo.close()


def _lane(name: str, route: Route, start: float, length: float, points: int = 2) -> str:
    poses = map(route.pose, np.linspace(start, start + length, points).tolist())
    shape = " ".join(f"{x:.3f},{y:.3f}" for x, y, _ in poses)
    return (
        f'<lane id="{name}_0" index="0" speed="{TOP_SPEED}" length="{length}" width="{LANE}" '
        f'shape="{shape}"/></edge>'
    )


def _network() -> Iterator[str]:
    """Any two routes from different arms may collide in the junction, and neither yields."""
    yield '<net version="1.20">'
    yield '<location netOffset="0,0" convBoundary="-69,-69,69,69" origBoundary="-69,-69,69,69"'
    yield ' projParameter="!"/>'
    for n, route in enumerate(ROUTES):
        yield f'<edge id=":j_{n}" function="internal">'
        yield _lane(f":j_{n}", route, APPROACH, route.inside, 9 if route.turn else 2)
    for arm in ARMS:
        yield f'<edge id="in{arm}" from="end{arm}" to="j">'
        yield _lane(f"in{arm}", Route(arm, 0), APPROACH - ARM, ARM)
        yield f'<edge id="out{arm}" from="j" to="end{arm}">'
        yield _lane(f"out{arm}", Route((arm + 2) % 4, 0), APPROACH + 2 * HALF, ARM)
    for arm in ARMS:
        x, y, _ = Route(arm, 0).pose(APPROACH - ARM)
        yield f'<junction id="end{arm}" type="dead_end" x="{x}" y="{y}" incLanes="out{arm}_0"'
        yield ' intLanes=""/>'
    incoming = " ".join(f"in{arm}_0" for arm in ARMS)
    inner = " ".join(f":j_{n}_0" for n in range(len(ROUTES)))
    yield f'<junction id="j" type="priority" x="0" y="0" incLanes="{incoming}" intLanes="{inner}">'
    for n, route in enumerate(ROUTES):
        foes = "".join(str(int(other.arm != route.arm)) for other in reversed(ROUTES))
        yield f'<request index="{n}" response="{"0" * len(ROUTES)}" foes="{foes}" cont="0"/>'
    yield "</junction>"
    for via in (True, False):
        for n, route in enumerate(ROUTES):
            start = f'from="in{route.arm}" via=":j_{n}_0"' if via else f'from=":j_{n}"'
            yield f'<connection {start} to="out{route.exit_arm}" fromLane="0" toLane="0"'
            yield f' dir="{"rsl"[route.turn + 1]}" state="M"/>'
    yield "</net>"


def _types() -> Iterator[str]:
    yield f'<additional><vType id="car" length="{CAR_LENGTH}" width="{CAR_WIDTH}" sigma="0"'
    yield f' accel="{ACCELERATION}" decel="{BRAKING}" emergencyDecel="{BRAKING}" speedDev="0"/>'
    for n, route in enumerate(ROUTES):
        yield f'<route id="route{n}" edges="in{route.arm} out{route.exit_arm}"/>'
    yield "</additional>"
