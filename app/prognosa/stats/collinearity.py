"""Finding columns that carry no information of their own."""

import numpy as np

from prognosa.arrays import Floats


def dependent_columns(gram: Floats, tolerance: float = 1e-10) -> list[int]:
    """The first column that earlier ones determine, after those ones; empty if there is none."""
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    correlation = gram / np.outer(scale, scale)
    for column in range(len(gram)):
        across = correlation[:column, column]
        weights = np.linalg.solve(correlation[:column, :column], across)
        if correlation[column, column] - across @ weights < tolerance:
            return [*np.flatnonzero(np.abs(weights) > 1e-6).tolist(), column]
    return []
