"""Fitting a landmark model from a recipe."""

from pydantic import JsonValue

from prognosa.bundle.model import Caution
from prognosa.bundle.terms import Band
from prognosa.cohort.cohort import Cohort
from prognosa.errors import DataError
from prognosa.kinds.landmark.effects import COUNT
from prognosa.kinds.landmark.model import LandmarkParameters
from prognosa.kinds.landmark.per_landmark import fit_each_landmark
from prognosa.kinds.landmark.predictors import Predictors, predictors
from prognosa.kinds.landmark.settings import Schedule, Settings, schedule
from prognosa.kinds.landmark.supermodel import fit_supermodels
from prognosa.kinds.recipe import Estimates
from prognosa.kinds.risk import TIME_SLACK

__all__ = ["Settings", "fit"]


def _cautions(used: Predictors) -> tuple[Caution, ...]:
    if used.relapses_used != "all":
        return ()
    most = used.most_relapses
    text = (
        f"This model counts up to {most} events. With more, the risk is likely higher than shown."
    )
    return (Caution(code="count-capped", text=text, when=(Band(input=COUNT, above=most),)),)


def _meaning_of_g(settings: Settings, times: Schedule) -> str:
    last = times.landmarks[-1]
    g = f"ln(1 + s) / ln({1 + last:g})" if settings.time_scale == "log" else f"s / {last:g}"
    return f"At the landmark s, g = {g}. Standard errors are robust, clustered by patient."


def fit(settings: Settings, cohort: Cohort) -> Estimates:
    times = schedule(settings, cohort)
    used = predictors(settings, cohort, times)
    if settings.window_breaks and not used.history:
        raise DataError("window_breaks let a relapse's effect fade, so they need a history.")
    estimate = fit_each_landmark if settings.form == "per-landmark" else fit_supermodels
    without, with_history, coefficients = estimate(settings, cohort, times, used)
    landmarks, seen = times.landmarks.tolist(), times.landmarks + TIME_SLACK
    rows = seen.searchsorted(cohort.time) - seen.searchsorted(cohort.entry)
    statistics: dict[str, JsonValue] = {
        "form": settings.form,
        "landmarks": landmarks,
        "window_years": times.window,
        "stacked_rows": int(rows.sum()),
    }
    if settings.form == "per-landmark":
        pairs = zip(landmarks, with_history, strict=False)
        blind = ", ".join(f"{now:g}" for now, each in pairs if not each.uses_history)
        notes = [f"History drops out, for want of relapses, at these landmarks: {blind}."] * bool(
            blind
        )
    else:
        notes = [_meaning_of_g(settings, times)] * (len(landmarks) > 1)
    parameters = LandmarkParameters(
        form=settings.form,
        landmarks=tuple(landmarks),
        window_years=times.window,
        follow_up_years=times.follow_up,
        relapses_used=used.relapses_used,
        without_history=tuple(without),
        with_history=tuple(with_history),
    )
    return Estimates(parameters, tuple(coefficients), statistics, tuple(notes), _cautions(used))
