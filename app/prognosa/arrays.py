"""Names for the array types in use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Column = NDArray[Any]  # one input's values: floats, booleans, or a choice's levels
