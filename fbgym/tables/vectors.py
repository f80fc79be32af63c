"""Feature vectors from columns of numbers, categories and tag text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse

from fbgym.arrays import Floats, Ints
from fbgym.tables.column import Column, counted, parsed
from fbgym.tables.features import principal_components, tfidf, unit_rows, words
from fbgym.tables.roles import plain

MAX_FEATURES = 25
_OUTLIER = 3  # interquartile ranges beyond the quartiles: Tukey's outer fences
_RARE = 3  # standard deviations that a flag reaches when one item in ten has it
_WITH_UNIT = r"^(\p{Sc} ?[\d.,]+|[\d.,]+ ?(%|\p{Sc}| \pL{1,3}))$"  # $4.50, 12%, 3 kg
_ENTRY = r"-?\d+(\.\d*)?(e[-+]?\d+)?"
_VECTOR = rf"^[\[(]?\s*({_ENTRY}[|,;\s]+)+{_ENTRY}\s*[\])]?$"  # [0.5, -1]
_INTERVAL = r"^(\([^,]+, [^,]+\]|\[[^,]+, [^,]+\))$"  # (0.5, 2], as pandas.cut makes
_BETWEEN_TAGS = re.compile(r"[|,;\[\](){}\"]")


def encode_rows(columns: Sequence[Column], n_rows: int) -> tuple[Floats, Ints, tuple[str, ...]]:
    """A vector for each distinct row, in an order that the rows' does not affect; each row's."""
    distinct = np.zeros(n_rows, dtype=np.int64)
    for column in sorted(columns, key=lambda column: plain(column.name)):
        values = numeric(column)
        if values is None:
            values = np.where(column.missing(), 0, pc.rank(column.texts).to_numpy())
        ranks = np.unique(values, return_inverse=True)[1]
        distinct = pd.factorize(distinct * len(ranks) + ranks[column.codes], sort=True)[0]
    examples = np.empty(distinct.max() + 1, dtype=np.int64)
    examples[distinct] = np.arange(n_rows)
    owners = np.arange(len(examples))
    vectors = encode([(column[examples], owners) for column in columns], len(examples))
    return vectors, distinct, gap_notes(columns)


def encode(columns: Sequence[tuple[Column, Ints]], size: int) -> Floats:
    """`size` vectors no longer than 1. With each column comes the vector that each row is for."""
    blocks: list[Any] = [sparse.csr_array((size, 0))]
    any_numbers = False
    for column, owners in sorted(columns, key=lambda pair: plain(pair[0].name)):
        if (values := numeric(column)) is not None:
            any_numbers = True
            gaps = np.isnan(values)[column.codes]
            blocks.append(_standardized(values[column.codes][~gaps], owners[~gaps], size))
        else:
            _refuse_vectors(column)
            gaps = column.missing()[column.codes]
            blocks.append(_word_weights(column[~gaps], owners[~gaps], size))
    matrix = _narrowed(sparse.hstack(blocks, format="csr"))
    if not any_numbers:  # the length of a vector of words says only how many there were
        return unit_rows(matrix)
    return matrix / (np.linalg.norm(matrix, axis=1).max() or 1)


def numeric(column: Column) -> Floats | None:
    """The distinct cells' numbers, unless they are labels or most are other text."""
    if column.categorical:
        return None
    values, unread = parsed(column)
    return values if np.isfinite(values).sum() > unread.sum() else None


def _refuse_vectors(column: Column) -> None:
    """As words, an embedding's numbers would match no other's. Whole numbers may be tags."""
    vectors = column.matches(_VECTOR) & column.matches(r"\.") & ~column.matches(_INTERVAL)
    if 2 * vectors.sum() > np.count_nonzero(~column.missing()):
        column.refuse(
            vectors[column.codes],
            "holds several numbers. Give each a column of its own, or leave this column out.",
        )


def gap_notes(columns: Sequence[Column]) -> tuple[str, ...]:
    notes: tuple[str, ...] = ()
    for column in columns:
        if (values := numeric(column)) is None:
            gaps, filled = column.missing(), "that are empty, given no word"
            if column.categorical and column.matches(r"^[-\d.,]+$").mean() > 0.5:
                notes += (f"{column.name!r} is read as categories or tags, not as magnitudes",)
            elif column.matches(r"^\d+[-/.]\w+[-/.]\d+").mean() > 0.5:
                notes += (f"{column.name!r} is read as words. For a magnitude, give the year.",)
            elif column.matches(_WITH_UNIT).mean() > 0.5:
                notes += (f"{column.name!r} is read as words. For numbers, remove the units.",)
        else:
            gaps, filled = np.isnan(values), "that hold no finite number, given the mean"
        notes += counted(gaps[column.codes].sum(), f"Cells of {column.name!r} {filled}")
    return notes


def _standardized(values: Floats, owners: Ints, size: int) -> Any:
    """Winsorised, then at mean 0 and variance 1. A rare flag spans 1 instead, as a word does.

    Vectors are scaled together later, so one large value would shrink every other item's.
    """
    order = np.argsort(values)  # sums must not depend on the order of the rows
    values, owners = values[order] / (np.abs(values).max() or 1), owners[order]
    counts = np.bincount(owners, minlength=size)
    means = np.bincount(owners, values, size)[counts > 0] / counts[counts > 0]
    low, high = np.quantile(means, [0.25, 0.75])
    mostly_one_value = low == high
    if mostly_one_value and (rest := means[means != low]).size:
        low, high = np.quantile(rest, [0.25, 0.75])
        low, high = min(low, np.median(means)), max(high, np.median(means))
    if high > low:
        means = means.clip(low - _OUTLIER * (high - low), high + _OUTLIER * (high - low))
    scaled = np.zeros((size, 1))
    if extent := np.ptp(means):
        means = (means - means.mean()) / extent
        rare = mostly_one_value and np.abs(means).max() > _RARE * means.std()
        scaled[counts > 0, 0] = means if rare else means / means.std()
    return sparse.csr_array(scaled)


def _word_weights(column: Column, owners: Ints, size: int) -> Any:
    """TF-IDF of each owner's words. For a category of one word, that is a one-hot vector."""
    texts = (
        pc.replace_substring_regex(column.texts, r"^(-?\d+)\.0+$", r"\1")
        if column.categorical
        else column.texts
    )
    # Each of these is one word, with its signs.
    whole = pc.replace_substring(pc.replace_substring(texts, ", ", ".."), "-", "−")
    one_word = column.matches(_INTERVAL) | column.matches(r"^-\d+(\.0+)?$") & column.categorical
    texts = pc.if_else(one_word, whole, texts).to_pylist()
    cells = np.array([_BETWEEN_TAGS.sub(" ", text) + " " for text in texts], dtype=object)
    rows = pd.Series(cells[column.codes], dtype=object)
    texts = rows.groupby(owners).sum().reindex(range(size), fill_value="").tolist()
    if not any(map(words, texts)):
        return sparse.csr_array((size, 0))
    weights = sparse.csr_array(tfidf(texts))
    weights.sort_indices()
    return weights


def _narrowed(matrix: Any) -> Floats:
    """At most `MAX_FEATURES` columns."""
    if matrix.shape[1] > MAX_FEATURES:  # a word that only one item has relates it to no other
        matrix = matrix[:, np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1]
    if matrix.shape[1] <= MAX_FEATURES:
        return np.asarray(matrix.toarray())
    if not (matrix.max(axis=0) - matrix.min(axis=0)).count_nonzero():
        return np.zeros((matrix.shape[0], 0))
    return principal_components(matrix, min(MAX_FEATURES, matrix.shape[0] - 1))
