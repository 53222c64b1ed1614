"""Prediction error as the horizon grows, and as the time of prediction moves."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognosa.cohort.cohort import FEWEST_FOLLOWED, Cohort
from prognosa.validation.forecast import Forecaster
from prognosa.validation.measures.accuracy import brier_score
from prognosa.validation.moment import Moment
from prognosa.validation.results import CurvePoint, Curves

_STEPS = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 25)
_MOST_HORIZONS = 10
_MOST_TIMES = 5


def _grid(last: float, most: int) -> list[float]:
    """Round times from 0 up to `last`."""
    step = next((step for step in _STEPS if last <= most * step), last / most)
    return [round(step * count, 6) for count in range(int(last / step + 1e-9) + 1)]


def _points(
    forecasters: Sequence[Forecaster], moment: Moment, horizons: Sequence[float]
) -> Iterator[CurvePoint]:
    every = {horizon: moment.outcomes(horizon) for horizon in horizons}
    usable = {h: each for h, each in every.items() if each.cases.any() and each.controls.any()}
    for forecaster in forecasters:
        if not (asked := [horizon for horizon in usable if forecaster.accepts(moment, horizon)]):
            continue
        both = forecaster.uses_history and moment.history.known.any()
        for ignored in (False, True) if both else (False,):
            risks = forecaster.forecast(moment.ignoring_history() if ignored else moment, asked)
            for horizon, risk in zip(asked, risks["all"].T, strict=True):
                outcomes = usable[horizon]
                brier, observed = brier_score(outcomes, risk).value, outcomes.risk.value
                yield CurvePoint(
                    model=forecaster.name,
                    at_years=moment.at_years,
                    horizon_years=horizon,
                    history_ignored=ignored,
                    brier=brier,
                    null_brier=observed * (1 - observed),
                    r2=1 - brier / (observed * (1 - observed)),
                )


def error_curves(
    forecasters: Sequence[Forecaster],
    cohort: Cohort,
    at: float,
    horizon: float,
    latest_at: float,
) -> Curves:
    """Through the window (`at`, `horizon`). Times run on to `latest_at`, or to five years."""
    forecasters = [forecaster for forecaster in forecasters if forecaster.gives_risk]
    horizons = sorted({*_grid(horizon, _MOST_HORIZONS)[1:], horizon})
    last_followed = np.sort(cohort.time)[-min(FEWEST_FOLLOWED, len(cohort))]
    times = _grid(max(latest_at, min(last_followed - horizon, 5)), _MOST_TIMES)
    over_horizon = tuple(_points(forecasters, Moment.at(cohort, at), horizons))
    over_time = [point for point in over_horizon if point.horizon_years == horizon]
    for time in set(times) - {at}:
        over_time += _points(forecasters, Moment.at(cohort, time), [horizon])
    over_time.sort(key=lambda point: point.at_years or 0)
    return Curves(over_horizon=over_horizon, over_prediction_time=over_time)
