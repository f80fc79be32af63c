"""A digest of live objects: their code and data as they stand in memory, not as they are on disk.

The user's functions and classes are followed into the globals and attributes that they name.
A library is known by its version, so of its objects only the name and simple constants count.
"""

import copyreg
import dis
import functools
import hashlib
import io
import os
import random
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from fbgym.execution.packages import is_library, is_standard, top_level

# A module's name, and the dotted name of a global or a class attribute in it.
Place: TypeAlias = tuple[str, str]

REGISTRY = "gym.registry"  # stands for a module in the place of an environment's spec

_SCALARS = frozenset({type(None), bool, int, float, complex, str, type(...)})
_LOCKS = type(threading.Lock()), type(threading.RLock())
# What Python, dataclasses and typing note about a class or a module, which no run acts on.
_BOOKKEEPING = frozenset(
    [
        "__annotations__",
        "__builtins__",
        "__cached__",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__dict__",
        "__doc__",
        "__file__",
        "__firstlineno__",
        "__loader__",
        "__module__",
        "__orig_bases__",
        "__package__",
        "__parameters__",
        "__path__",
        "__slotnames__",
        "__spec__",
        "__warningregistry__",
        "__weakref__",
        "_abc_impl",
    ]
)
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_READS_ARGUMENTS = {"argv", "parse_args", "parse_known_args"}
_LONGEST_PATH = 4096


class Snapshot:
    """Take it anew after anything may have changed."""

    def __init__(self, *roots: Any) -> None:
        self.values: dict[Place, Any] = {}  # every global and class attribute that was reached
        self.digests: dict[Place, str] = {}
        self.texts: set[str] = set()  # the user's strings, any of which may name a file
        self.opaque: set[str] = set()  # the types of objects whose state cannot be read
        # Those that define agents or environments are followed even where they are installed.
        self.packages: set[str] = {"fbgym_agents"}
        self._compiled: set[str] = set()
        self._pending: list[Place] = []
        self._is_users = True
        whole = self.digest_of(roots)
        while self._pending:
            place = self._pending.pop()
            self._is_users = top_level(place[0]) != "fbgym_agents"
            self.digests[place] = self.digest_of(self.values[place])
        self.digest = _hash(whole, sorted(self.digests.items()), sorted(self._compiled))

    def digest_of(self, value: Any) -> str:
        """Of one value alone. The globals and class attributes that it names have their own."""
        try:
            return self._digest(value, {})
        except RecursionError:
            self.opaque.add(type(value).__name__)
            return ""

    def _digest(self, value: Any, seen: dict[int, tuple[str, Any]]) -> str:
        if type(value) in _SCALARS:
            self._note_texts([value])
            return hex(value) if type(value) is int else repr(value)
        if id(value) not in seen:
            seen[id(value)] = "cycle", value  # it is kept alive, so that its id is not used again
            kind, parts = self._parts(value)
            digests = [self._digest(part, seen) for part in parts]
            seen[id(value)] = _hash(kind, sorted(digests) if kind == "set" else digests), value
        return seen[id(value)][0]

    def _parts(self, value: Any) -> tuple[str, Iterable[Any]]:
        """Text that describes the value, and the other values that it is made of."""
        kind = type(value)
        if kind in (list, tuple):
            if len(value) > 100 and set(map(type, value)) <= _SCALARS:
                self._note_texts(value[:10_000])
                return f"{kind.__name__} {value!r}", ()
            return kind.__name__, value
        if kind in (dict, MappingProxyType):
            return "dict", (list(value), list(value.values()))
        if kind in (set, frozenset):
            return "set", value
        if kind in (bytes, bytearray, memoryview):
            return hashlib.sha256(bytes(value)).hexdigest(), ()
        if kind in (np.ndarray, np.memmap):
            cells = value.ravel().tolist() if value.dtype.hasobject else value.tobytes()
            return f"{value.dtype} {value.shape}", [cells]
        if kind is CodeType:
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            return f"{shape} {names}", (value.co_code, value.co_exceptiontable, value.co_consts)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        return self._instance(value)

    def _function(self, function: FunctionType) -> tuple[str, Iterable[Any]]:
        code, names = function.__code__, function.__globals__
        module = str(names.get("__name__"))
        used = [name for name in _globals_read(code) if name in names]
        closure = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        if not self._follows(module):
            # A library's decorator holds the user's function in its closure.
            is_all_library = not self._follows(function.__module__ or module) and _is_named(
                function
            )
            constants = _constants(module, {name: names[name] for name in used})
            return f"{module}.{code.co_qualname} {constants}", () if is_all_library else closure
        mentioned = set(_names_in(code))
        if _READS_ANY_GLOBAL & {*_globals_read(code)} or mentioned >= {"sys", "modules"}:
            used = [name for name in names if name not in _BOOKKEEPING]
        held = {name: names[name] for name in used}
        if module != "__main__" and getattr(sys.modules.get(module), "__dict__", None) is names:
            held = self._reach(module, "", held)
        arguments = sys.argv[1:] if mentioned & _READS_ARGUMENTS else None
        defaults = function.__defaults__, function.__kwdefaults__
        return "function", (code, defaults, closure, vars(function), held, arguments)

    def _class(self, kind: type) -> tuple[str, Iterable[Any]]:
        module = str(kind.__module__)
        plays = hasattr(kind, "act") or issubclass(kind, gym.Env)
        if plays and top_level(module) not in ("fbgym", "gymnasium") and not is_standard(module):
            self.packages.add(top_level(module))
        name = f"{module}.{kind.__qualname__}"
        if not self._follows(module):
            return f"{name} {_constants(module, vars(kind))}", ()
        held = {key: value for key, value in vars(kind).items() if key not in _BOOKKEEPING}
        if module != "__main__" and _is_named(kind):
            held = self._reach(module, f"{kind.__qualname__}.", held)
        return name, (type(kind), kind.__bases__, held)

    def _module(self, module: ModuleType) -> tuple[str, Iterable[Any]]:
        name = module.__name__
        if not self._follows(name):
            return f"{name} {_constants(name, vars(module))}", ()
        held = {key: value for key, value in vars(module).items() if key not in _BOOKKEEPING}
        return name, [self._reach(name, "", held) if sys.modules.get(name) is module else held]

    def _instance(self, value: Any) -> tuple[str, Iterable[Any]]:
        kind = type(value)
        if _is_stateless(value):
            return kind.__name__, ()
        if isinstance(value, os.PathLike):
            return "path", [os.fspath(value)]
        if isinstance(value, property):
            return "property", (value.fget, value.fset)
        if isinstance(value, staticmethod | classmethod):
            return kind.__name__, [value.__func__]
        if isinstance(value, functools.cached_property):
            return kind.__name__, [value.func]
        is_wrapper = "__wrapped__" in getattr(value, "__dict__", ())
        if is_wrapper and not (self._follows(kind.__module__) or kind is functools.partial):
            return self._decorated(value)
        try:  # whatever pickle would save of it
            if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
                return _tensor_parts(torch, value.detach().cpu())  # its pickle has its address
            reducer = copyreg.dispatch_table.get(kind)
            saved = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            self.opaque.add(kind.__name__)
            return kind.__name__, ()
        if isinstance(saved, str):
            return saved, ()
        return "object", [list(part) if isinstance(part, Iterator) else part for part in saved]

    def _decorated(self, value: Any) -> tuple[str, Iterable[Any]]:
        """A cached or compiled function may hold what it once read from a file or a global."""
        is_users = not is_library(value.__wrapped__.__module__)
        if is_users and hasattr(value, "cache_info") and value.cache_info().currsize:
            self.opaque.add("functools.cache")
        if is_users and getattr(value, "signatures", None):
            self._compiled.add(value.__name__)
        return type(value).__name__, [value.__wrapped__]

    def _follows(self, module: str) -> bool:
        return top_level(module) in self.packages or not is_library(module)

    def _reach(self, module: str, prefix: str, held: Mapping[str, Any]) -> dict[str, Any]:
        """Queue values that have a place of their own. Nothing is left to describe in line."""
        for name, value in held.items():
            if (place := (module, prefix + name)) not in self.values:
                self.values[place] = value
                self._pending.append(place)
        return {}

    def _note_texts(self, values: Iterable[Any]) -> None:
        """A string may also name a registered environment, or an object as `module:name`."""
        for text in values if self._is_users else ():
            if type(text) is str and len(text) < _LONGEST_PATH and text not in self.texts:
                self.texts.add(text)
                module, _, name = text.partition(":")
                if text in gym.registry:
                    self._reach(REGISTRY, "", {text: gym.registry[text]})
                elif name in getattr(sys.modules.get(module), "__dict__", ()) and self._follows(
                    module
                ):
                    self._reach(module, "", {name: vars(sys.modules[module])[name]})


def _hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _tensor_parts(torch: Any, tensor: Any) -> tuple[str, Iterable[Any]]:
    kind = f"tensor {tensor.dtype} {tensor.shape} {tensor.layout}"
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        return kind, [entries.indices(), entries.values()]
    return kind, [tensor.flatten().contiguous().view(torch.uint8).numpy()]


def _constants(module: str, names: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A library's numbers and flags, which a script may have set."""
    if is_standard(module):
        return []
    return sorted(
        (k, v) for k, v in names.items() if type(v) in (bool, int, float) and k[:2] != "__"
    )


def _is_named(thing: Any) -> bool:
    """Whether a function or class can be found again by its module and name."""
    found: Any = sys.modules.get(thing.__module__)
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing


def _is_stateless(value: Any) -> bool:
    """Outputs and locks decide nothing. Each run seeds the global generators, and the environment
    variables that it reads are recorded."""
    if isinstance(value, io.IOBase):
        return value.closed or not value.readable() or value in (sys.stdout, sys.stderr)
    shared = os.environ, vars(random)["_inst"], vars(np.random.mtrand)["_rand"]
    return isinstance(value, _LOCKS) or any(value is each for each in shared)


def _is_filled(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _names_in(code: CodeType) -> Iterator[str]:
    return (name for each in _nested(code) for name in each.co_names)


@functools.lru_cache(maxsize=4096)
def _globals_read(code: CodeType) -> list[str]:
    steps = (step for each in _nested(code) for step in dis.get_instructions(each))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    texts = (text for each in _nested(code) for text in each.co_consts if isinstance(text, str))
    return sorted(names | {*re.findall(r"@(\w+)", " ".join(texts))})  # as in pandas' `query`
