"""The compiled pass over R6A's text. A line is `time shown click |user features |pool`.

A pool is nine tenths of a line and seldom changes, so it is only compared with the one before.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

Text: TypeAlias = NDArray[np.uint8]

N_FEATURES = 6
USABLE, BLANK, BAD_START, BAD_USER, BAD_POOL, NOT_IN_POOL = range(6)
# The columns of `fields`. A pool's span is empty if it repeats the last usable line's.
VERDICT, SHOWN, CLICK, POOL_START, POOL_END = range(5)

_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _E, _BAR = b"\n +-.09:e|"
_LOWER_CASE = 32
_USER = np.frombuffer(b"|user", np.uint8)
_TENS = np.array([float(10**power) for power in range(23)])  # all exact
_MOST_DIGITS = 18


def scan(text: bytes) -> tuple[Ints, Floats]:
    """The fields and the user's features of each line. The text must end in a newline."""
    pieces: list[Any] = []
    array, position = np.frombuffer(text, np.uint8), 0
    while position < len(text):
        room = len(text) // 256 + 1
        fields, features = np.zeros((room, 5), np.int64), np.zeros((room, N_FEATURES), np.float32)
        n_lines, position = _scan(array, position, fields, features)
        pieces.append((fields[:n_lines], features[:n_lines]))
    fields, features = map(np.concatenate, zip(*pieces, strict=True))
    return fields, features


@kernel
def _scan(text: Text, at: int, fields: Ints, features: Floats) -> tuple[int, int]:
    line, pool = 0, text[:0]
    while line < len(fields) and at < len(text):
        verdict, at = _visit(text, at, fields[line], features[line])
        fields[line, VERDICT] = verdict
        if verdict == USABLE and _starts_with(text[at:], pool):
            at += len(pool)
        else:
            start = at
            while text[at] != _NEWLINE:
                at += 1
            at += 1
            if verdict == USABLE:
                pool = text[start:at]
                fields[line, POOL_START], fields[line, POOL_END] = start, at
        line += 1
    return line, at


@kernel
def _visit(text: Text, at: int, fields: Ints, features: Floats) -> tuple[int, int]:
    """Read a line up to its pool. No reader here moves past a newline."""
    at = _after_spaces(text, at)
    if text[at] == _NEWLINE:
        return BLANK, at
    time, at = _whole(text, at)
    shown, at = _whole(text, _after_spaces(text, at))
    click, at = _whole(text, _after_spaces(text, at))
    at = _after_spaces(text, at)
    if min(time, shown, click) < 0 or click > 1 or not _starts_with(text[at:], _USER):
        return BAD_START, at
    fields[SHOWN], fields[CLICK] = shown, click
    at, seen = at + len(_USER), 0
    for _ in range(N_FEATURES):
        index, at = _whole(text, _after_spaces(text, at))
        if not 1 <= index <= N_FEATURES or seen >> index & 1 or text[at] != _COLON:
            return BAD_USER, at
        value, at = _decimal(text, at + 1)
        if not 0 <= value <= 1:
            return BAD_USER, at
        features[index - 1] = value
        seen |= 1 << index
    at = _after_spaces(text, at)
    if text[at] == _NEWLINE:
        return BAD_POOL, at
    return (USABLE if text[at] == _BAR else BAD_USER), at


@kernel
def _after_spaces(text: Text, at: int) -> int:
    while text[at] <= _SPACE and text[at] != _NEWLINE:
        at += 1
    return at


@kernel
def _whole(text: Text, at: int) -> tuple[int, int]:
    """A whole number, or -1 for none, and the place after it."""
    start, value = at, 0
    while _ZERO <= text[at] <= _NINE:
        value = 10 * value + (np.int64(text[at]).item() - _ZERO)
        at += 1
    return (value if 0 < at - start <= _MOST_DIGITS else -1), at


@kernel
def _decimal(text: Text, at: int) -> tuple[float, int]:
    """A number such as 1, 0.25 or 5e-05, or -1 for none, and the place after it."""
    digits, at = _whole(text, at)
    if digits < 0:
        return -1.0, at
    value, places = float(digits), 0
    if text[at] == _POINT:
        at += 1
        while _ZERO <= text[at] <= _NINE:
            if places < _MOST_DIGITS:
                value, places = 10 * value + (float(text[at]) - _ZERO), places + 1
            at += 1
    value /= _TENS[places]
    if text[at] | _LOWER_CASE == _E:
        sign = text[at + 1]
        power, at = _whole(text, at + 2 if sign in (_PLUS, _MINUS) else at + 1)
        if power < 0:
            return -1.0, at
        value *= 10.0 ** (-power if sign == _MINUS else power)
    return value, at


@kernel
def _starts_with(text: Text, start: Text) -> bool:
    if not 0 < len(start) <= len(text):
        return False
    differences = np.uint8(0)
    for at in range(len(start)):  # with no early exit, this vectorises
        differences = np.uint8(differences | (text[at] ^ start[at]))
    return bool(differences == 0)
