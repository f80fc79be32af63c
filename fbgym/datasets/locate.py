"""Finding a public data set's files: in a folder, in a zip, or by download."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from fbgym import checks
from fbgym.datasets.download import download
from fbgym.errors import DataNotFoundError
from fbgym.files import Folder, PathLike, cache_folder, reading


@dataclass(frozen=True)
class Dataset:
    title: str
    credit: str  # who made it, and its terms
    folder: str  # its subfolder of $FBGYM_DATA; with ".zip", its archive
    files: tuple[str, ...]  # what a copy must hold
    url: str  # of the archive, or of the folder that holds the loose files
    sha256: str | tuple[str, ...]  # of the archive, or of each of the loose files

    @property
    def archive(self) -> str:
        return f"{self.folder}.zip"

    def downloads(self) -> list[tuple[str, str, Path]]:
        """The address, checksum and place in the cache of each file to fetch."""
        cache = cache_folder() / "downloads"
        if isinstance(self.sha256, str):
            return [(self.url, self.sha256, cache / self.archive)]
        files = zip(self.files, self.sha256, strict=True)
        return [(self.url + name, sha256, cache / self.folder / name) for name, sha256 in files]


def locate(dataset: Dataset, data_dir: PathLike | None = None) -> Folder:
    """The folder that holds the files, downloaded first if no copy is at hand."""
    found = find(dataset, data_dir)
    if found is None:
        for url, sha256, path in dataset.downloads():
            download(dataset.title, url, sha256, path)
        found = _downloaded(dataset)
    assert found is not None
    return found


def find(dataset: Dataset, data_dir: PathLike | None = None) -> Folder | None:
    """Look in `data_dir` alone if it is given; else under $FBGYM_DATA, then in the cache."""
    if data_dir is not None:
        place = checks.path("data_dir", data_dir)
        found = _search(dataset, place, place / dataset.folder, place / dataset.archive)
        if found is None:
            lacking = [name for name in dataset.files if not (place / name).is_file()]
            cause = f"lacks {', '.join(lacking)}" if place.exists() else "does not exist"
            raise DataNotFoundError(
                f"{place} {cause}. Give the folder or the zip that holds {dataset.title}."
            )
        return found
    if root := os.environ.get("FBGYM_DATA"):
        place = Path(root).expanduser()
        if found := _search(dataset, place / dataset.folder, place / dataset.archive):
            return found
    intact = all(_is_intact(path, sha256) for _, sha256, path in dataset.downloads())
    return _downloaded(dataset) if intact else None


def read_bytes(folder: Folder, name: str) -> bytes:
    with reading(folder / name):
        return (folder / name).read_bytes()


def _downloaded(dataset: Dataset) -> Folder | None:
    path = dataset.downloads()[0][2]
    return _search(dataset, path if isinstance(dataset.sha256, str) else path.parent)


def _search(dataset: Dataset, *places: Path) -> Folder | None:
    for place in places:
        folders: list[Folder] = [place]
        if place.is_file():
            with reading(place):
                top = zipfile.Path(place)
                folders = [top, *(inner for inner in top.iterdir() if inner.is_dir())]
        for folder in folders:
            if all((folder / name).exists() for name in dataset.files):
                return folder
    return None


def _is_intact(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
