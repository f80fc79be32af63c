"""Loading the code that a name such as `file.py:Class` or `module:Name` points to.

A name stands for the files as they are now, so what was loaded for it is loaded again after an
edit. Each agent's name gets its own copies of the user's modules that it imports, so that importing
one agent cannot change another. A module that the user's own program imported is left as it is.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module, invalidate_caches, util
from pathlib import Path
from types import FunctionType, ModuleType

from fbgym.errors import SettingError

FILE_MODULE = "_fbgym_agent_"  # the start of the name of a module that is run from a file
_LIBRARIES = re.compile(r"[\\/](site|dist)-packages[\\/]")


@dataclass(eq=False)
class Loaded:
    """What loading one file or module brought in."""

    folder: str | None  # that a file adds to the import path
    module: ModuleType | None = None
    imports: dict[str, ModuleType] = field(default_factory=dict)  # the user's own, by name
    texts: dict[Path, bytes] = field(default_factory=dict)  # of those
    is_shared: bool = False

    def activate(self) -> None:
        """Have `import` find this one's modules, and not another agent's."""
        for other in _loaded.values():
            if other is not self and not other.is_shared and not self.is_shared:
                other.hide()
        sys.modules.update(self.imports)
        if self.folder:
            others = [path for path in sys.path if path in _added_folders - {self.folder}]
            if self.folder not in sys.path:
                _added_folders.add(self.folder)
                others.insert(0, self.folder)
            sys.path[:] = [path for path in sys.path if path not in others] + others

    def hide(self) -> None:
        for name, module in self.imports.items():
            if sys.modules.get(name) is module and not name.startswith(FILE_MODULE):
                del sys.modules[name]

    def was_edited(self) -> bool:
        with suppress(OSError):
            return any(path.read_bytes() != text for path, text in self.texts.items())
        return True


_loaded: dict[str, Loaded] = {}
_added_folders: set[str] = set()
_files_run: set[str] = set()


def load_module(place: str, shared: bool = False) -> ModuleType:
    """Import a module by its dotted name, or run a file that ends in .py as one.

    Every agent may import a module that is `shared`, as one that registers an environment is.
    """
    is_file = place.endswith(".py")
    if is_file and not os.path.isfile(os.path.expanduser(place)):  # noqa: PTH111, PTH113
        raise SettingError(f"Cannot load {place}: there is no such file.")
    try:
        if place.startswith("fbgym_agents."):
            return import_module(place)
        key = str(Path(place).expanduser().resolve()) if is_file else place
        loaded = _current(key, str(Path(key).parent) if is_file else None)
        loaded.is_shared |= shared
        loaded.activate()
        with _noting_imports(loaded):
            if not is_file:
                loaded.module = import_module(place)
            elif loaded.module is None or key not in _files_run:
                loaded.module = _run_file(Path(key))
                _files_run.add(key)
        return loaded.module
    except SystemExit as error:
        raise SettingError(
            f"Cannot load {place}: it exits while it is imported, with status {error.code!r}. "
            'Put its script under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise SettingError(f"Cannot load {place}: {type(error).__name__}: {error}") from error


def forget_files() -> None:
    """Have each file run again when it is next named, since what it reads may have changed."""
    _files_run.clear()


def loaded_with(agent: object) -> Loaded | None:
    """The user's modules that came with an agent's class, if it was loaded by its name."""
    for loaded in _loaded.values():
        held = vars(loaded.module).values() if loaded.module and loaded.imports else ()
        if any(value is agent for value in held):
            return loaded
    return None


def _current(key: str, folder: str | None) -> Loaded:
    if key in _loaded and _loaded[key].was_edited():
        _loaded.pop(key).hide()
        invalidate_caches()
    return _loaded.setdefault(key, Loaded(folder))


@contextmanager
def _noting_imports(loaded: Loaded) -> Iterator[None]:
    before, noted = dict(sys.modules), dict(loaded.imports)
    # An edit within the second that keeps a file's size would leave its .pyc looking current.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        for name, module in list(sys.modules.items()):
            if module is not before.get(name) and _is_users(name, module):
                loaded.imports[name] = module
                if file := getattr(module, "__file__", None):
                    loaded.texts[Path(file)] = Path(file).read_bytes()
    if loaded.imports != noted:
        _refuse_patches(loaded)


def _refuse_patches(loaded: Loaded) -> None:
    """There is one copy of the built-in agents, so a patch would also change their own rows."""
    for name in [name for name in sys.modules if name.startswith("fbgym_agents.")]:
        own = vars(sys.modules[name])
        for held in own, *(vars(each) for each in own.values() if isinstance(each, type)):
            for key, value in held.items():
                if isinstance(value, FunctionType) and value.__module__ in loaded.imports:
                    raise ImportError(f"it replaces {key} in {name}. Override it in a subclass")


def _is_users(name: str, module: ModuleType) -> bool:
    """A package with no __init__.py has a folder in place of a file."""
    if name.partition(".")[0] in (*sys.stdlib_module_names, "fbgym", "fbgym_agents"):
        return False
    held = getattr(module, "__dict__", {})
    if file := held.get("__file__"):
        return file.endswith(".py") and not _LIBRARIES.search(file) and Path(file).is_file()
    folders = list(held.get("__path__", ())) if held.get("__spec__") else []
    return bool(folders) and not any(map(_LIBRARIES.search, folders))


def _run_file(path: Path) -> ModuleType:
    """It may import its neighbours."""
    text = path.read_bytes()
    _check_neighbours(path, text)
    # Named by its place in the project, so that a project may move without losing its stored runs.
    place = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    name = f"{FILE_MODULE}{hashlib.sha256(bytes(place)).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(text, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _check_neighbours(path: Path, text: bytes) -> None:
    """Python would quietly give it another helper.py that comes earlier on the import path."""
    for found in re.findall(rb"^\s*(?:from|import) +(\w+)", text, re.MULTILINE):
        name = found.decode()
        for beside in path.with_name(f"{name}.py"), path.with_name(name) / "__init__.py":
            spec = util.find_spec(name) if beside.is_file() else None
            if spec and spec.origin and Path(spec.origin).resolve() != beside.resolve():
                raise ImportError(
                    f"it imports {beside}, but {spec.origin} has that name. Rename one"
                )
