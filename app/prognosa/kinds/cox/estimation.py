"""From rows of follow-up to the proportional hazards that a bundle holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from prognosa.arrays import Floats, Ints
from prognosa.cohort.cohort import FEWEST_FOLLOWED, Cohort
from prognosa.kinds.cox.hazards import (
    Baseline,
    Matrix,
    ProportionalHazards,
    SplineBaseline,
    StepBaseline,
)
from prognosa.kinds.recipe import ModelSettings
from prognosa.kinds.risk import TIME_SLACK
from prognosa.stats.cox import CoxFit, RiskSets, Ties, fit_cox
from prognosa.stats.cox.segments import SegmentedBaseline, segmented
from prognosa.stats.mspline import MSplines
from prognosa.stats.spline_hazard import fit_spline_hazard

MOST_STEPS = 4000


class HazardSettings(ModelSettings):
    baseline: Literal["breslow", "interpolated", "spline"] = "breslow"
    ties: Ties = "efron"
    knots: int = Field(default=7, ge=2, le=40)
    kappa: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if self.baseline != "spline" and (self.kappa is not None or self.knots != 7):
            raise ValueError('knots and kappa need baseline = "spline"')
        return self


def earliest_years(cohort: Cohort) -> float:
    """When enough patients had entered, to a hundredth of a year. Nothing is known of before."""
    rank = min(FEWEST_FOLLOWED, len(cohort)) - 1
    return float(np.ceil(100 * np.partition(cohort.entry, rank)[rank]) / 100)


def segments_each(baselines: int) -> int:
    """A baseline's covariance grows as the square of this, so many baselines get fewer."""
    return 40 if baselines <= 10 else 16


def _rounded(values: Floats) -> tuple[float, ...]:
    """Eight digits keep every risk to 1e-7. More would tell what one patient adds to a step."""
    return tuple(float(f"{value:.7e}") for value in values.tolist())


def as_matrix(values: Floats) -> Matrix:
    return tuple(map(tuple, values.tolist()))


def step_baseline(steps: SegmentedBaseline, origin: float, interpolated: bool) -> StepBaseline:
    years, hazard = np.append(origin, steps.time), np.append(0, np.cumsum(steps.step))
    ends = kept = np.append(steps.starts, len(steps.time))
    if not interpolated and len(steps.time) > MOST_STEPS:
        # The steps on both sides of equally spaced levels, so that no large one is spread out.
        above = np.searchsorted(hazard, np.linspace(0, hazard[-1], MOST_STEPS // 2)[1:])
        kept, interpolated = np.unique(np.concatenate([[0], above - 1, above])), True
    elif not interpolated:
        kept = np.arange(len(years))
    return StepBaseline(
        years=tuple(years[kept].round(10).tolist()),
        hazard=_rounded(hazard[kept]),
        interpolated=interpolated,
        segment_ends=_rounded(hazard[ends]),
        segment_variances=_rounded(steps.variance),
        covariance=as_matrix(steps.covariance),
    )


@dataclass(frozen=True)
class Rows:
    """What a fit is made from. The baseline describes a design and an offset of zero."""

    cohort: Cohort
    design: Floats  # centred
    names: Sequence[str]
    origin: float  # nobody is at risk before
    until: Sequence[float]  # by stratum: no prediction goes further
    strata: Ints | None = None
    offset: Floats | None = None
    cluster: Ints | None = None  # with it, errors are robust

    def cox(self, ties: Ties) -> CoxFit:
        cohort = self.cohort
        sets = RiskSets.of(
            cohort.time, cohort.death, start=cohort.entry, strata=self.strata, ties=ties
        )
        return fit_cox(sets, self.design, offset=self.offset, names=self.names)


@dataclass(frozen=True)
class HazardEstimate:
    hazards: ProportionalHazards
    statistics: dict[str, JsonValue]
    cox: CoxFit | None = None


def _stored(slopes: Floats, covariance: Floats, baselines: list[Baseline]) -> ProportionalHazards:
    own = as_matrix(covariance[: len(slopes), : len(slopes)])
    return ProportionalHazards(
        coefficients=tuple(slopes.tolist()), covariance=own, baselines=tuple(baselines)
    )


def _with_steps(settings: HazardSettings, rows: Rows) -> HazardEstimate:
    fit = rows.cox(settings.ties)
    covariance = fit.covariance if rows.cluster is None else fit.robust_covariance(rows.cluster)
    baselines: list[Baseline] = []
    for code, until in enumerate(rows.until):
        most = segments_each(len(rows.until))
        steps = segmented(fit.baseline(code), covariance, until + TIME_SLACK, most)
        baselines.append(step_baseline(steps, rows.origin, settings.baseline == "interpolated"))
    statistics: dict[str, JsonValue] = {
        "log_partial_likelihood": fit.log_likelihood,
        "null_log_partial_likelihood": fit.null_log_likelihood,
    }
    return HazardEstimate(_stored(fit.coefficients, covariance, baselines), statistics, fit)


def _with_splines(settings: HazardSettings, rows: Rows) -> HazardEstimate:
    cohort, last = rows.cohort, float(rows.cohort.time.max())
    fit = fit_spline_hazard(
        MSplines(last - rows.origin, settings.knots),
        cohort.time - rows.origin,
        cohort.death,
        rows.design,
        start=np.maximum(cohort.entry - rows.origin, 0),
        strata=rows.strata,
        offset=rows.offset,
        kappa=settings.kappa,
        names=rows.names,
    )
    covariance = fit.covariance if rows.cluster is None else fit.robust_covariance(rows.cluster)
    terms = len(fit.coefficients)
    baselines: list[Baseline] = []
    for code, weights in enumerate(fit.weights):
        own = terms + code * len(weights) + np.arange(len(weights))
        baselines.append(
            SplineBaseline(
                first_knot_years=rows.origin,
                last_knot_years=last,
                weights=tuple(weights.tolist()),
                covariance=as_matrix(covariance[np.ix_(own, np.append(np.arange(terms), own))]),
            )
        )
    statistics: dict[str, JsonValue] = {
        "log_likelihood": fit.log_likelihood,
        "effective_parameters": fit.effective_parameters,
        "kappa": list(fit.kappas),
    }
    return HazardEstimate(_stored(fit.coefficients, covariance, baselines), statistics)


def estimate_hazards(settings: HazardSettings, rows: Rows) -> HazardEstimate:
    return (_with_splines if settings.baseline == "spline" else _with_steps)(settings, rows)
