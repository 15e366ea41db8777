"""Compiles a kernel once per processor, and again whenever anything that shapes it changes."""

import enum
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import builtin_registry

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False}
_LIBRARIES = {"llvmlite": llvmlite, "numba": numba, "numpy": np}  # known by their versions
# Those of numba's settings that change the machine code.
_SETTINGS = (
    "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE", "USING_SVML",
)  # fmt: skip


class Target(NamedTuple):
    """A processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: str


def target() -> Target:
    """What numba compiles for: this machine, unless NUMBA_CPU_NAME or the like says otherwise."""
    return Target(*cpu_target.target_context.codegen().magic_tuple())


@functools.cache
def processor() -> str:
    """A short text that two machines share if numba compiles the same code for both.

    Their kernels then round alike.
    """
    triple, cpu, features = target()
    architecture = triple.partition("-")[0]
    digest = hashlib.sha256(f"{architecture} {cpu} {features}".encode()).hexdigest()
    return f"{cpu}-{digest[:8]}"


def compiled(kernel: Kernel, *parts: Any) -> Kernel:
    """Compile `kernel`, which allocates nothing, when it is first called.

    `parts` are any functions, classes or modules that it depends on but does not reach by name.
    """
    if numba.config.DISABLE_JIT:
        return kernel
    dispatcher: Any = _CachedKernel(kernel, parts)
    return dispatcher


class _CachedKernel(CPUDispatcher):
    """It is named when numba compiles, which is when that reads the values too."""

    def __init__(self, kernel: Callable[..., Any], parts: Sequence[Any]) -> None:
        super().__init__(kernel, targetoptions=dict(_OPTIONS))
        self._parts = parts

    def compile(self, signature: Any) -> Any:
        name_by_contents(self.py_func, self._parts, [target(), signature, _OPTIONS])
        self.enable_caching()
        return super().compile(signature)


def name_by_contents(
    kernel: Callable[..., Any], parts: Sequence[Any], facts: Sequence[Any]
) -> None:
    """numba's disk cache watches neither other files nor the values that it folds into the code.

    It names its files after the function, so the name gets a digest of those, and of the `facts`.
    """
    key = _Key()
    key.write(*facts)
    key.write([library.__version__ for library in _LIBRARIES.values()])
    key.write([getattr(numba.config, name, None) for name in _SETTINGS])
    key.add([kernel, *parts], names=())
    kernel.__qualname__ = f"{kernel.__name__}_{key.digest.hexdigest()[:16]}"


class _Key:
    """A digest of functions, and of all the code and values that they reach."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._visits: dict[tuple[Any, tuple[str, ...]], int] = {}
        self._files: set[str] = set()

    def write(self, *facts: Any) -> None:
        self.digest.update(repr(facts).encode())

    def add(self, value: Any, names: tuple[str, ...]) -> None:
        """`names` are the attributes that the code which uses `value` may read from it."""
        self.write(type(value).__name__)
        if isinstance(value, np.ndarray | np.generic):
            self.write(value.dtype, value.shape, value.strides)
            self.digest.update(value.tobytes())
        elif isinstance(value, str | bytes):
            self.write(value)
        elif isinstance(value, tuple | list):
            self.write(len(value), getattr(value, "_fields", None))
            for item in value:
                self.add(item, names)
        elif isinstance(value, set | frozenset):
            self.add(sorted(value, key=repr), names)
        elif isinstance(value, dict):
            self.add(list(value.items()), names)
        elif isinstance(value, enum.Enum):
            self.add((value.name, value.value), names)
        elif isinstance(value, CodeType):
            self.write(value.co_code, value.co_names)
            self.add(value.co_consts, names)
        elif inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value):
            self._add_definition(value, names)
        elif isinstance(value, np.ufunc) or inspect.isbuiltin(value):
            self.write(value.__name__)
        elif hasattr(value, "__wrapped__"):  # by njit, vectorize or intrinsic
            self.add((value.__wrapped__, getattr(value, "targetoptions", None)), names)
        else:
            self.write(re.sub(r"0x[0-9a-f]+", "", repr(value)))  # addresses differ by process

    def _add_definition(self, definition: Any, names: tuple[str, ...]) -> None:
        module = definition.__name__ if inspect.ismodule(definition) else definition.__module__
        self.write(definition.__name__)
        if str(module).partition(".")[0] in _LIBRARIES:
            self.write(module)
            return
        if inspect.isfunction(definition):
            names = tuple(_names(definition.__code__))
        if (definition, names) in self._visits:
            self.write(self._visits[definition, names])
            return
        self._visits[definition, names] = len(self._visits)
        self._add_file(definition)
        if inspect.isfunction(definition):
            cells = [cell.cell_contents for cell in definition.__closure__ or ()]
            self.add((definition.__code__, definition.__defaults__, cells), names)
            self.add(_named(definition.__globals__, names), names)
            self.add(list(_overloads(definition)), names)
        else:
            self.add(_named(vars(definition), (*names, "_fields", "_field_defaults")), names)
            if isinstance(definition, enum.EnumType):
                self.add(dict(definition.__members__), names)

    def _add_file(self, definition: Any) -> None:
        try:
            file = inspect.getfile(definition)
            if file not in self._files:
                self._files.add(file)
                self.digest.update(Path(file).read_bytes())
        except (TypeError, OSError):  # it is built in, or was typed at a prompt
            pass


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` uses, also in the functions that it defines."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _named(namespace: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}


def _overloads(function: FunctionType) -> Iterator[tuple[Any, Any]]:
    """What `overload` or `register_jitable` compiles in place of `function`, with its options."""
    for replaced, kind in builtin_registry.globals:
        if replaced is function:
            for template in getattr(kind, "templates", ()):
                if hasattr(template, "_overload_func"):
                    yield template._overload_func, template._jit_options
