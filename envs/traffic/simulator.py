"""What the intersection needs from a simulator."""

from typing import Protocol

from maple_evo.envs.traffic.routes import Route

TICK = 0.05  # seconds


class Simulator(Protocol):
    def clear(self) -> None:
        """Begin an episode, with no cars."""

    def add(self, car: int, route: Route, speed: float) -> bool:
        """Put a car at the start of its route. -> whether there was room"""

    def aim(self, car: int, speed: float) -> None:
        """It speeds up or brakes toward this speed, whatever is in its way."""

    def tick(self) -> set[int]:
        """-> the cars that have collided"""

    def motion(self, car: int) -> tuple[float, float]:
        """-> its place on its route, and its speed"""

    def remove(self, car: int) -> None: ...

    def close(self) -> None: ...
