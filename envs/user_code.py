"""Finds the user's own code from a `module:attribute` name."""

import functools
import importlib
import re
import sys
from pathlib import Path
from typing import Any

from maple_evo.envs.extras import BY_MODULE, how_to_install

DOTTED = r"\w+(\.\w+)*"


class UnknownNameError(Exception):
    """The name is malformed, or there is no such module or attribute."""


def import_attribute(name: str, folder: Path) -> Any:
    if not re.fullmatch(f"{DOTTED}:{DOTTED}", name):
        raise UnknownNameError(f"{name!r} is not of the form module:attribute")
    module_name, attribute = name.split(":")
    module = import_module(module_name, folder)
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise UnknownNameError(f"module {module_name!r} has no {attribute!r}") from None


def import_module(module_name: str, folder: Path) -> Any:
    """Import with the config's `folder` and the working directory on the path.

    An error inside the module is the module's own.
    """
    if not re.fullmatch(DOTTED, module_name):
        raise UnknownNameError(f"{module_name!r} is not the name of a module")
    for place in (str(Path.cwd()), str(folder)):
        if place not in sys.path:
            sys.path.insert(0, place)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        if extra := BY_MODULE.get(str(error.name)):
            raise UnknownNameError(f"{error.name} needs {how_to_install(extra)}") from None
        raise UnknownNameError(
            f"there is no module {module_name!r} in the config's folder, the working directory "
            "or the installed packages"
        ) from None
