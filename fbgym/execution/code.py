"""The files behind an agent and its libraries' versions, as a submission publishes them.

Others can check these without running anything. Stored runs go by `snapshot.py` instead.
"""

import ast
import functools
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

from fbgym.datasets.cache import content_key
from fbgym.errors import SettingError
from fbgym.execution.packages import SITE_FOLDERS, source_text
from fbgym.registry import AgentSpec, agent_class, agent_name, agent_place


@dataclass(frozen=True)
class Code:
    class_name: str
    files: Mapping[Path, bytes]
    libraries: Mapping[str, str]  # the version of each installed package that the files import

    @property
    def digest(self) -> str:
        """Independent of where the files lie, so that it holds on another machine."""
        versions = repr(sorted(self.libraries.items()))
        return content_key([f"{self.class_name} {versions}".encode(), *sorted(self.files.values())])


def agent_code(agent: AgentSpec) -> Code:
    found = agent_class(agent)
    class_name = getattr(found, "__qualname__", "<unnamed>")
    modules = [sys.modules.get(found.__module__)]
    if isinstance(agent, str):  # the named module may only hand on a class from another
        modules.append(agent_place(agent)[0])
    origins = [getattr(module, "__file__", None) for module in modules]
    if "<" in class_name or not all(origin and Path(origin).is_file() for origin in origins):
        raise SettingError(
            f"{agent_name(agent)} has no source file that others could run: "
            "define the class at the top level of a file."
        )
    own_package = found.__module__.partition(".")[0]
    files: dict[Path, bytes] = {}
    libraries: dict[str, str] = {}
    unread = [Path(str(origin)) for origin in origins]
    while unread:
        if (path := unread.pop()) in files:
            continue
        files[path] = source_text(path) if path.suffix == ".py" else path.read_bytes()
        for level, name in _imports(files[path]) if path.suffix == ".py" else ():
            top = name.partition(".")[0]
            if level:
                unread += _files_of([path.parents[level - 1]], name)
            elif top not in sys.stdlib_module_names:
                roots = _roots_of(top)
                if top != own_package and (top == "fbgym" or all(map(_is_installed, roots))):
                    libraries[top] = _version(top)
                else:
                    unread += _files_of(roots, name)
    return Code(class_name, files, libraries)


@functools.lru_cache(maxsize=256)
def _imports(text: bytes) -> list[tuple[int, str]]:
    """Every name that may be an imported module, with its number of leading dots."""
    found = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            found += [(node.level, prefix + alias.name) for alias in node.names]
    return found


def _roots_of(top: str) -> list[Path]:
    """The folders from which a top-level module is imported."""
    with suppress(ValueError):
        if spec := util.find_spec(top):
            places = spec.submodule_search_locations or [spec.origin or ""]
            return [Path(place).parent for place in places if place]
    return []


def _files_of(roots: list[Path], name: str) -> Iterator[Path]:
    """The files that importing the dotted `name` runs, compiled modules among them."""
    for folder in roots:
        for part in name.split("."):
            candidates = [folder / f"{part}.py", folder / part / "__init__.py"]
            if part.isidentifier():
                candidates += [*folder.glob(f"{part}.*so"), *folder.glob(f"{part}.*pyd")]
            yield from filter(Path.is_file, candidates)
            folder /= part


def _is_installed(root: Path) -> bool:
    return root.name in SITE_FOLDERS


@functools.cache
def _version(top: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(top)
    return " ".join(sorted(map(metadata.version, _distributions().get(top, ()))))


_distributions = functools.cache(metadata.packages_distributions)
