"""What a run read from outside its process, and whether each of those inputs is still the same."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from pathlib import Path
from typing import Literal, TypeAlias

from fbgym.datasets.cache import content_key
from fbgym.execution.packages import find_source, is_library, library_versions, source_text
from fbgym.execution.snapshot import Snapshot

# A "presence" is only whether a file exists, a "listing" is the names in a folder, and a "folder"
# is every file below it. A "module" counts by its state if the caller holds it, or by its text.
Kind: TypeAlias = Literal["file", "presence", "listing", "folder", "variable", "module", "library"]

ABSENT = "absent"
EVERY_VARIABLE = "="  # no variable has this name: it stands for the list of their names
# These choose threads and devices. Each run has one thread, whatever they say.
MACHINE_VARIABLES = re.compile(
    r"(OMP|KMP|MKL|OPENBLAS|BLIS|VECLIB|NUMEXPR|LOKY)_|.*_VISIBLE_DEVICES$"
)
_MOST_HASHED_BYTES = 1 << 29  # of a file or a folder; more counts by sizes and times of change
_MOST_FILES = 100_000


@dataclass
class Inputs:
    """For each kind of input and each name, a digest of what was found."""

    found: dict[Kind, dict[str, str]] = field(default_factory=dict)
    unknown: str | None = None  # why this record may be incomplete, so the run is never reused

    def __iter__(self) -> Iterator[tuple[Kind, str, str]]:
        for kind, digests in self.found.items():
            for name, digest in digests.items():
                yield kind, name, digest


class Present:
    """The inputs as this process would find them. Each is looked at only once."""

    def __init__(self) -> None:
        self._digests: dict[tuple[Kind, str], str] = {}

    def digest(self, kind: Kind, name: str) -> str:
        if (kind, name) not in self._digests:
            self._digests[kind, name] = digest_of(kind, name)
        return self._digests[kind, name]

    def as_held_here(self, inputs: Inputs) -> Inputs:
        """A run reports a module by its text, but it got one that is loaded here as it stands. One
        that cannot be found from here is covered by the files that the run read."""
        modules = dict(inputs.found["module"])
        for name in modules:
            if name in sys.modules or self.digest("module", name) == ABSENT:
                modules[name] = self.digest("module", name)
        return Inputs(inputs.found | {"module": modules}, inputs.unknown)

    def holds(self, inputs: Inputs) -> bool:
        same = (self.digest(kind, name) == digest for kind, name, digest in inputs)
        return not inputs.unknown and all(same)


def digest_of(kind: Kind, name: str) -> str:
    try:
        match kind:
            case "file":
                return _file_digest(Path(name))
            case "presence":
                return "present" if Path(name).exists() else ABSENT
            case "variable" if name == EVERY_VARIABLE:
                return _short(
                    *map(os.fsencode, sorted(filterfalse(MACHINE_VARIABLES.match, os.environ)))
                )
            case "listing":
                return _short(*sorted(os.fsencode(each.name) for each in _children(Path(name))))
            case "folder":
                return _folder_digest(Path(name))
            case "variable":  # only a digest is kept, since it may be a secret
                return _short(os.fsencode(os.environ[name]))
            case "module":
                return _module_digest(name)
            case "library":
                return library_versions([name])[name] or ABSENT
    except (KeyError, OSError, ValueError):
        return ABSENT


def named_paths(snapshot: Snapshot, store: Path | None) -> list[Path]:
    """The files and folders that the user's strings name, from here or from beside their code.

    Compiled libraries open files unseen, so all of these count as read.
    """
    modules = {"__main__", *(module for module, _ in snapshot.values)} & set(sys.modules)
    sources = (find_source(module) for module in modules if not is_library(module))
    homes = {source.parent for source in sources if source}
    outputs = [Path.cwd(), *homes, *([store.resolve()] if store else [])]
    paths = []
    for text in sorted(snapshot.texts):
        for path in Path(text), *(home / text.lstrip("/\\") for home in homes):
            with suppress(OSError, RuntimeError, ValueError):  # most text is no path
                path = path.expanduser()
                if path.is_dir():
                    if not any(each.is_relative_to(path.resolve()) for each in outputs):
                        paths.append(path)
                elif path.is_file() and path.suffix != ".py":
                    paths.append(path)
    return paths


def source_digest(module: str) -> str:
    path = find_source(module)
    return _short(source_text(path)) if path and path.is_file() else ABSENT


def _module_digest(name: str) -> str:
    """A module that is loaded here may have been changed since, and a run would get it as it is."""
    if name not in sys.modules or is_library(name):
        return source_digest(name)
    snapshot = Snapshot(sys.modules[name])
    return os.urandom(8).hex() if snapshot.opaque else snapshot.digest[:16]


def _file_digest(path: Path, hashed: bool = True) -> str:
    status = path.stat()
    if not path.is_file():
        return "not a file"
    if not hashed or status.st_size > _MOST_HASHED_BYTES:
        return f"{status.st_size} bytes, changed at {status.st_mtime_ns}"
    if path.suffix == ".py":
        return _short(source_text(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _folder_digest(folder: Path) -> str:
    files = sorted(islice(files_below(folder), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return os.urandom(8).hex()  # too many to check, so it never matches
    hashed = sum(file.stat().st_size for file in files) <= _MOST_HASHED_BYTES
    lines = (
        f"{file.relative_to(folder).as_posix()} {_file_digest(file, hashed)}" for file in files
    )
    return _short(*map(os.fsencode, lines))


def files_below(folder: Path) -> Iterator[Path]:
    for path in _children(folder):
        if path.is_file():
            yield path
        elif path.is_dir():
            yield from files_below(path)


def _children(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name not in ("__pycache__", ".git")]


def _short(*parts: bytes) -> str:
    return content_key(parts)[:16]
