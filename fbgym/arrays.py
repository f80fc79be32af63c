"""Names for the kinds of array that pass between modules."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]  # ids or names, as numbers or text
Sparse: TypeAlias = "csc_array[np.float64]"
Matrix: TypeAlias = "Floats | Sparse"
