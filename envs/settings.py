"""The `env` block of a config, and the base of every other block."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from maple_evo.envs import credentials
from maple_evo.envs.spec import Aggregate, EnvSpec

STEP_LIMIT = 2500  # where an episode is cut off, unless `max_steps` says otherwise
VMAS = "vmas:"
VMAS_INSTANCES = 64  # a step of so many worlds costs little more than a step of one
# Each draws one goal or mass for all of its worlds, whose episodes then are not independent.
VMAS_UNBATCHED = ("simple_adversary", "simple_push", "simple_reference", "simple_speaker_listener",
                  "asym_joint", "het_mass")  # fmt: skip


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _printable(name: str) -> str:
    if not name or not name.isprintable():
        raise ValueError("should be one line of printable text")
    return name


def _as_text(agent: Any) -> Any:
    """An environment may number its agents. Seats go by the number's text."""
    return str(agent) if type(agent) is int else agent


Name = Annotated[str, AfterValidator(_printable)]
Agent = Annotated[str, BeforeValidator(_as_text)]
Number = Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_no_flag), Field(ge=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(_no_flag), Field(ge=1, lt=2**63)]
Positive = Annotated[Number, Field(gt=0)]
Weight = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]


def by_environment() -> Any:
    """The default of a key that stays None until the environment is known."""
    return Field(default=None, validate_default=False)


def nearest(name: object, known: Iterable[str]) -> str:
    return difflib.get_close_matches(str(name), list(known), n=1, cutoff=0)[0]


class Settings(BaseModel):
    """A block of a config. Unknown keys are errors, and docstrings of fields are their help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, validate_default=True
    )
    shorthands: ClassVar[tuple[str, ...]] = ()  # keys that a subclass hands on to an inner block

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """A key left blank takes its default."""
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                meant = cls._nested(key) or nearest(key, [*known, *cls.shorthands])
                context = {"key": str(key), "nearest": meant}
                message = "unknown key; the nearest valid one is '{nearest}'"
                raise PydanticCustomError("unknown_key", message, context)
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def blocks(cls) -> dict[str, type["Settings"]]:
        """Those of its keys that hold blocks of their own."""
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {
            name: kind
            for name, kind in kinds.items()
            if isinstance(kind, type) and issubclass(kind, Settings)
        }

    @classmethod
    def _nested(cls, key: object) -> str | None:
        """The path of a key that belongs one block further in."""
        homes = (name for name, block in cls.blocks().items() if key in block.model_fields)
        return next((f"{home}.{key}" for home in homes), None)

    def where_unset(self, defaults: Mapping[str, object]) -> Self:
        """With those of `defaults` that are among its keys, and that the user left out."""
        unset = type(self).model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: defaults[key] for key in unset & defaults.keys()})

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Fill in those of these keys that are still None."""
        return self.model_copy(
            update={k: v for k, v in defaults.items() if getattr(self, k) is None}
        )


class ObjectiveSettings(Settings):
    name: Name
    source: str | None = Field(default=None, alias="from", pattern=r"^(reward(\..+)?|info\..+)$")
    """`reward`, `reward.N`, `reward.KEY` or `info.KEY`. By default the reward's component at this
    position, or under this name if the reward is a dict."""
    direction: Literal["max", "min"] = "max"
    aggregate: Aggregate | None = None
    """This objective's own rule, in place of `env.aggregate`."""
    total: Literal["sum", "last"] | None = None
    """For a value from `info`: add up its steps, or take the last of a running total."""

    @property
    def info_path(self) -> str | None:
        source = self.source or ""
        return source.removeprefix("info.") if source.startswith("info.") else None

    @model_validator(mode="after")
    def _only_info_has_totals(self) -> Self:
        if self.total == "last" and not self.info_path:
            raise ValueError("`total: last` is for a value from `info`; rewards are always summed")
        return self


class EnvSettings(Settings):
    name: str
    """A task, gymnasium:ID, momaland:NAME, vmas:SCENARIO, sumo-rl:NETWORK or module:factory."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the factory. ${NAME} is read from the process's environment."""
    aggregate: Aggregate = "auto"
    """How the agents' values become the team's: auto, sum, mean or once."""
    objectives: tuple[ObjectiveSettings, ...] | None = Field(default=None, min_length=1)
    """By default one per reward component, maximised."""
    discount: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """An objective is the sum of discount^t times its reward, with steps t counted from 0."""
    roles: dict[Name, Annotated[tuple[Agent, ...], Field(min_length=1)]] | None = None
    """Each role's agents, such as {front: [agent_0]}. The rest share one where spaces are equal."""
    reference_point: tuple[Number, ...] | None = None
    """For hypervolume, in your own units and signs."""
    task: Annotated[str, Field(pattern=r"^info\..+$")] | None = None
    """`info.KEY` with the team's scalar task reward, for PCMA and for choosing the best team."""
    task_total: Literal["sum", "last"] | None = None
    """Add up the task reward's steps, or take the last of a running total."""
    success: Annotated[str, Field(pattern=r"^info\..+$")] | None = None
    """`info.KEY` that is true in a step in which the task is achieved."""
    max_steps: Count | None = None
    """Cut every episode off after this many steps; by default a TimeLimit's, or 2,500."""
    instances: Count = 1
    """Worlds that a rank steps together; 64 for most VMAS scenarios."""
    retries: Annotated[Whole, Field(le=1000)] = 5
    """How often an episode that raises or gives NaN is tried again; 0 stops the run at once."""
    timeout: Annotated[Positive, Field(le=1e6)] = 300
    """Seconds that one call into the environment may take."""

    @model_validator(mode="before")
    @classmethod
    def _batch_vmas(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("instances") is not None:
            return given
        name = str(given.get("name"))
        if name.startswith(VMAS) and name.removeprefix(VMAS) not in VMAS_UNBATCHED:
            return given | {"instances": VMAS_INSTANCES}
        return given

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [objective.name for objective in self.objectives or ()]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two objectives are named {name!r}")
        return self

    @field_validator("roles")
    @classmethod
    def _one_role_each(cls, roles: Any) -> Any:
        places: dict[str, str] = {}
        for role, agents in (roles or {}).items():
            for agent in agents:
                if agent in places:
                    raise ValueError(f"{agent} is listed twice: in {places[agent]} and in {role}")
                places[agent] = role
        return roles

    def without_secrets(self) -> Self:
        """As it may be stored or shown."""
        credentials.remember(self.args)
        return self.model_copy(update={"args": credentials.without_secrets(self.args)})

    def asked_rules(self, spec: EnvSpec) -> list[Aggregate]:
        """For each of the spec's objectives."""
        listed = {objective.name: objective.aggregate for objective in self.objectives or ()}
        return [listed.get(name) or spec.aggregate for name in spec.objective_names]
