"""Finding a public data set's files: in a folder, in a zip, or by download."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from fbgym import checks
from fbgym.errors import DataNotFoundError
from fbgym.files import Folder, PathLike, cache_folder, reading


@dataclass(frozen=True)
class Dataset:
    title: str
    credit: str  # who made it, and its terms
    folder: str  # its subfolder of $FBGYM_DATA; with ".zip", its archive
    files: tuple[str, ...]  # what a copy must hold
    url: str
    sha256: str | None  # of the archive

    @property
    def archive(self) -> str:
        return f"{self.folder}.zip"


def locate(dataset: Dataset, data_dir: PathLike | None = None) -> Folder:
    """The folder that holds the files, downloaded first if no copy is at hand."""
    found = find(dataset, data_dir)
    if found is None:
        found = find(dataset, _download(dataset))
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
    downloaded = cache_folder() / "downloads" / dataset.archive
    return _search(dataset, downloaded) if _is_intact(downloaded, dataset.sha256) else None


def read_bytes(folder: Folder, name: str) -> bytes:
    with reading(folder / name):
        return (folder / name).read_bytes()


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


def _is_intact(archive: Path, sha256: str | None) -> bool:
    if sha256 is None or not archive.is_file():
        return zipfile.is_zipfile(archive)
    return hashlib.sha256(archive.read_bytes()).hexdigest() == sha256


def _download(dataset: Dataset) -> Path:
    import pooch

    folder = cache_folder() / "downloads"
    try:
        if dataset.sha256 is None:  # pooch would keep a broken archive that it cannot check
            (folder / dataset.archive).unlink(missing_ok=True)
        pooch.retrieve(dataset.url, dataset.sha256, dataset.archive, folder, progressbar=True)
    except (OSError, ValueError) as error:
        raise DataNotFoundError(
            f"Could not download {dataset.title} from {dataset.url} into {folder}: {error}\n"
            f"Try again, or fetch {dataset.archive} yourself and pass its path as data_dir, "
            "or put it in the folder that $FBGYM_DATA names."
        ) from error
    return folder / dataset.archive
