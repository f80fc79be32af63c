"""Item features from text and from wide tables."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fbgym.arrays import Floats

_WORD = re.compile(r"[^\s_\-']+")


def words(tag: str) -> list[str]:
    """Lower-case a tag and split it at white space, `_`, `-` and `'`."""
    return _WORD.findall(tag.lower())


def tfidf(texts: Sequence[str]) -> Any:
    """A sparse matrix with a row for each text and a column for each word."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=words).fit_transform(texts)


def principal_components(matrix: Any, n_components: int) -> Floats:
    """The rows of a dense or sparse matrix on its leading axes, signed alike on every machine."""
    from sklearn.decomposition import PCA

    analysis = PCA(n_components, svd_solver="arpack", random_state=0).fit(matrix)
    components: Floats = analysis.transform(matrix) * axis_signs(analysis.components_)
    return components


def axis_signs(axes: Floats) -> Floats:
    """For each row, the sign that makes its largest entry positive."""
    signs: Floats = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return signs


def unit_rows(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    scaled: Floats = matrix / np.where(lengths > 0, lengths, 1)
    return scaled
