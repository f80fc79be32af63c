"""Where fbgym keeps files, and how it reads and writes them."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import platformdirs

from fbgym.errors import DataError

PathLike: TypeAlias = str | os.PathLike[str]
Folder: TypeAlias = Path | zipfile.Path


def cache_folder() -> Path:
    return Path(os.environ.get("FBGYM_CACHE") or platformdirs.user_cache_path("fbgym")).expanduser()


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a draft to write; it becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: Folder) -> Iterator[None]:
    """Turn a failure to read `path` into an error that names it."""
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}. Replace it with a fresh copy.") from error
