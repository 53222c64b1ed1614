"""The times that a study is asked about."""

import math
from collections.abc import Iterable
from numbers import Real

from prognosa.errors import DataError


def checked_years(given: float | Iterable[float], what: str, *, zero: bool) -> list[float]:
    """Distinct and rising. `what` names one of them, and `zero` allows 0."""
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(
        isinstance(time, Real) and math.isfinite(time) and (time >= 0 if zero else time > 0)
        for time in listed
    ):
        raise DataError(
            f"Each {what} must be a number of years, {'0 or more' if zero else 'above 0'}."
        )
    return sorted({float(time) + 0.0 for time in listed})
