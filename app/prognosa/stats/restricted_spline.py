"""Restricted cubic splines: cubic between the knots and straight beyond them."""

from collections.abc import Sequence

import numpy as np

from prognosa.arrays import Floats


def restricted_cubic(x: Floats, knots: Sequence[float], piece: int) -> Floats:
    """One of the `len(knots) - 2` terms beside x itself, divided by the knots' squared range."""
    start, before_last, last = knots[piece], knots[-2], knots[-1]

    def cube(knot: float) -> Floats:
        return np.maximum(x - knot, 0) ** 3

    tails = cube(before_last) * (last - start) - cube(last) * (before_last - start)
    return (cube(start) - tails / (last - before_last)) / (last - knots[0]) ** 2
