"""Telling installed libraries, which are known by their versions, from the user's own code."""

import functools
import os
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import machinery, util
from pathlib import Path

from fbgym.datasets.cache import content_key

OURS = ("fbgym", "fbgym_agents")
SITE_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_FOLDERS = f"{Path(os.__file__).parent}{os.sep}", str(Path(sys.base_exec_prefix, "DLLs"))
_DECIDE_A_RUN = ("tables", "datasets", "envs", "execution")  # of fbgym's subpackages


def top_level(module: str) -> str:
    return module.partition(".")[0]


def is_standard(module: str) -> bool:
    """Whether it is of Python's own library, and not a user's file of the same name."""
    if (top := top_level(module)) not in sys.stdlib_module_names:
        return top.startswith(("_sysconfigdata", "_cython_", "cython_runtime"))
    return is_library_file(getattr(sys.modules.get(top), "__file__", None) or os.__file__)


def is_library(module: str) -> bool:
    """Whether a loaded module is Python's, ours, or one that a package manager installed."""
    top = top_level(module)
    if top in OURS or is_standard(top):
        return True
    loaded = sys.modules.get(module) or sys.modules.get(top)
    places = getattr(loaded, "__dict__", {})
    place = places.get("__file__") or next(iter(places.get("__path__", ())), None)
    if top == "__main__" or loaded is None:
        return False
    return is_library_file(place) if place else places.get("__spec__") is not None


def is_library_file(path: str) -> bool:
    return path.startswith(_STANDARD_FOLDERS) or not SITE_FOLDERS.isdisjoint(path.split(os.sep))  # noqa: PTH206


def loaded_libraries() -> set[str]:
    """Not those such as `_cyutility`, which several libraries hold and put at the top level."""
    specs = {
        name: getattr(each, "__dict__", {}).get("__spec__")
        for name, each in sys.modules.copy().items()
    }
    tops = {top_level(name) for name, spec in specs.items() if spec and spec.name == name}
    return {top for top in tops if not is_standard(top) and is_library(top)}


def library_versions(tops: Iterable[str]) -> dict[str, str | None]:
    """The version behind each top-level name. Ours is a digest of our files."""
    known = {top: _own_version(top) for top in OURS}
    for folder in map(Path, sys.path):
        if folder.name in SITE_FOLDERS and folder.is_dir():
            known = {**_installed_in(folder, folder.stat().st_mtime_ns), **known}
    return {top: known.get(top) or _unlisted_version(top) for top in tops}


def _unlisted_version(top: str) -> str | None:
    """For a library that was installed without a list of its files."""
    path = find_source(top)
    return content_key([source_text(path)])[:12] if path and path.is_file() else None


@functools.cache
def _installed_in(folder: Path, changed: int) -> Mapping[str, str]:
    """`importlib.metadata.packages_distributions` would take longer than a short run."""
    versions: dict[str, str] = {}
    for record in sorted(folder.glob("*.dist-info/RECORD")):
        listing, version = record.read_text(encoding="utf-8"), record.parent.stem
        if record.with_name("direct_url.json").exists():  # from a clone, whose version stands still
            version += f"+{content_key(map(str.encode, re.findall(r'[.]py,(.*)', listing)))[:12]}"
        for top in set(re.findall(r"^(\w+)(?:/|\.py,|\.[\w-]+\.(?:so|pyd),)", listing, re.M)):
            versions[top] = f"{versions.get(top, '')} {version}".strip()
    return versions


@functools.cache
def _own_version(top: str) -> str:
    root = Path(str(find_source(top))).parent
    files = root.rglob("*.py")
    if top == "fbgym":
        files = (
            f for f in files if f.parent == root or f.relative_to(root).parts[0] in _DECIDE_A_RUN
        )
    return content_key(sorted(map(source_text, files)))[:16]


def source_text(path: Path) -> bytes:
    """A file's text, the same whichever line ends it was checked out with."""
    return path.read_bytes().replace(b"\r\n", b"\n")


def find_source(module: str) -> Path | None:
    """The file that importing `module` runs, found without importing its parents."""
    if module in sys.modules:
        origin = getattr(sys.modules[module], "__dict__", {}).get("__file__")
        return Path(origin) if origin else None
    top, *parts = module.split(".")
    spec = (
        getattr(sys.modules.get(top), "__spec__", None)
        if top in sys.modules
        else util.find_spec(top)
    )
    for part in parts:
        folders = list((spec and spec.submodule_search_locations) or ())
        spec = machinery.PathFinder.find_spec(part, folders)
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None
