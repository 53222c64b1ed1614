"""The normal distribution's figures, without the cost of importing SciPy."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
