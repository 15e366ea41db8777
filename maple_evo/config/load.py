"""From a file or a dict, and `--set` overrides, to a validated config."""

import os
import pkgutil
import re
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from maple_evo.config.schema import Config
from maple_evo.config.yaml_file import KeyPath, parse, read_file
from maple_evo.envs.credentials import HIDDEN, without_secrets
from maple_evo.envs.settings import Settings
from maple_evo.errors import InputError

Source = str | os.PathLike[str] | Mapping[str, Any]
S = TypeVar("S", bound=Settings)
UNNAMED = "the config"


def load_config(
    source: Source, overrides: Sequence[str] = (), folder: Path | None = None, label: str = UNNAMED
) -> tuple[Config, Path]:
    """-> the config, and the folder in which the user's own modules are looked for."""
    config, folder, _ = load_settings(Config, source, overrides, folder, label)
    stem = re.sub(r"[^\w.]+", "-", f"{config.env.name}-{config.method.name}")
    stem = stem if isinstance(source, Mapping) else Path(source).stem
    return config.model_copy(update={"output": config.output or f"runs/out/{stem}"}), folder


def load_settings(
    kind: type[S], source: Source, overrides: Sequence[str] = (), folder: Path | None = None,
    label: str = UNNAMED,
) -> tuple[S, Path, str]:  # fmt: skip
    """`folder` and `label` are a dict's. -> the settings, their folder and their label"""
    if isinstance(source, Mapping):
        given, folder = _plain(_with_env_named(source)), folder or Path.cwd()
        places: dict[KeyPath, str] = {}
    else:
        path = Path(source).expanduser()
        given, lines = read_file(path)
        label, folder = str(path), path.absolute().parent
        places = {key: f"{path}, line {line}" for key, line in lines.items()}
    needed = [f"`{name}`" for name, field in kind.model_fields.items() if field.is_required()]
    if given is None:
        raise InputError(f"{label} is empty; a config needs at least {' and '.join(needed)}")
    if not isinstance(given, dict):
        raise InputError(f"{label} should hold `key: value` lines, such as `env: assurance`")

    for override in overrides:
        key, equals, text = override.partition("=")
        keys, place = tuple(key.strip().split(".")), f"--set {shown_override(override)}"
        if not equals or not all(keys):
            raise InputError(f"{place}: should be of the form key.path=value")
        given = with_value(given, keys, parse(text, place, keys)[0], place)
        places = {known: at for known, at in places.items() if known[: len(keys)] != keys}
        places = {keys[:depth]: place for depth in range(1, len(keys) + 1)} | places

    try:
        return kind.model_validate(given, context={"folder": folder}), folder, label
    except ValidationError as error:
        raise InputError(_describe(error, places, label)) from None


def shown_override(override: str) -> str:
    key, equals, text = override.partition("=")
    return key + equals + (HIDDEN if holds_secret(override) else text)


def holds_secret(override: str) -> bool:
    key, _, text = override.partition("=")
    try:
        value = parse(text, "--set")[0]
    except InputError:
        value = text
    return without_secrets(value, (key,)) != value


def _with_env_named(source: Mapping[str, Any]) -> Mapping[str, Any]:
    """From Python, a class or a function may stand for its `module:attribute`."""
    env = source.get("env")
    if callable(env):
        return {**source, "env": _name_of(env)}
    if isinstance(env, Mapping) and callable(env.get("name")):
        return {**source, "env": {**env, "name": _name_of(env["name"])}}
    return source


def _name_of(factory: Any) -> str:
    """Other ranks, and later uses of the archive, have only this name to find it by."""
    name = f"{getattr(factory, '__module__', '')}:{getattr(factory, '__qualname__', '')}"
    with suppress(ValueError, ImportError, AttributeError):
        if pkgutil.resolve_name(name) == factory:
            return name
    raise InputError(
        f"env: {reprlib.repr(factory)} has no name to find it by; define the class or function at "
        "the top level of a module or a notebook, and give its arguments in env.args"
    )


def _plain(value: Any) -> Any:
    """What a Python caller writes, as YAML would have given it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def with_value(node: Any, keys: KeyPath, value: Any, place: str) -> Any:
    """A copy along the path, so that an alias elsewhere keeps its own value."""
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if isinstance(node, list):
        if not key.isdecimal() or int(key) >= len(node):
            raise InputError(f"{place}: {key!r} is not a position in a list of {len(node)}")
        changed = with_value(node[int(key)], rest, value, place)
        return [*node[: int(key)], changed, *node[int(key) + 1 :]]
    if not isinstance(node, dict):
        node = {"name": node} if isinstance(node, str) else {}
    return {**node, key: with_value(node.get(key), rest, value, place)}


def _describe(error: ValidationError, places: Mapping[KeyPath, str], label: str) -> str:
    first = error.errors()[0]
    keys, problem = tuple(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    if first["type"] == "unknown_key":
        keys += (first["ctx"]["key"],)
    elif first["type"] == "missing":
        problem = "is required"
    elif first["type"] == "model_type":
        problem = "should be a mapping of `key: value` pairs"
    elif first["type"] == "tuple_type":
        problem = "should be a list, such as [1, 2]"
    elif first["type"] != "value_error":
        given = reprlib.repr(without_secrets(first["input"], keys))
        problem = f"{problem.removeprefix('Input ')}, not {given}"
    known = (keys[:depth] for depth in range(len(keys), 0, -1) if keys[:depth] in places)
    return f"{places.get(next(known, ()), label)}: {'.'.join(keys)}: {problem}"
