"""Watching a process for the files, folders, environment variables and modules that it reads.

The hooks cannot be taken off again, so they are only for a process that ends with its runs.
"""

import builtins
import os
import re
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import util
from pathlib import Path
from types import FrameType
from typing import Any

from fbgym.execution.inputs import (
    ABSENT,
    EVERY_VARIABLE,
    MACHINE_VARIABLES,
    Inputs,
    Kind,
    digest_of,
    files_below,
    source_digest,
)
from fbgym.execution.packages import (
    OURS,
    is_library,
    is_library_file,
    is_standard,
    library_versions,
    loaded_libraries,
    top_level,
)
from fbgym.execution.processes import open_files
from fbgym.files import cache_folder
from fbgym.loading import FILE_MODULE

# What these read decides no score. The public data sets are covered by the task's fingerprint.
_IGNORED_READERS = re.compile(
    r"fbgym\.(datasets|files|jit)|numba|llvmlite|threadpoolctl|psutil|tqdm|joblib\..*context"
    r"|traceback|warnings|inspect|platform|ctypes|importlib\.metadata|zipimport|tempfile"
)
_READS_VARIABLES_FOR_OTHERS = ("os", "collections.abc", "_collections_abc", "copy", __name__)
_UNSEEN = {
    **dict.fromkeys(
        ["subprocess.Popen", "os.fork", "os.system", "os.exec", "os.posix_spawn", "os.spawn"],
        "starts another process",
    ),
    "socket.connect": "opens a connection",
}
_NATIVE_READERS = ("pandas", "polars", "pyarrow", "xgboost")
_IMPORT_SYSTEM = "importlib._bootstrap"


class Recorder:
    def __init__(self) -> None:
        self._inputs = Inputs()
        self._home = Path.cwd()
        self._ignored_places = ("/proc/", "/sys/", "/dev/", f"{cache_folder().absolute()}{os.sep}")
        self._opened: set[str] = set()  # files that were seen to be read, and not only named
        self._checked: set[str] = set()  # those whose status was asked for
        self._replaced: set[Path] = set()
        self._appended = {Path(file.path) for file in open_files() if file.mode in ("w", "a")}
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._imported: set[str] = set()
        self._loaded_before = set(sys.modules)
        self._local = threading.local()
        sys.addaudithook(self._on_event)
        self._watch(os, "stat", self._on_stat)
        self._watch(os.path, "expanduser", self._on_expanded_path)
        self._watch(type(os.environ), "__getitem__", self._on_variable)
        self._watch(type(os.environ), "__iter__", self._on_variable)
        # Libraries import from within functions that are called every round.
        tops = set(filter(is_library, set(map(top_level, sys.modules))))
        libraries = frozenset(name for name in sys.modules if top_level(name) in tops)
        self._watch(builtins, "__import__", self._on_import_statement, libraries)
        self._watch(sys.modules[_IMPORT_SYSTEM], "_gcd_import", self._on_import_by_name)

    def count_as_read(self, paths: Iterable[Path]) -> None:
        with self._unwatched():
            for path in filter(Path.exists, paths):
                self._add("folder" if path.is_dir() else "file", path)

    def finish(self) -> Inputs:
        """All that was read so far."""
        with self._unwatched():
            found, unknown = self._inputs.found, self._inputs.unknown
            self._leave_out_outputs()
            for name, stamp in self._stamps.items():
                if name in found["file"] and stamp != _stamp(self._home / name):
                    unknown = f"read {name}, which changed while it ran"
            modules = self._imported | (set(sys.modules) - self._loaded_before)
            found["module"] = {name: source_digest(name) for name in filter(_is_users, modules)}
            versions = library_versions(loaded_libraries())
            found["library"] = {name: version or ABSENT for name, version in versions.items()}
            return Inputs(found, unknown)

    def _leave_out_outputs(self) -> None:
        """An output is no input, unless the run also reads what was there before."""
        found, outputs = self._inputs.found, self._replaced | self._appended
        for name, digest in list(found.get("file", {}).items()):
            if self._home / name in outputs and name not in self._opened:
                del found["file"][name]
                if name in self._checked and (self._home / name).is_file():  # as a checkpoint is
                    found.setdefault("presence", {})[name] = (
                        digest if digest == ABSENT else "present"
                    )
        # A folder with outputs counts by its other kinds of file, as each seed may write its own.
        for name in list(found.get("folder", ())):
            kinds = {path.suffix for path in outputs if path.is_relative_to(self._home / name)}
            if kinds:
                del found["folder"][name]
                for path in files_below(self._home / name):
                    if path.suffix not in kinds:
                        self._add("file", Path(name) / path.relative_to(self._home / name))

    def _add(self, kind: Kind, given: Any) -> str | None:
        """Note a path under the name that finds it from the first working folder."""
        if not isinstance(given, str | bytes | os.PathLike):
            return None  # a file descriptor
        path = Path(os.fsdecode(given))
        absolute = path.absolute()
        name = str(path if Path.cwd() == self._home else absolute)
        if is_library_file(str(absolute)) or str(absolute).startswith(self._ignored_places):
            return None
        digests = self._inputs.found.setdefault(kind, {})
        if name not in digests and absolute not in self._replaced:
            if kind == "file":
                self._stamps[name] = _stamp(path)
            digests[name] = digest_of(kind, name)
        return name

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            self._tell(self._on_access, event, *arguments)

    def _on_access(self, reader: str, event: str, path: Any = ".", *details: Any) -> None:
        if event == "pickle.find_class":
            self._imported.add(path)
        elif reader == _IMPORT_SYSTEM:
            if event == "open" and str(path).endswith((".py", ".pyc")):  # perhaps by its path
                with suppress(ValueError):
                    path = util.source_from_cache(path)
                if not path.startswith(_our_folders()):
                    self._add("file", path)
        elif event in _UNSEEN:
            self._inputs.unknown = f"{_UNSEEN[event]}, where what it reads cannot be seen"
        elif event in ("os.listdir", "os.scandir"):
            self._add("listing", path or ".")
        elif event == "os.mkdir":
            if not Path(os.fsdecode(path)).exists():
                self._on_write(path, replaces=True)
        elif event == "open" and details[1] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._on_write(path, replaces=bool(details[1] & (os.O_TRUNC | os.O_EXCL)))
        elif name := self._add("file", path):
            self._opened.add(name)
            journal = f"{name}-wal"  # where SQLite may hold the latest changes
            if event == "sqlite3.connect":
                self._opened.add(journal)
                self._inputs.found["file"].setdefault(journal, digest_of("file", journal))

    def _on_write(self, given: Any, replaces: bool) -> None:
        if not isinstance(given, int):
            (self._replaced if replaces else self._appended).add(
                Path(os.fsdecode(given)).absolute()
            )

    def _on_stat(self, reader: str, path: Any = None, *_: Any) -> None:
        if reader != _IMPORT_SYSTEM and (name := self._add("file", path)):
            self._checked.add(name)

    def _on_expanded_path(self, reader: str, path: Any) -> None:
        """Such libraries expand ~ in each path that they go on to open in compiled code."""
        if top_level(reader) in _NATIVE_READERS:
            path = Path(os.fsdecode(path)).expanduser()
            if not self._home.is_relative_to(path.absolute()):
                self._add("folder" if path.is_dir() else "file", path)

    def _on_variable(self, reader: str, _: Any, name: Any = EVERY_VARIABLE) -> None:
        frames = (module for module, _ in _callers() if module not in _READS_VARIABLES_FOR_OTHERS)
        asker = next(frames, "")
        expands_a_path = asker.endswith("path") and name not in ("HOME", "USERPROFILE")
        is_wanted = expands_a_path or not is_standard(asker)
        if is_wanted and isinstance(name, str) and not MACHINE_VARIABLES.match(name):
            variables = self._inputs.found.setdefault("variable", {})
            variables.setdefault(name, digest_of("variable", name))

    def _on_import_statement(
        self,
        reader: str,
        name: str,
        names: Any = None,
        _: Any = None,
        wanted: Any = (),
        level: int = 0,
    ) -> None:
        if not is_library(reader) or (name in self._loaded_before and name != "__main__"):
            name = util.resolve_name("." * level + name, (names or {}).get("__package__"))
            self._imported |= {name} if wanted else {name, top_level(name)}

    def _on_import_by_name(
        self, reader: str, name: str, package: Any = None, level: int = 0
    ) -> None:
        if name != "__main__":  # as `__main__:Name`, which a snapshot follows
            self._imported.add(util.resolve_name("." * level + name, package))

    def _watch(
        self, owner: Any, name: str, listener: Callable[..., None], skipped: Container[Any] = ()
    ) -> None:
        original = getattr(owner, name)

        def watched(*arguments: Any, **keywords: Any) -> Any:
            if (
                arguments
                and not (skipped and arguments[0] in skipped)
                and keywords.get("dir_fd") is None
            ):
                self._tell(listener, *arguments)
            return original(*arguments, **keywords)

        setattr(owner, name, watched)

    def _tell(self, listener: Callable[..., None], *arguments: Any) -> None:
        if not getattr(self._local, "busy", False):
            with self._unwatched():
                try:
                    if reader := _reader(imports=listener == self._on_import_by_name):
                        listener(reader, *arguments)
                except Exception as error:  # watching must not change what the run does
                    self._inputs.unknown = f"could not be watched: {error!r}"

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        self._local.busy = True
        try:
            yield
        finally:
            self._local.busy = False


_EVENTS = {
    "open",
    "os.listdir",
    "os.scandir",
    "os.mkdir",
    "sqlite3.connect",
    "pickle.find_class",
    *_UNSEEN,
}


def _reader(imports: bool) -> str | None:
    """The module on whose behalf something is being read; None if that decides no score."""
    reader = None
    for module, function in _callers():
        if module == __name__ or function == "timed_import":
            continue
        if module.startswith("fbgym.execution"):
            return reader
        if not is_library(module):
            return reader or module
        is_loading = function == "<module>"
        if is_loading or _IGNORED_READERS.match(module):
            return None
        if module.startswith(_IMPORT_SYSTEM) and not imports:
            reader = reader or _IMPORT_SYSTEM
        elif not is_standard(module):
            reader = reader or module
    return reader or "a thread"


def _callers() -> Iterator[tuple[str, str]]:
    """The module and function of each frame, from the innermost out."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield str(frame.f_globals.get("__name__")), frame.f_code.co_name
        frame = frame.f_back


def _is_users(module: str) -> bool:
    """An agent that is named by its file is not imported but run, so it counts as a file."""
    return not (is_library(module) or module.startswith((FILE_MODULE, "__mp_main__")))


def _our_folders() -> tuple[str, ...]:
    specs = filter(None, map(util.find_spec, OURS))
    return tuple(f"{Path(str(spec.origin)).parent}{os.sep}" for spec in specs)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return (status.st_size, status.st_mtime_ns) if path.is_file() else (0, 0)
    return None
