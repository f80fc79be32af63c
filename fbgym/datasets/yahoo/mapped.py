"""Prepared arrays too long for memory: written in pieces, and memory-mapped when read.

A file holds the rows, a JSON summary, the rows' size in 8 bytes, and a SHA-256 of all that.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbgym.errors import DataError
from fbgym.files import atomically, cache_folder

Append: TypeAlias = Callable[[NDArray[Any]], None]

_SIZE_BYTES, _DIGEST_BYTES = 8, 32
_PIECE_BYTES = 1 << 20
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class Mapped:
    """It holds a path and no rows, so it is cheap to pickle."""

    path: Path
    dtype: np.dtype[Any]
    n_rows: int
    summary: Any
    digest: str  # of the rows

    def rows(self) -> NDArray[Any]:
        try:
            return np.asarray(np.memmap(self.path, self.dtype, "r", shape=self.n_rows))
        except (OSError, ValueError) as error:
            raise DataError(
                f"Cannot read the prepared file {self.path}: {error}. "
                "Make the environment again, which prepares it anew."
            ) from error


def mapped_path(name: str, key: str) -> Path:
    """`name` ends in the version of the preparation, and `key` covers its input and settings."""
    return cache_folder().absolute() / "prepared" / f"{name}-{key[:24]}.rows"


def mapped(path: Path, dtype: np.dtype[Any], build: Callable[[Append], Any]) -> Mapped:
    """The rows at `path`. If they are absent or damaged, `build` appends them and gives a summary.

    Processes that build at once each write a draft, and one replaces the other with equal bytes.
    """
    found = intact(path, dtype)
    if found is None:
        try:
            _write(path, build)
        except OSError as error:
            raise DataError(
                f"Cannot write to {path.parent}: {error}. "
                "Set FBGYM_CACHE to a writable folder with enough room."
            ) from error
        found = intact(path, dtype)
    if found is None:
        raise DataError(f"{path} is damaged just after writing. Set FBGYM_CACHE to another disk.")
    return found


def intact(path: Path, dtype: np.dtype[Any]) -> Mapped | None:
    with suppress(OSError), path.open("rb") as file:
        end = file.seek(-_SIZE_BYTES - _DIGEST_BYTES, os.SEEK_END)
        size, expected = file.read(_SIZE_BYTES), file.read()
        n_bytes = int.from_bytes(size, "little")
        if n_bytes > end:
            return None
        file.seek(0)
        checksum = hashlib.sha256()
        for start in range(0, n_bytes, _PIECE_BYTES):
            checksum.update(file.read(min(_PIECE_BYTES, n_bytes - start)))
        digest, summary = checksum.hexdigest(), file.read(end - n_bytes)
        checksum.update(summary + size)
        if checksum.digest() == expected:
            return Mapped(path, dtype, n_bytes // dtype.itemsize, json.loads(summary), digest)
    return None


def _write(path: Path, build: Callable[[Append], Any]) -> None:
    for old in path.parent.glob(f".*{path.suffix}.draft"):  # left by a process that was killed
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    checksum = hashlib.sha256()
    with atomically(path) as draft, draft.open("wb") as file:

        def write(content: bytes) -> None:
            checksum.update(content)
            file.write(content)

        summary = build(lambda rows: write(rows.tobytes()))
        write(json.dumps(summary).encode() + file.tell().to_bytes(_SIZE_BYTES, "little"))
        file.write(checksum.digest())
