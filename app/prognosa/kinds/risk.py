"""What all kinds share that give the risk of death in a window from now."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from prognosa.arrays import Column, Floats, Ints
from prognosa.bundle.model import Answer, Caution, Model, Refusal
from prognosa.bundle.terms import Band, Values
from prognosa.cohort.cohort import FEWEST_FOLLOWED, Cohort
from prognosa.errors import Problem
from prognosa.inputs.declared import HistoryInput, Input, NumberInput
from prognosa.inputs.patients import Patients
from prognosa.schema import Frozen
from prognosa.stats.normal import Z_95

SHORTEST_HORIZON = 0.01
TIME_SLACK = 1e-9  # so that 0.1 + 0.2 is not past 0.3
_CELLS, _CELLS_WITH_ERRORS = 65536, 512  # windows computed at a time
CURVE_STEPS = 20
_CURVE_FRACTIONS = np.arange(1, CURVE_STEPS + 1) / CURVE_STEPS

OutlookFigures = tuple[Floats, Floats]  # the fields of `Outlook`
HistoryUsed = Literal["unknown", "no_relapse", "first_relapse", "all_relapses"]


@dataclass(frozen=True)
class Scope:
    """What a model can be asked."""

    relapses_used: Literal["none", "first", "all"]  # "none": it has no `relapse_years` input
    follow_up_years: float  # no window may end later
    latest_at_years: float = math.inf
    longest_horizon_years: float = math.inf
    earliest_at_years: float = 0


@dataclass(frozen=True)
class WindowHazard:
    """-ln P(no event in the window), with its standard error if that was asked for."""

    value: Floats
    se: Floats | None = None

    @classmethod
    def from_gradient(cls, value: Floats, gradient: Floats, covariance: Floats) -> Self:
        """The delta method, with the parameters along the gradient's last axis."""
        rows = gradient.reshape(-1, len(covariance))
        variance = np.vecdot(rows @ covariance, rows).reshape(value.shape)
        return cls(value, np.sqrt(np.maximum(variance, 0)))

    @classmethod
    def in_blocks(
        cls,
        compute: Callable[[Patients, Floats, bool], Self],
        patients: Patients,
        horizons: Floats,
        se: bool,
        cells: int,
    ) -> Self:
        """`compute` on about `cells` windows at a time, which bounds memory and stays in cache."""
        if 0 < horizons.size <= cells:
            return compute(patients, horizons, se)
        value, error = np.empty(horizons.shape), np.empty(horizons.shape) if se else None
        step = max(1, cells // max(1, horizons.shape[1]))
        for rows in (slice(first, first + step) for first in range(0, len(horizons), step)):
            part = compute(patients.take(rows), horizons[rows], se)
            value[rows] = part.value
            if error is not None:
                error[rows] = part.se
        return cls(value, error)

    @property
    def risk(self) -> Floats:
        return -np.expm1(-self.value)

    def interval(self) -> tuple[Floats, Floats]:
        """95% limits of the risk: the delta method on the hazard's logarithm."""
        assert self.se is not None
        spread = np.exp(np.minimum(Z_95 * self.se / np.maximum(self.value, 1e-300), 50))
        return -np.expm1(-self.value / spread), -np.expm1(-self.value * spread)


def by_group(
    compute: Callable[[int, Patients, Floats, bool], WindowHazard],
    groups: Ints,
    patients: Patients,
    horizons: Floats,
    se: bool,
) -> WindowHazard:
    """`compute` for the patients of each group in turn. Group -1 has no answer, and gets NaN."""
    if len(groups) == 1 and groups[0] >= 0:
        return compute(int(groups[0]), patients, horizons, se)
    value, error = np.full((2, *horizons.shape), np.nan)
    cells = _CELLS_WITH_ERRORS if se else _CELLS
    for group in np.flatnonzero(np.bincount(groups + 1)[1:]).tolist():
        rows, own = np.flatnonzero(groups == group), partial(compute, group)
        part = WindowHazard.in_blocks(own, patients.take(rows), horizons[rows], se, cells)
        value[rows] = part.value
        if se:
            error[rows] = part.se
    return WindowHazard(value, error if se else None)


class Interval(Frozen):
    """The 95% confidence interval."""

    lower: float
    upper: float


class Curve(Frozen):
    """The risk and its 95% interval at each of `years` from now."""

    years: list[float]
    risk: list[float]
    lower: list[float]
    upper: list[float]


class Outlook(Frozen):
    """What may happen to her disease within the window."""

    relapse_risk: float = Field(description="Of a relapse, or a further one, while alive.")
    alive_without_relapse: float = Field(description="At the end, with no new relapse.")


class RiskAnswer(Answer):
    risk: float = Field(description="Of death within the window, as a fraction.")
    interval: Interval
    curve: Curve
    history_used: HistoryUsed = Field(description="What the risk is conditioned on.")
    outlook: Outlook | None = Field(description="Null where the model cannot tell.")


class RiskModel(Model):
    """A kind supplies `scope` and `death_hazard`; checks, curve and intervals follow."""

    @property
    def answer_type(self) -> type[Answer]:
        return RiskAnswer

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @abstractmethod
    def death_hazard(self, patients: Patients, horizons: Floats, *, se: bool) -> WindowHazard:
        """From `patients["at_years"]`, over each of `horizons`: (patients, windows) in and out."""

    def forecast(
        self, patient: Patients, horizons: Floats
    ) -> tuple[WindowHazard, OutlookFigures | None]:
        """One patient's curve and, from a kind that models relapses, her outlook at its end."""
        return self.death_hazard(patient, horizons, se=True), None

    def with_endpoint(self, cohort: Cohort) -> Cohort:
        """The cohort with this model's event in the place of death."""
        return cohort

    @cached_property
    def request_inputs(self) -> tuple[Input, ...]:
        scope, words = self.scope, self.card.wording
        last = scope.follow_up_years
        at = NumberInput(
            name="at_years",
            label=f"Time since {words.origin}",
            hint=f"The patient is alive now, this long after {words.origin}.",
            unit="years",
            minimum=scope.earliest_at_years,
            maximum=min(scope.latest_at_years, round(last - SHORTEST_HORIZON, 6)),
            section="timing",
        )
        horizon = NumberInput(
            name="horizon_years",
            label="Time to look ahead",
            hint="Counted from now.",
            unit="years",
            minimum=SHORTEST_HORIZON,
            maximum=min(scope.longest_horizon_years, round(last - scope.earliest_at_years, 6)),
            section="timing",
        )
        if scope.relapses_used == "none":
            return *self.inputs, at, horizon
        history = HistoryInput(
            name="relapse_years",
            label=f"{words.relapse.capitalize()} history",
            hint=f"Years from {words.origin} to each {words.relapse}.",
            section="timing",
        )
        return *self.inputs, at, horizon, history

    @cached_property
    def _timing_problems(self) -> tuple[Problem, Problem]:
        words, last = self.card.wording, self.scope.follow_up_years
        too_late = (
            f"must end within {last:g} years of {words.origin}: later, fewer than "
            f"{FEWEST_FOLLOWED} of the model's patients were still followed"
        )
        in_future = f"has a {words.relapse} later than now"
        return Problem("horizon_years", too_late), Problem("relapse_years", in_future)

    def refusals(self, patients: Patients) -> Iterator[Refusal]:
        now, last = patients["at_years"], self.scope.follow_up_years
        too_late, in_future = self._timing_problems
        yield Refusal(now + patients["horizon_years"] > last + TIME_SLACK, too_late)
        if patients.history is not None:
            yield Refusal(patients.history.last > now + TIME_SLACK, in_future)

    @cached_property
    def all_cautions(self) -> tuple[Caution, ...]:
        if self.scope.relapses_used != "first":
            return self.cautions
        relapse = self.card.wording.relapse
        first_only = Caution(
            code="first-relapse-only",
            text=f"This model counts only the first {relapse}. With more than one, "
            "the risk is likely higher than shown.",
            when=(Band(input="relapse_count", above=1),),
        )
        return first_only, *self.cautions

    def caution_values(self, patients: Patients) -> Values:
        if (history := patients.history) is None:
            return patients.values
        return {
            **patients.values,
            "history_known": history.known,
            "relapse_count": np.where(history.known, history.count, np.nan),
            "first_relapse_years": history.first,
            "years_since_relapse": patients["at_years"] - history.last,
        }

    def answer_fields(self, patient: Patients) -> dict[str, Any]:
        horizons = patient["horizon_years"][:, None] * _CURVE_FRACTIONS
        hazard, figures = self.forecast(patient, horizons)
        years, risk, lower, upper = (
            [0.0, *row[0].tolist()] for row in (horizons, hazard.risk, *hazard.interval())
        )
        outlook = None
        if figures and not math.isnan(figures[0][0]):
            outlook = {"relapse_risk": figures[0][0], "alive_without_relapse": figures[1][0]}
        return {
            "risk": risk[-1],
            "interval": {"lower": lower[-1], "upper": upper[-1]},
            "curve": {"years": years, "risk": risk, "lower": lower, "upper": upper},
            "history_used": self._history_used(patient),
            "outlook": outlook,
        }

    def _history_used(self, patient: Patients) -> HistoryUsed:
        if patient.history is None or not patient.history.known[0]:
            return "unknown"
        if not patient.history.count[0]:
            return "no_relapse"
        return "first_relapse" if self.scope.relapses_used == "first" else "all_relapses"

    def columns(self, patients: Patients) -> Mapping[str, Column]:
        hazard = self.death_hazard(patients, patients["horizon_years"][:, None], se=True)
        lower, upper = hazard.interval()
        return {"risk": hazard.risk[:, 0], "risk_lower": lower[:, 0], "risk_upper": upper[:, 0]}

    @property
    def example(self) -> dict[str, Any]:
        if self.card.example:
            return dict(self.card.example)
        scope = self.scope
        half = math.floor(5 * (scope.follow_up_years - scope.earliest_at_years)) / 10
        horizon = max(min(half, scope.longest_horizon_years, 5), SHORTEST_HORIZON)
        now = scope.earliest_at_years
        return super().example | {"at_years": now, "horizon_years": horizon}
