"""A plan together with the user's code and its state, for a process that is no fork of this one.

The other process imports the user's modules from the texts in the bundle. Then each global and
class attribute that differs from the caller's is set to the caller's value.
"""

import os
import pickle
import sys
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from importlib import abc, import_module, machinery, util
from itertools import filterfalse
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
import gymnasium as gym

from fbgym.errors import SettingError
from fbgym.execution.inputs import EVERY_VARIABLE, MACHINE_VARIABLES, source_digest
from fbgym.execution.packages import find_source, is_library, is_library_file
from fbgym.execution.runner import Plan
from fbgym.execution.snapshot import REGISTRY, Place, Snapshot


@dataclass(frozen=True)
class Bundle:
    plan: bytes
    time_limit: float | None
    folder: Path
    search_path: list[str]
    arguments: list[str]
    variables: Mapping[str, str | None]  # only those that the runs read: others may be secrets
    modules: set[str]  # those whose whole state is sent
    sources: Mapping[str, tuple[Path, bytes]]
    source_digests: Mapping[str, str]
    packages: set[str]
    digests: Mapping[Place, str]
    pickles: Mapping[Place, bytes]
    specs: Mapping[str, bytes]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def unpack(self) -> Plan:
        """Make this process stand in for the caller. It should be a fresh one."""
        with suppress(OSError):  # another machine may have the data under its own working folder
            os.chdir(self.folder)
        sys.path[:0], sys.argv = self.search_path, self.arguments
        for name, value in self.variables.items():
            if value is not None:
                os.environ[name] = value
            elif name in os.environ:
                del os.environ[name]
        sys.meta_path.insert(0, _Finder(self.sources))
        plan: Plan = pickle.loads(self.plan)
        here, loaded = Snapshot(), {}
        here.packages = self.packages
        for place in sorted(self.digests, key=lambda place: place[1].count(".")):
            *path, name = place[1].split(".")
            owner = reduce(getattr, path, import_module(place[0]))
            held = vars(owner).get(name, here)
            if held is here or here.digest_of(held) != self.digests[place]:
                if (saved := self.pickles.get(place)) and id(saved) not in loaded:
                    loaded[id(saved)] = pickle.loads(saved)
                if not saved or loaded[id(saved)] is held:  # code is sent by its name
                    raise SettingError(
                        f"{'.'.join(place)} is not as its file defines it, and cannot be sent to "
                        "another process. If the file was edited, import it again."
                    )
                setattr(owner, name, loaded[id(saved)])
        for name in self.specs.keys() - gym.registry.keys():  # a wrapper may make any of them
            with suppress(Exception):
                gym.registry[name] = pickle.loads(self.specs[name])
        return plan


def pack(plan: Plan, modules: Collection[str], variables: Collection[str]) -> Bundle:
    """`modules` and `variables` are those that runs were seen to read but no code names."""
    jobs = [order.job for order in plan.orders]
    parts = {id(part): part for job in jobs for part in (job.task, job.config)}
    loaded = [sys.modules[name] for name in modules if name in sys.modules]
    snapshot = Snapshot(*parts.values(), *loaded)
    sources = {
        name: (path, path.read_bytes())
        for name in {*modules, *list(sys.modules)} - {"__main__", "__mp_main__"}
        if not is_library(name) and (path := find_source(name))
        if path.suffix == ".py" and path.is_file() and not is_library_file(str(path))
    }
    if EVERY_VARIABLE in variables:
        variables = {*variables, *filterfalse(MACHINE_VARIABLES.match, os.environ)}
    places = [place for place in snapshot.digests if place[0] != REGISTRY]
    pickles = {id(value): _pickled(value) for value in map(snapshot.values.get, places)}
    try:
        packed = cloudpickle.dumps(plan)
    except Exception as error:
        raise SettingError(
            f"The agent or the environment cannot be sent to another process: {error}. Define it "
            "in a module, or make the objects that cannot be pickled in its __init__."
        ) from error
    return Bundle(
        plan=packed,
        time_limit=plan.time_limit,
        folder=Path.cwd(),
        search_path=[each for each in sys.path if not is_library_file(f"{each}{os.sep}")],
        arguments=sys.argv,
        variables={
            name: os.environ.get(name) for name in {*variables, *snapshot.texts & {*os.environ}}
        },
        modules=set(modules),
        sources=sources,
        source_digests={name: source_digest(name) for name in sources},
        specs={name: _pickled(spec) for name, spec in gym.registry.items()},
        packages=snapshot.packages,
        digests={place: snapshot.digests[place] for place in places},
        pickles={place: pickles[id(snapshot.values[place])] for place in places},
    )


def _pickled(value: Any) -> bytes:
    """Empty for what cannot be pickled, and for our compiled kernels, which need not be."""
    with suppress(Exception):
        if not (hasattr(value, "py_func") and is_library(value.__module__)):
            return bytes(cloudpickle.dumps(value))
    return b""


class _Finder(abc.MetaPathFinder):
    """Finds modules among the caller's texts, under the paths that they have there."""

    def __init__(self, sources: Mapping[str, tuple[Path, bytes]]) -> None:
        self._sources = sources

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> machinery.ModuleSpec | None:
        if name in self._sources:
            file, text = self._sources[name]
            return util.spec_from_file_location(name, file, loader=_Loader(name, file, text))
        if any(each.startswith(f"{name}.") for each in self._sources):  # it has no __init__.py
            found = machinery.PathFinder.find_spec(name, path)
            return found or machinery.ModuleSpec(name, None, is_package=True)
        return None


class _Loader(machinery.SourceFileLoader):
    def __init__(self, name: str, file: Path, text: bytes) -> None:
        super().__init__(name, str(file))
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)
