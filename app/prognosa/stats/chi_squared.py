"""The chi-squared distribution's upper tail, without the cost of importing SciPy."""

import math


def chi_squared_p(statistic: float, freedom: int) -> float:
    """Whole degrees of freedom give a finite series (Abramowitz and Stegun 26.4.4 and 26.4.5)."""
    if statistic <= 0:
        return 1.0
    half, odd = statistic / 2, freedom % 2
    orders = (k + odd / 2 for k in range(freedom // 2))
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in orders)
    return min(series + odd * math.erfc(math.sqrt(half)), 1.0)
