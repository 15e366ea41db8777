"""What an environment looks like from outside: seats, spaces and objectives."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict


class EnvError(ValueError):
    """The environment cannot be used the way it was named or described."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class BoxActions(_Record):
    """Continuous actions. Policies act in [-1, 1]; `scale` maps that onto these bounds."""

    kind: Literal["box"] = "box"
    shape: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    dtype: Literal["float16", "float32", "float64"] = "float32"

    @property
    def size(self) -> int:
        return len(self.low)

    def scale(self, unit: NDArray[np.float32]) -> NDArray[Any]:
        """unit: [size] -> an action of the environment's own shape and type."""
        low, high = np.array(self.low), np.array(self.high)
        action = (high + low) / 2 + (high - low) / 2 * unit
        return np.minimum(np.maximum(action, low), high).astype(self.dtype).reshape(self.shape)


class DiscreteActions(_Record):
    """One of `size` actions. Policies and tasks pass it as a one-hot vector."""

    kind: Literal["discrete"] = "discrete"
    size: int

    def scale(self, unit: NDArray[np.float32]) -> int:
        return int(unit.argmax())


class Role(_Record):
    """A kind of seat. Any policy of the role fits any of its seats."""

    name: str
    observation_shape: tuple[int, ...]
    actions: BoxActions | DiscreteActions

    @property
    def observation_size(self) -> int:
        return math.prod(self.observation_shape)


class Objective(_Record):
    name: str
    direction: Literal["max", "min"] = "max"


class EnvSpec(_Record):
    name: str
    version: int | None = None
    seats: tuple[str, ...]
    seat_roles: tuple[int, ...]
    roles: tuple[Role, ...]
    objectives: tuple[Objective, ...]
    aggregate: Literal["sum", "mean"] = "sum"
    horizon: int | None = None
    reference_point: tuple[float, ...] | None = None  # in the user's own signs
    native: bool = False
    has_task: bool = False  # a scalar task reward, beside the objectives
    has_success: bool = False

    @property
    def objective_names(self) -> list[str]:
        return [objective.name for objective in self.objectives]

    @property
    def signs(self) -> NDArray[np.float64]:
        """Multiplying by this turns the user's signs into maximised ones, and back."""
        return np.array([1.0 if o.direction == "max" else -1.0 for o in self.objectives])

    @property
    def observation_width(self) -> int:
        return max(role.observation_size for role in self.roles)

    @property
    def action_width(self) -> int:
        return max(role.actions.size for role in self.roles)

    def role_of(self, seat: int) -> Role:
        return self.roles[self.seat_roles[seat]]
