"""Fitting the illness-death model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat, model_validator

from prognosa.arrays import Floats
from prognosa.bundle.card import Coefficient
from prognosa.bundle.model import Caution
from prognosa.bundle.terms import Band, Power, Term, design_matrix
from prognosa.cohort.cohort import FEWEST_FOLLOWED, HALF_DAY, Cohort
from prognosa.errors import DataError, FitError
from prognosa.inputs.declared import Covariate
from prognosa.kinds.covariates import (
    build_terms,
    centred_design,
    coefficient_rows,
    power_terms,
    require_events,
    require_follow_up,
)
from prognosa.kinds.illness_death import episodes as at_risk
from prognosa.kinds.illness_death.basis import TimeBasis
from prognosa.kinds.illness_death.episodes import Episodes
from prognosa.kinds.illness_death.excess import Background
from prognosa.kinds.illness_death.likelihood import TransitionLikelihood
from prognosa.kinds.illness_death.model import SINCE_RELAPSE_AT_END
from prognosa.kinds.illness_death.parameters import (
    HIGHEST_DEGREE,
    TIME_TO_RELAPSE,
    Effects,
    Layout,
    Parameters,
    Transition,
)
from prognosa.kinds.recipe import Estimates, ModelSettings
from prognosa.schema import Frozen
from prognosa.stats.collinearity import dependent_columns
from prognosa.stats.penalized import PenalizedFit, PenalizedProblem, Penalty

EVENTS = {
    "relapse": "first relapses",
    "death_without_relapse": "deaths without relapse",
    "death_after_relapse": "deaths after relapse",
}
_INFINITE = 1000
_LEAST_EXCESS = 1.2  # deaths after relapse, against those that the background explains
_PILOT, _PILOT_EVENTS = slice(None, None, 16), 400  # a large cohort starts from a fit to a part


class TransitionSettings(Frozen):
    """A table such as `[model.relapse]`. What it leaves out is taken from `[model]`."""

    covariates: tuple[str, ...] | None = None
    fading: tuple[str, ...] | None = None


class Settings(ModelSettings):
    fading: tuple[str, ...] = ()
    half_life_years: PositiveFloat | None = None  # by default each transition's median event time
    time_to_relapse: tuple[float, ...] = Field(default=(0,), max_length=3)  # powers of 1 + years
    time_to_relapse_fades: bool = True
    excess: bool = False  # after relapse, the hazard of death without one runs on
    degree: int = Field(default=13, ge=0, le=HIGHEST_DEGREE)
    kappa: PositiveFloat = 0.5
    relapse: TransitionSettings = TransitionSettings()
    death_without_relapse: TransitionSettings = TransitionSettings()
    death_after_relapse: TransitionSettings = TransitionSettings()

    def covariates_of(self, transition: str) -> tuple[str, ...]:
        own: TransitionSettings = getattr(self, transition)
        return self.covariates if own.covariates is None else own.covariates

    def fading_of(self, transition: str) -> tuple[str, ...]:
        own: TransitionSettings = getattr(self, transition)
        shared = tuple(name for name in self.fading if name in self.covariates_of(transition))
        return shared if own.fading is None else own.fading

    @property
    def fading_timing(self) -> bool:
        return self.time_to_relapse_fades and bool(self.time_to_relapse)

    @property
    def columns(self) -> Mapping[str, Covariate | None]:
        return dict.fromkeys(name for part in EVENTS for name in self.covariates_of(part))

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        if unused := [name for name in self.covariates + self.fading if name not in self.columns]:
            raise ValueError(f"no transition has {', '.join(unused)} among its covariates")
        for part in EVENTS:
            if stray := set(self.fading_of(part)) - set(self.covariates_of(part)):
                raise ValueError(f"{part}.fading has {min(stray)}, which its covariates lack")
        if not self.degree and (self.fading_timing or any(map(self.fading_of, EVENTS))):
            raise ValueError(
                "effects cannot fade with degree = 0, a constant hazard: remove fading, "
                "and set time_to_relapse_fades = false"
            )
        return self


@dataclass(frozen=True)
class _Fitted:
    transition: Transition
    coefficients: list[Coefficient]
    statistics: dict[str, JsonValue]
    with_background: Floats | None


def _remedy(part: str, term: Term) -> str:
    if term.input == TIME_TO_RELAPSE:
        return "Give time_to_relapse fewer powers, or [] for none."
    return f"Merge its levels, or list the covariates under [model.{part}] without {term.input}."


def _check_design(part: str, terms: Sequence[Term], columns: Floats) -> None:
    """Terms that vary in the whole cohort may not among those at risk of one transition."""
    shifted = columns - columns[0]  # exactly zero where constant
    shifted -= shifted.mean(axis=0)
    if dependent := dependent_columns(shifted.T @ shifted):
        term = terms[dependent[-1]]
        raise DataError(
            f"Among patients at risk of {part.replace('_', ' ')}, {term.name} is constant or "
            f"follows from other covariates. {_remedy(part, term)}"
        )


def _doubt(fitted: PenalizedFit, spans: Floats) -> Floats:
    """Each effect's standard error across its term's range: a few at most, if it is finite."""
    variances = np.diag(fitted.maximum.covariance())
    doubt: Floats = np.sqrt(variances[len(variances) - len(spans) :]) * spans
    return doubt


def _maximise(
    episodes: Episodes,
    design: Floats,
    basis: TimeBasis,
    layout: Layout,
    spans: Floats,
    kappa: float,
) -> PenalizedFit:
    start = np.zeros(len(layout.columns))
    start[: basis.size] = np.log(episodes.event.sum() / np.sum(episodes.stop - episodes.start))
    if episodes.event[_PILOT].sum() >= _PILOT_EVENTS:
        pilot = _maximise(episodes.take(_PILOT), design[_PILOT], basis, layout, spans, kappa)
        if pilot.maximum.converged and _doubt(pilot, spans).max(initial=0) < _INFINITE:
            start = pilot.maximum.point
    return PenalizedProblem(
        TransitionLikelihood(episodes, design, basis, layout),
        [Penalty(0, basis.roughness)],
        longest_step=np.append(np.full(basis.size, 3), 5 / spans),
    ).fit(start, [kappa], tolerance=1e-13)


def _check_maximum(part: str, fitted: PenalizedFit, terms: Sequence[Term], spans: Floats) -> None:
    """`terms` and their ranges, `spans`, belong to the last parameters."""
    if (doubt := _doubt(fitted, spans)).max(initial=0) > _INFINITE:
        term = terms[int(doubt.argmax())]
        raise FitError(
            f"The effect of {term.name} on {part.replace('_', ' ')} is infinite: it separates the "
            f"{EVENTS[part]} from the other patients. {_remedy(part, term)}"
        )
    if not fitted.maximum.converged:
        raise FitError(
            f"The hazard of {part.replace('_', ' ')} did not converge. Use fewer covariates, "
            "a lower degree or a larger kappa."
        )


def _names(terms: Sequence[Term]) -> list[str]:
    """A term that fades comes twice."""
    names = [term.name for term in terms]
    return [
        name + ", further at first" * (name in names[:at]) + ", lasting" * (name in names[at + 1 :])
        for at, name in enumerate(names)
    ]


def _fit_transition(
    part: str,
    settings: Settings,
    basis: TimeBasis,
    terms: Sequence[Term],
    design: Floats,
    episodes: Episodes,
    background: Background | None = None,
) -> _Fitted:
    def positions(names: Sequence[str]) -> tuple[int, ...]:
        return tuple(index for index, term in enumerate(terms) if term.input in names)

    lasting, fading = positions(settings.covariates_of(part)), positions(settings.fading_of(part))
    timing = positions([TIME_TO_RELAPSE] if part == "death_after_relapse" else [])
    fading_timing = timing if settings.fading_timing else ()
    used, events = [*lasting, *fading, *timing, *fading_timing], int(episodes.event.sum())
    require_events(events, f"{EVENTS[part]} (see [model.{part}])", len(used))
    design = design[episodes.patient]
    distinct = [*lasting, *timing]
    _check_design(part, [terms[index] for index in distinct], design[:, 1:][:, distinct])

    half_life = settings.half_life_years or float(np.median(episodes.stop[episodes.event]))
    effects = Effects(lasting=lasting, fading=fading, half_life_years=half_life)
    layout = effects.layout(basis, timing, fading_timing)
    spans = np.ptp(design, axis=0)[layout.columns[basis.size :]]
    fitted = _maximise(episodes, design, basis, layout, spans, settings.kappa)
    _check_maximum(part, fitted, [terms[index] for index in used], spans)

    estimates, covariance = fitted.maximum.point, fitted.maximum.covariance()
    across, log_likelihood, label = None, fitted.likelihood.value, part.replace("_", " ")
    if background is not None:
        excess = TransitionLikelihood(episodes, design, basis, layout)
        covariance, across = background.carried_into(excess, estimates, covariance)
        log_likelihood, label = log_likelihood - background.expected_deaths, f"excess {label}"
    names = _names([terms[index] for index in used])
    own = slice(basis.size, None)
    return _Fitted(
        Transition(effects=effects, estimates=estimates.tolist(), covariance=covariance.tolist()),
        coefficient_rows(label, names, estimates[own], np.diag(covariance)[own]),
        {
            "events": events,
            "log_likelihood": log_likelihood,
            "effective_parameters": fitted.effective_parameters,
        },
        across,
    )


def _cautions(first: Floats, after: Episodes) -> tuple[Caution, ...]:
    """Follow-up from the origin limits a request; these two limits can come sooner."""

    def beyond_few(years: Floats) -> float:
        return round(float(np.sort(years)[-FEWEST_FOLLOWED:][0]), 1)

    latest, longest = beyond_few(first[after.patient]), beyond_few(after.stop)
    return (
        Caution(
            code="late-relapse",
            text=f"Few of the model's patients first relapsed later than {latest:g} years, so this "
            "figure rests on earlier relapses and is less sure than its interval suggests.",
            when=(Band(input="first_relapse_years", above=latest),),
        ),
        Caution(
            code="long-after-relapse",
            text=f"Few of the model's patients were followed for more than {longest:g} years after "
            "a relapse, so this figure is less sure than its interval suggests.",
            when=(Band(input=SINCE_RELAPSE_AT_END, above=longest),),
        ),
    )


def fit(settings: Settings, cohort: Cohort) -> Estimates:
    if cohort.relapses is None:
        raise DataError(
            "An illness-death model needs relapses. In [cohort], name the column `relapse`, "
            "with `relapse_time` or `start`."
        )
    first = cohort.history_at(np.inf).first
    after = at_risk.after_relapse(cohort, first)
    require_events(int(after.event.sum()), EVENTS["death_after_relapse"], 0)
    terms = build_terms(list(settings.columns), settings.transforms, cohort)
    centred, means = centred_design(terms, cohort)
    timing_terms = power_terms(Power(input=TIME_TO_RELAPSE, shift=1), settings.time_to_relapse)
    timing = design_matrix(timing_terms, {TIME_TO_RELAPSE: np.nan_to_num(first)}, len(cohort))
    timing_means = timing[after.patient].mean(axis=0)
    design = np.column_stack([np.ones(len(cohort)), centred, timing - timing_means])

    basis = TimeBasis(float(cohort.time.max()) + HALF_DAY, settings.degree)

    def fitted(part: str, spans: Episodes, background: Background | None = None) -> _Fitted:
        all_terms = [*terms, *timing_terms]
        return _fit_transition(part, settings, basis, all_terms, design, spans, background)

    relapse = fitted("relapse", at_risk.until_relapse(cohort.relapses, first))
    without = fitted("death_without_relapse", at_risk.until_death_without_relapse(cohort, first))
    if settings.excess:
        background = Background.of(without.transition, basis, design, after, first)
        if after.event.sum() < _LEAST_EXCESS * background.expected_deaths:
            raise FitError("A relapse adds few deaths in this cohort, or none. Remove excess.")
        last = fitted("death_after_relapse", background.episodes, background)
    else:
        last = fitted("death_after_relapse", after)
    fits = dict(zip(EVENTS, (relapse, without, last), strict=True))
    parameters = Parameters(
        terms=terms,
        means=means.tolist(),
        time_to_relapse=timing_terms,
        time_to_relapse_means=timing_means.tolist(),
        time_to_relapse_fades=settings.fading_timing,
        degree=basis.degree,
        end_years=basis.end,
        follow_up_years=require_follow_up(cohort),
        excess_covariance=None if last.with_background is None else last.with_background.tolist(),
        **{part: one.transition for part, one in fits.items()},
    )
    return Estimates(
        parameters,
        tuple(row for one in fits.values() for row in one.coefficients),
        {"transitions": {part: one.statistics for part, one in fits.items()}},
        cautions=_cautions(first, after),
    )
