"""Item features from text and from wide tables."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fbgym.arrays import Floats
from fbgym.seeding import stable_stream

_ITERATIONS = 50
_ROUNDING_ERROR = 1e-11  # scaled to length 1, a row of such values would be noise
_WORD = re.compile(r"[^\s_\-']+")


def words(tag: str) -> list[str]:
    """Lower-case a tag and split it at white space, `_`, `-` and `'`."""
    return _WORD.findall(tag.lower())


def tfidf(texts: Sequence[str]) -> Any:
    """A sparse matrix with a row for each text and a column for each word."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=words).fit_transform(texts)


def principal_components(matrix: Any, n_components: int) -> Floats:
    """The rows of a dense or sparse matrix on its leading axes, the same with every BLAS.

    Where eigenvalues tie, ARPACK's axes depend on its rounding errors. They then also depend on
    its starting vector, which is how ties are found.
    """
    from scipy.sparse.linalg import ArpackError
    from sklearn.decomposition import PCA

    def by_arpack(seed: int) -> Floats:
        analysis = PCA(n_components, svd_solver="arpack", random_state=seed).fit(matrix)
        components: Floats = analysis.transform(matrix) * axis_signs(analysis.components_)
        return components

    with suppress(ArpackError):
        components = by_arpack(0)
        if np.allclose(components, by_arpack(1), rtol=0, atol=1e-8):
            return np.where(np.abs(components) < _ROUNDING_ERROR, 0, components)
    return _by_orthogonal_iteration(matrix, n_components)


def _by_orthogonal_iteration(matrix: Any, n_components: int) -> Floats:
    """In a tied eigenspace the axes stay where a fixed start projects, whatever the rounding."""
    mean = np.asarray(matrix.mean(axis=0)).ravel()
    axes = stable_stream(0, "principal axes").standard_normal((matrix.shape[1], n_components))
    for _ in range(_ITERATIONS):
        axes, triangle = np.linalg.qr(matrix.T @ (matrix @ axes - mean @ axes))
        axes *= np.where(triangle.diagonal() < 0, -1, 1)
    components: Floats = (matrix @ axes - mean @ axes).round(10)
    return components


def axis_signs(axes: Floats) -> Floats:
    """For each row, the sign that makes its largest entry positive; the first, if several tie."""
    sizes = np.abs(axes)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-8)).argmax(axis=1)
    signs: Floats = np.sign(axes[np.arange(len(axes)), largest])
    return signs


def unit_rows(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    scaled: Floats = matrix / np.where(lengths > 0, lengths, 1)
    return scaled
