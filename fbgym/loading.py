"""Loading the code that a name such as `file.py:Class` or `module:Name` points to.

A name stands for the files as they are now, so what was loaded for it is loaded again after an
edit. A module that the user's own program imported is left as the program holds it.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches, util
from pathlib import Path
from types import ModuleType

from fbgym.errors import SettingError

FILE_MODULE = "_fbgym_agent_"  # the start of the name of a module that is run from a file
_LIBRARIES = re.compile(r"[\\/](site|dist)-packages[\\/]")

# For each file or module that was asked for: the user's modules that it loaded, and their texts.
_loaded: dict[str, dict[str, tuple[Path, bytes]]] = {}
_files: dict[str, ModuleType] = {}


def load_module(place: str) -> ModuleType:
    """Import a module by its dotted name, or run a file that ends in .py as one."""
    is_file = place.endswith(".py")
    if is_file and not os.path.isfile(os.path.expanduser(place)):  # noqa: PTH111, PTH113
        raise SettingError(f"Cannot load {place}: there is no such file.")
    key = str(Path(place).expanduser().resolve()) if is_file else place
    _forget_if_edited(key)
    try:
        with _noting_imports(key):
            if is_file and key not in _files:
                _files[key] = _run_file(Path(key))
            return _files[key] if is_file else import_module(place)
    except SystemExit as error:
        raise SettingError(
            f"Cannot load {place}: it exits while it is imported, with status {error.code!r}. "
            'Put its script under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise SettingError(f"Cannot load {place}: {type(error).__name__}: {error}") from error


def forget_files() -> None:
    """Have each file run again when it is next named, since what it reads may have changed."""
    _files.clear()


def _forget_if_edited(key: str) -> None:
    with suppress(OSError):
        if all(path.read_bytes() == text for path, text in _loaded.get(key, {}).values()):
            return
    for name in _loaded.pop(key):
        sys.modules.pop(name, None)
    _files.pop(key, None)
    invalidate_caches()


@contextmanager
def _noting_imports(key: str) -> Iterator[None]:
    before, is_ours = dict(sys.modules), key.startswith("fbgym_agents.")
    # An edit within the second that keeps a file's size would leave its .pyc looking current.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, not is_ours
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        for name, module in list(sys.modules.items()):
            if not is_ours and module is not before.get(name) and _is_users(name, module):
                path = Path(str(module.__file__))
                _loaded.setdefault(key, {})[name] = path, path.read_bytes()


def _is_users(name: str, module: ModuleType) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__") or ""
    is_known = name.partition(".")[0] in (*sys.stdlib_module_names, "fbgym", "fbgym_agents")
    return (
        file.endswith(".py")
        and not is_known
        and not _LIBRARIES.search(file)
        and Path(file).is_file()
    )


def _run_file(path: Path) -> ModuleType:
    """It may import its neighbours."""
    text = path.read_bytes()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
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
    """Python would quietly give two agents, each with its own helper.py, the same one."""
    for found in re.findall(rb"^\s*(?:from|import) +(\w+)", text, re.MULTILINE):
        beside = path.with_name(f"{found.decode()}.py")
        spec = util.find_spec(beside.stem) if beside.is_file() else None
        if spec and spec.origin and Path(spec.origin).resolve() != beside:
            raise ImportError(f"it imports {beside}, but {spec.origin} has that name. Rename one")
