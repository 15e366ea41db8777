"""The commented config that `init` writes."""

import json
from collections.abc import Iterator
from functools import partial

from maple_evo.config.load import load_config
from maple_evo.config.schema import Config
from maple_evo.config.tuning import tuned_defaults
from maple_evo.envs.registry import FIXED_BY_TASKS, HOSTED, is_ours, native_env
from maple_evo.envs.settings import Settings
from maple_evo.envs.spec import DiscreteActions, EnvSpec, Objective, Part, Role
from maple_evo.methods.baselines.flat_keys import FlatKeys

# A hosted task's true spec needs its simulator. Tuned keys depend only on what all of them have
# in common: costly steps, a task reward, and agents that move at once.
_HOSTED_STAND_IN = EnvSpec(
    name="hosted",
    seats=("agent",),
    seat_roles=(0,),
    roles=(
        Role(name="agent", observation=(Part(shape=(1,)),), actions=DiscreteActions(groups=(2,))),
    ),
    objectives=(Objective(name="first"), Objective(name="second")),
    has_task=True,
)


def template(env: str, method: str, stem: str) -> str:
    """`env` and `method` are set. Every other key is there as a comment, with its default."""
    config, _ = load_config({"env": env, "method": method, "output": f"runs/out/{stem}"})
    native = is_ours(env) and env not in HOSTED
    if native:
        config = _without_width(config, native_env(config.env).spec)
    elif env in HOSTED and isinstance(config.method, FlatKeys):
        config = config.model_copy(update={"method": _with_tuned_keys(config.method, env)})
    head = (
        "# Train with:  maple-evo run FILE    or:  mpirun -n 2 maple-evo run FILE\n"
        "# A commented key shows its default; `null` means that the run chooses it.\n"
        "# Remove the `# ` in front of a key to set it.\n"
    )
    skipped = {"args", "instances", "retries", "timeout"} if native else set()
    skipped |= set(FIXED_BY_TASKS) if is_ours(env) else set()
    return head + "\n".join(_lines(config, "", skipped)) + "\n"


def _without_width(config: Config, spec: EnvSpec) -> Config:
    """With every default but those that depend on the cores of the launch."""
    method = config.method.resolved(spec, partial(tuned_defaults, config.env.name))
    return config.resolved(spec).model_copy(update={"method": method, "width": "auto"})


def _with_tuned_keys(method: FlatKeys, env: str) -> FlatKeys:
    """With the values that a run on this hosted task gives to the keys that are tuned for it."""
    tuning = partial(tuned_defaults, env)
    resolved = method.resolved(_HOSTED_STAND_IN, tuning)
    keys = tuning(method.learner).keys() & method.flat_fields().keys()
    return method.with_values({key: resolved.value(key) for key in keys})


def _keys(settings: Settings) -> list[tuple[str, object, str | None]]:
    """-> each key's name, value and help"""
    if isinstance(settings, FlatKeys):
        fields = settings.flat_fields()
        return [(name, settings.value(name), field.description) for name, field in fields.items()]
    fields = type(settings).model_fields
    return [(name, getattr(settings, name), field.description) for name, field in fields.items()]


def _lines(settings: Settings, indent: str, skipped: set[str]) -> Iterator[str]:
    for name, value, note in _keys(settings):
        if name in skipped:
            continue
        if not indent:
            yield ""
        if isinstance(value, Settings) and name != "budget":
            yield f"{indent}{name}:"
            yield from _lines(value, indent + "  ", skipped)
            continue
        plain = value.model_dump(exclude_none=True) if isinstance(value, Settings) else value
        text = json.dumps(plain, ensure_ascii=False)
        line = f"{indent}{'' if name == 'name' else '# '}{name}: {text}"
        yield f"{line:<32}  # {note}" if note else line
