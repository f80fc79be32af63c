"""Prepared arrays, kept so that each input is parsed once."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbgym.arrays import Labels
from fbgym.files import atomically, cache_folder

Arrays: TypeAlias = dict[str, NDArray[Any]]

_DIGEST_BYTES = 32


def content_key(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def prepared(name: str, key: str, build: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `name` and `key`; built anew if they are absent or damaged.

    `name` ends in the version of the preparation, and `key` covers its input and settings.
    A file is a digest of the key and of the rest, followed by an .npz archive.
    """
    path = cache_folder() / "prepared" / f"{name}-{key[:24]}.arrays"
    with suppress(OSError):
        stored = path.read_bytes()
        digest, archive = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == _digest(key, archive):
            return dict(np.load(io.BytesIO(archive), allow_pickle=False))
    arrays = build()
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    try:
        with atomically(path) as draft:
            draft.write_bytes(_digest(key, buffer.getvalue()) + buffer.getvalue())
    except OSError as error:
        logging.getLogger(__name__).warning(
            "Cannot cache %s (%s), so it will be prepared every time. "
            "Set FBGYM_CACHE to a writable folder.",
            name,
            error,
        )
    return arrays


def packed_names(names: Iterable[str]) -> NDArray[np.uint8]:
    """A line of UTF-8 for each: an array of text would pad them all to the longest."""
    lines = "\n".join(name.replace("\n", " ") for name in names)
    return np.frombuffer(lines.encode(), dtype=np.uint8)


def unpacked_names(packed: NDArray[np.uint8]) -> Labels:
    return np.array(packed.tobytes().decode().split("\n"), dtype=object)


def _digest(key: str, archive: bytes) -> bytes:
    return hashlib.sha256(key.encode() + archive).digest()
