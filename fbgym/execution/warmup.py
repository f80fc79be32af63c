"""Keeping imports and compilation off a run's clock, and from being repeated for every run."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from fbgym.execution.packages import OURS, is_library, top_level
from fbgym.execution.processes import HANGS_AFTER_FORK


class Stopwatch:
    """Elapsed time, less that spent importing modules or in numba's compiler.

    It hooks the import system for good, so it is only for a process that ends with its run. Each
    of `on_load` is called with its module once that is loaded, which may be at once.
    """

    def __init__(self, on_load: Mapping[str, Callable[[Any], None]]) -> None:
        self._depth = 0
        self._waiting = {**on_load, "numba.core.event": self._listen_to_numba}
        self._tell_of_loads()
        machinery: Any = sys.modules["importlib._bootstrap"]
        find_and_load = machinery._find_and_load

        def timed_import(*arguments: Any) -> Any:
            self.pause()
            try:
                return find_and_load(*arguments)
            finally:
                if self._depth == 1:
                    self._tell_of_loads()
                self.resume()

        machinery._find_and_load = timed_import
        self._elapsed, self._since = 0.0, time.perf_counter()

    @property
    def seconds(self) -> float:
        return self._elapsed + time.perf_counter() - self._since

    def pause(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._elapsed = self.seconds

    def resume(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._since = time.perf_counter()

    def _tell_of_loads(self) -> None:
        for name in self._waiting.keys() & sys.modules.keys():
            self._waiting.pop(name)(sys.modules[name])

    def _listen_to_numba(self, events: Any) -> None:
        methods = {"on_start": lambda *_: self.pause(), "on_end": lambda *_: self.resume()}
        events.register("numba:compiler_lock", type("Pause", (events.Listener,), methods)())


@dataclass
class Warmth:
    """The libraries that runs imported, and those of our kernels that they loaded.

    A process that loads them before it forks spares its children the wait. No agent's code runs for
    that, so nothing that a run has learned can reach another.
    """

    modules: list[str] = field(default_factory=list)
    kernels: list[tuple[str, str, Any]] = field(default_factory=list)  # module, name, signature

    @classmethod
    def here(cls, known_modules: Iterable[str]) -> "Warmth":
        known = set(known_modules)
        return cls(
            [name for name in list(sys.modules) if name not in known and is_library(name)],
            [
                (module, name, signature)
                for module in list(sys.modules)
                if top_level(module) in OURS
                for name, value in vars(sys.modules[module]).items()
                if type(value).__name__ == "CPUDispatcher" and value.__module__ == module
                for signature in value.signatures
            ],
        )

    def add(self, other: "Warmth") -> None:
        self.modules += other.modules
        self.kernels += other.kernels

    def load(self) -> None:
        if not any(top_level(name) in HANGS_AFTER_FORK for name in self.modules):
            for name in self.modules:
                if name not in sys.modules:
                    with suppress(Exception):  # such as an alias that only its library can make
                        import_module(name)
        for module, name, signature in self.kernels:
            kernel = getattr(import_module(module), name)
            if signature not in kernel.overloads:
                kernel.compile(signature)
        self.modules, self.kernels = [], []
