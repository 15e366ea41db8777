"""The keys of a config."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from maple_evo.config.registry import METHODS
from maple_evo.config.tuning import tuned_defaults
from maple_evo.envs.settings import Count, EnvSettings, Number, Positive, Settings, Whole
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.choice import choose
from maple_evo.methods.method import MethodSettings
from maple_evo.rl_inner.learner import DEFAULT_WIDTH
from maple_evo.seeds import MAX_EPISODES

REPORT_SHARE = 0.5
MOST_WIDTH = 4096
FEWEST_GPU_GENERATIONS = 10
_WIDTH: TypeAdapter[int] = TypeAdapter(Annotated[Count, Field(le=MOST_WIDTH)])
Episodes = Annotated[Count, Field(ge=2, le=MAX_EPISODES)]  # one episode has no standard error
Name = Annotated[str, Field(coerce_numbers_to_str=True)]


class Budget(Settings):
    """The first limit reached ends the run."""

    steps: Count | None = None
    """Environment steps spent on learning and selection."""
    generations: Count | None = None
    minutes: Positive | None = None
    """Wall-clock time, added up over resumes."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits():
            raise ValueError("should set steps, generations or minutes")
        return self

    def limits(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


class WarmStartSettings(Settings):
    source: Annotated[str, Field(alias="from", min_length=1, coerce_numbers_to_str=True)]
    """Another run's folder or archive, relative to the working directory."""
    pin: dict[Name, Name] = Field(default_factory=dict)
    """SEAT: MEMBER for each seat that keeps a member of that run while the rest train."""
    teams: bool = True
    """Start from that run's teams. With false, only the pinned members come along."""


def _from(given: object) -> object:
    return given if isinstance(given, dict | WarmStartSettings) else {"from": given}


def _named(given: object) -> object:
    return {"name": given} if isinstance(given, str) else given


def _width(given: object) -> object:
    try:
        return given if given == "auto" else _WIDTH.validate_python(given)
    except ValidationError:
        raise ValueError(f"should be auto, or a whole number from 1 to {MOST_WIDTH}") from None


def _chosen_method(given: object, info: ValidationInfo) -> MethodSettings:
    return choose(given, info, METHODS, MethodSettings)  # type: ignore[type-abstract]


class Config(Settings):
    env: Annotated[EnvSettings, BeforeValidator(_named)]
    method: Annotated[SerializeAsAny[MethodSettings], PlainValidator(_chosen_method)]
    budget: Budget = Budget(generations=300)
    """steps, generations, minutes: the first one reached ends the run."""
    seed: Whole = 0
    """Every random choice follows from this."""
    output: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    """The run's folder, relative to the working directory."""
    width: Annotated[Literal["auto"] | int, PlainValidator(_width)] = "auto"
    """How many ranks the run is shaped to fill; auto is the first launch's cores, at least 4."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where learners train and native tasks run: auto, cpu or cuda."""
    evaluate_on_cpu: bool = False
    """With cuda, evaluate teams on the CPU, so that ranks without a learner need no GPU."""
    report_episodes: Episodes | None = None
    """Held-out episodes behind each reported return. If it is set, there are exactly so many."""
    report_share: Annotated[Number, Field(ge=0, le=100)] | None = None
    """The share of the run's steps that may go into more episodes for the final front."""
    checkpoint_seconds: Annotated[Number, Field(ge=0)] | None = None
    """Time between checkpoints; 0 for every generation."""
    warm_start: Annotated[WarmStartSettings, BeforeValidator(_from)] | None = None
    """Another run to start from, or {from: RUN, pin: {SEAT: MEMBER}}."""
    tensorboard: bool = False
    """Log the history to the run's tensorboard folder. Needs the extra `tensorboard`."""

    def resolved(self, spec: EnvSpec, cores: int = 1) -> Self:
        """With the defaults that depend on the environment, and on the launch's `cores`."""
        width = max(cores, DEFAULT_WIDTH) if self.width == "auto" else self.width
        if self.width == "auto" and self.device == "cuda" and spec.plays_many_worlds:
            width = 1
        filled = {
            "width": width,
            "method": self._for_a_gpu(spec) or self._method(spec, width),
            "report_episodes": self.report_episodes or (512 if spec.has_cheap_steps else 16),
            "report_share": self.final_share,
        }
        return self.model_copy(update=filled)

    def _method(self, spec: EnvSpec, width: int) -> MethodSettings:
        method = self.method.resolved(spec, partial(tuned_defaults, self.env.name))
        return method.widened(spec, width, written=self.method)

    def _for_a_gpu(self, spec: EnvSpec) -> MethodSettings | None:
        """Such generations take many steps, and a small budget of steps would end in the first."""
        if self.device != "cuda" or self.width not in ("auto", 1) or not spec.plays_many_worlds:
            return None
        method = self._method(spec, width=1).for_a_gpu(spec, written=self.method)
        if method and self.budget.steps:
            steps = method.steps_per_generation(spec, spec.horizon or 1)
            return method if self.budget.steps >= FEWEST_GPU_GENERATIONS * steps else None
        return method

    def fills_a_gpu(self, spec: EnvSpec) -> bool:
        return self._for_a_gpu(spec) is not None

    @property
    def final_share(self) -> float:
        if self.report_share is not None:
            return self.report_share
        return 0.0 if self.report_episodes else REPORT_SHARE

    @property
    def evaluation_device(self) -> str:
        return "cuda" if self.device == "cuda" and not self.evaluate_on_cpu else "cpu"

    def plain(self) -> dict[str, Any]:
        """As it is stored, and so without secrets."""
        public = self.model_copy(update={"env": self.env.without_secrets()})
        return public.model_dump(by_alias=True, serialize_as_any=True)
