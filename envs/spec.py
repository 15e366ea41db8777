"""What an environment looks like from outside: seats, spaces and objectives."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

Rule = Literal["sum", "mean", "once"]  # how the agents' values of an objective become the team's
Aggregate = Literal["auto", Rule]
INTRICATE_SIZE = 32
MANY_WORLDS = 32  # stepped in one call; steps then come faster than an intricate task learns
SHORTEST_SIDES = {3: 5, 2: 12}  # of an image, by its axes; a small matrix is more often a table


class EnvError(ValueError):
    """The environment cannot be used the way it was named or described."""


class EnvFaultError(RuntimeError):
    """The environment's own code failed. The message has its traceback."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Nesting(_Record):
    """The parts of a Dict or Tuple action, in the order of a policy's outputs."""

    keys: tuple[int | str, ...] | None  # None for a Tuple
    parts: tuple["BoxActions | DiscreteActions", ...]


class _Actions(_Record):
    """With `nesting`, the other fields describe only the flat outputs that learners see."""

    nesting: Nesting | None = None

    @model_serializer(mode="wrap")
    def _without_empty_nesting(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A resume compares specs as text, also with those from before there was `nesting`."""
        fields = serialise(self)
        if self.nesting is None:
            fields.pop("nesting", None)
        return fields


class BoxActions(_Actions):
    """Continuous actions. Policies act in [-1, 1]; that is mapped onto these bounds."""

    kind: Literal["box"] = "box"
    shape: tuple[int, ...]
    low: tuple[float | None, ...]  # None for an open side
    high: tuple[float | None, ...]
    dtype: Annotated[str, Field(pattern=r"^(float|u?int)(8|16|32|64)$")] = "float32"

    @property
    def size(self) -> int:
        return len(self.low)


class DiscreteActions(_Actions):
    """One choice from each group. Policies and tasks pass them as one-hot vectors, side by side."""

    kind: Literal["discrete"] = "discrete"
    groups: tuple[int, ...]
    starts: tuple[int, ...] | int = 0  # the number of each group's first action
    shape: tuple[int, ...] = ()  # of the environment's action; () for a plain integer
    dtype: Annotated[str, Field(pattern=r"^u?int(8|16|32|64)$")] = "int64"

    @property
    def size(self) -> int:
        return sum(self.groups)


Nesting.model_rebuild()


class Part(_Record):
    """One array or number in an observation. With `groups`, its integers become one-hot."""

    path: tuple[int | str, ...] = ()  # the keys and positions that lead to it
    shape: tuple[int, ...]
    groups: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    shrink: tuple[int, ...] = ()  # by axis: a large picture is averaged over blocks of this shape

    @model_serializer(mode="wrap")
    def _without_empty_shrink(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """For the reason that `nesting` is left out."""
        fields = serialise(self)
        if not self.shrink:
            fields.pop("shrink", None)
        return fields

    @property
    def seen_shape(self) -> tuple[int, ...]:
        blocks = self.shrink or (1,) * len(self.shape)
        return tuple(
            math.ceil(side / block) for side, block in zip(self.shape, blocks, strict=True)
        )

    @property
    def size(self) -> int:
        return sum(self.groups) or math.prod(self.seen_shape)

    @property
    def has_channels_first(self) -> bool:
        """Of three axes, the first is the odd one out, or else the shortest."""
        if len(self.shape) != 3:
            return False
        first, second, third = self.shape
        return first != second and (second == third or first < min(second, third))

    @property
    def sides(self) -> tuple[int, int]:
        """Which of an image's axes are its rows and columns."""
        return (1, 2) if self.has_channels_first else (0, 1)

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """Rows, columns and channels as a policy sees them, if this is an image or a grid."""
        least = SHORTEST_SIDES.get(len(self.shape))
        if self.groups or not least or min(self.shape[axis] for axis in self.sides) < least:
            return None
        rows, columns = (self.seen_shape[axis] for axis in self.sides)
        return rows, columns, self.size // (rows * columns)


class Role(_Record):
    """A kind of seat. Any policy of the role fits any of its seats."""

    name: str
    observation: tuple[Part, ...]  # in the order in which a policy sees them
    actions: BoxActions | DiscreteActions
    mask: Literal["observation", "info"] | None = None  # where its `action_mask` is

    @property
    def observation_size(self) -> int:
        return sum(part.size for part in self.observation)

    @property
    def groups(self) -> tuple[int, ...]:
        """The sizes of the discrete choices; none for continuous actions."""
        return self.actions.groups if self.actions.kind == "discrete" else ()

    def has_spaces_of(self, other: "Role") -> bool:
        return self.model_copy(update={"name": other.name}) == other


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
    aggregate: Aggregate = "auto"  # what was asked for
    rules: tuple[Rule, ...] = ()  # what holds for each objective; if empty, all are summed
    discount: float = 1.0  # a return is the sum of discount**t * reward, with steps t from 0
    horizon: int | None = None
    reference_point: tuple[float, ...] | None = None  # in the user's own signs
    native: bool = False  # a compiled task; other code asks the properties below instead
    worlds: int = 1  # that someone else's batched simulator stepped at once when the run began
    turn_based: bool = False
    has_task: bool = False  # a scalar task reward, beside the objectives
    has_success: bool = False
    metrics: tuple[str, ...] = ()  # measured in each episode, and neither rewarded nor selected on

    @property
    def has_cheap_steps(self) -> bool:
        """A step costs about a microsecond, and not a hundred or more."""
        return self.native

    @property
    def is_intricate(self) -> bool:
        """Costly steps, and many observed values times continuous actions, as a body has."""
        sizes = [r.observation_size * r.actions.size for r in self.roles if not r.groups]
        is_costly = not self.has_cheap_steps and self.worlds < MANY_WORLDS
        return is_costly and max(sizes, default=0) >= INTRICATE_SIZE

    @property
    def plays_many_worlds(self) -> bool:
        """One call steps a batch of episodes, on a GPU too."""
        return self.native

    @property
    def has_fixed_horizon(self) -> bool:
        """All of its recorded episodes are padded to the same length."""
        return self.native

    @property
    def can_fail(self) -> bool:
        """An episode may raise, or be cut off by our own limit."""
        return not self.native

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

    @property
    def has_discrete_actions(self) -> bool:
        return any(role.actions.kind == "discrete" for role in self.roles)

    @property
    def seat_weights(self) -> NDArray[np.float64]:
        """[objectives]: what one agent's reward counts for in the team's, with all seats taken."""
        rules = self.rules or ("sum",) * len(self.objectives)
        return np.array([1.0 if rule == "sum" else 1 / len(self.seats) for rule in rules])

    def step_weights(self, steps: int) -> NDArray[np.float64]:
        """[steps]: discount**t, as a running product, which rounds as the compiled loop does."""
        factors = np.full(steps, self.discount)
        factors[:1] = 1
        return factors.cumprod()

    def role_of(self, seat: int) -> Role:
        return self.roles[self.seat_roles[seat]]
