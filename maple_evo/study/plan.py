"""A study file, and the runs that it stands for."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue

from maple_evo.config.load import Source, load_config, load_settings, with_value
from maple_evo.config.schema import Budget, Config, Episodes, Name
from maple_evo.envs.credentials import without_secrets
from maple_evo.envs.registry import check_name, is_ours
from maple_evo.envs.settings import Settings, Share, Whole, nearest
from maple_evo.envs.spec import EnvError
from maple_evo.errors import InputError

MAX_RUNS = 20_000
Block = dict[str, JsonValue]
Sweep = dict[str, Annotated[list[JsonValue], Field(min_length=1)]]


def _labelled(given: object) -> dict[object, object]:
    """A name or a list of names stands for blocks with nothing in them, as does a blank."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        given = dict.fromkeys(names)
    if not isinstance(given, dict):
        raise ValueError("should be a list of names, or a mapping from labels to their settings")
    return {label: {} if block is None else block for label, block in given.items()}


def _counted(given: object) -> object:
    """A number n stands for the seeds 1 to n."""
    return list(range(1, min(given, MAX_RUNS + 1) + 1)) if type(given) is int else given


class TaskSettings(Settings):
    env: JsonValue = None
    budget: Budget | None = None
    threshold: Share | None = None
    tuned: dict[Name, Block] = Field(default_factory=dict)
    fronts: dict[Name, str] = Field(default_factory=dict)


class StudySettings(Settings):
    tasks: Annotated[dict[Name, TaskSettings], BeforeValidator(_labelled), Field(min_length=1)]
    methods: Annotated[dict[Name, Block], BeforeValidator(_labelled), Field(min_length=1)]
    seeds: Annotated[list[Whole], BeforeValidator(_counted), Field(min_length=1)] = [1, 2, 3]  # noqa: RUF012
    budget: Budget | None = None
    set: Block = Field(default_factory=dict)
    sweep: Sweep = Field(default_factory=dict)
    episodes: Episodes | None = None
    versus: Name | None = None
    output: Annotated[Name, Field(min_length=1)] | None = None


class _Swept(Settings):
    sweep: Sweep = Field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    task: str
    method: str
    config: Config  # its `output` is the run's folder

    @property
    def folder(self) -> Path:
        return Path(self.config.output or "")

    @property
    def name(self) -> str:
        return f"{self.task}, {self.method}, seed {self.config.seed}"


class Study:
    def __init__(self, source: Source, overrides: Sequence[str] = ()) -> None:
        """Every run's config is checked here, so that a mistake shows before any training."""
        settings, self.config_folder, self._label = load_settings(StudySettings, source, overrides)
        self.settings = settings
        self.name = "study" if isinstance(source, Mapping) else Path(source).stem
        self.file = "" if isinstance(source, Mapping) else str(Path(source).expanduser().absolute())
        self.folder = Path(settings.output or f"runs/out/{self.name}").expanduser().absolute()
        self.tasks: dict[str, TaskSettings] = {}  # by label, with any sweep of `env` or `budget`
        seeds = dict.fromkeys(settings.seeds)
        cells = {}
        for task, method, config in self._cells(len(seeds)):
            place = self.folder / file_name(task) / file_name(method)
            if str(place).lower() in cells:
                raise InputError(f"{self._label}: two labels would share the folder {place}")
            cells[str(place).lower()] = task, method, config, place
        self.runs = [
            Run(task, method, config.model_copy(update={"seed": n, "output": f"{place}/seed{n}"}))
            for n in seeds
            for task, method, config, place in cells.values()
        ]
        labels = {run.method for run in self.runs}.union(*(t.fronts for t in self.tasks.values()))
        if settings.versus is not None and settings.versus not in labels:
            self._refuse("versus", settings.versus, labels)

    def _refuse(self, key: str, label: str, known: Iterable[str]) -> None:
        raise InputError(
            f"{self._label}: {key}: there is no method {label!r}; the nearest is "
            f"{nearest(label, known)!r}"
        )

    def _cells(self, seeds: int) -> Iterator[tuple[str, str, Config]]:
        """The task label, method label and config of each cell of the results table."""
        settings = self.settings
        count = 0
        grids = {}
        for (task, block), method in itertools.product(settings.tasks.items(), settings.methods):
            for label in block.tuned.keys() - settings.methods.keys():
                self._refuse(f"tasks.{task}.tuned", label, settings.methods)
            keys = {"name": method} | settings.methods[method] | block.tuned.get(method, {})
            swept = load_settings(_Swept, {"sweep": keys.pop("sweep", {})}, label=self._label)[0]
            sweep = settings.sweep | {
                f"method.{key}": values for key, values in swept.sweep.items()
            }
            grids[task, method] = {f"method.{key}": value for key, value in keys.items()}, sweep
            count += seeds * math.prod(map(len, sweep.values()))
        if count > MAX_RUNS:
            raise InputError(f"{self._label} has {count:,} runs or more; the limit is {MAX_RUNS:,}")
        for (task, method), (keys, sweep) in grids.items():
            for values in itertools.product(*sweep.values()):
                point = dict(zip(sweep, values, strict=True))
                of_task = {
                    key: point[key] for key in point if key.split(".")[0] in ("env", "budget")
                }
                labels = (
                    _swept_label(task, of_task),
                    _swept_label(method, {k: point[k] for k in point if k not in of_task}),
                )
                self.tasks[labels[0]] = settings.tasks[task]
                yield *labels, self._config(task, keys | point, ", ".join(labels))

    def _config(self, task: str, keys: Block, cell: str) -> Config:
        settings = self.settings.tasks[task]
        where = f"{self._label}: {cell}"
        budget = settings.budget or self.settings.budget
        given: Any = {"env": settings.env or task, "budget": budget.limits() if budget else None}
        for key, value in [*self.settings.set.items(), *keys.items()]:
            if key.split(".")[0] in ("seed", "output"):
                raise InputError(f"{where}: {key} is the study's to set, from `seeds` and `output`")
            given = with_value(given, tuple(key.split(".")), value, where)
        if not given["budget"]:
            raise InputError(f"{where}: budget is required, such as {{steps: 1e6}}")
        config, _ = load_config(given, folder=self.config_folder, label=where)
        try:
            check_name(config.env.name)
        except EnvError as error:
            raise InputError(f"{where}: {error}") from None
        if not is_ours(config.env.name) and config.env.reference_point is None:
            raise InputError(f"{where}: env.reference_point is required, so that runs compare")
        return config


def _swept_label(label: str, point: Block) -> str:
    """Such as `maple population=8`, for one point of a sweep."""
    words = [label]
    for key, value in without_secrets(point).items():
        text = value if isinstance(value, str) else json.dumps(value)
        words.append(f"{key.rpartition('.')[2]}={text}")
    return " ".join(words)


def file_name(label: str) -> str:
    return re.sub(r"[^\w.=+-]+", "-", label).strip(".-")[:200] or "-"
