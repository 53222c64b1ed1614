"""Multivariable fractional polynomials for a Cox model (Sauerbrei and Royston 1999)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from prognosa.arrays import Floats, Ints
from prognosa.stats.chi_squared import chi_squared_p
from prognosa.stats.cox import RiskSets, fit_cox
from prognosa.stats.cox.fit import sorted_columns
from prognosa.stats.cox.likelihood import PartialLikelihood

Powers = tuple[float, ...]  # 0 is the logarithm, and a repeat multiplies by it. Empty: left out

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
FORMS: tuple[Powers, ...] = (*zip(POWERS), *combinations_with_replacement(POWERS, 2))
LINEAR: Powers = (1.0,)
MOST_CYCLES = 10

_MOST_STEPS = 100
_CLOSE_ENOUGH = 1e-5  # in log likelihood; differences that decide a test are near 1
_CELLS = 1_000_000  # forms x rows, fitted at once


def _basis_rows(form: Powers) -> tuple[int, int]:
    """Where a form's two terms are in `_basis`. A form of one term gets the row of zeros."""
    first = POWERS.index(form[0])
    if len(form) == 1:
        return first, 2 * len(POWERS)
    return first, POWERS.index(form[1]) + len(POWERS) * (form[0] == form[1])


_FORM_ROWS = np.array([_basis_rows(form) for form in FORMS])


def _basis(x: Floats) -> Floats:
    """Each power of x, then each times ln x, then zeros."""
    logs = np.log(x)
    powers = np.array([x**power if power else logs for power in POWERS])
    return np.vstack([powers, powers * logs, np.zeros(len(x))])


@dataclass(frozen=True)
class Candidate:
    """Columns that stay or go together. With a `degree`, one positive column that may bend."""

    columns: Floats  # (row, term)
    names: Sequence[str]
    degree: int = 0  # the most powers that it may take
    keep: bool = False

    def shaped(self, form: Powers) -> Floats:
        if form in ((), LINEAR):
            return self.columns if form else self.columns[:, :0]
        return _basis(self.columns[:, 0])[list(_basis_rows(form)[: len(form)])].T


def most_powers(x: Floats) -> int:
    """Few distinct values cannot tell curves apart."""
    distinct = len(np.unique(x))
    return (distinct > 3) + (distinct > 5)


@dataclass(frozen=True)
class Selection:
    forms: tuple[Powers, ...]  # by candidate
    converged: bool  # False where the cycles never settled


def closed_test(
    without: float, by_form: Floats, *, select: float, alpha: float, keep: bool
) -> Powers:
    """The simplest form not significantly worse than the best, from log likelihoods by `FORMS`."""
    best = FORMS[int(by_form.argmax())]
    best_single = int(by_form[: len(POWERS)].argmax())
    freedom = 2 if len(by_form) == len(POWERS) else 4

    def worse(log_likelihood: float, its_freedom: int, level: float) -> bool:
        deviance = max(2 * (by_form.max() - log_likelihood), 0)
        return freedom > its_freedom and chi_squared_p(deviance, freedom - its_freedom) <= level

    if not (keep or worse(without, 0, select)):
        return ()
    if not worse(by_form[FORMS.index(LINEAR)], 1, alpha):
        return LINEAR
    return best if worse(by_form[best_single], 2, alpha) else FORMS[best_single]


def _likelihoods(sets: RiskSets, predictors: Floats) -> tuple[Floats, Floats]:
    """For each row of predictors: the log partial likelihood, and the martingale residuals."""
    weights = np.exp(predictors)
    at_risk, of_tied = sets.sums(weights)
    logs, steps = np.log(at_risk) * sets.events, sets.events / at_risk
    if (tied := sets.tied) is None or of_tied is None:
        exposure = sets.while_at_risk(steps)
    else:
        counts = sets.events[tied.slots]
        left = at_risk[:, tied.slot] - tied.removed * np.repeat(of_tied, counts, axis=1)
        terms = np.array([np.log(left), 1 / left, tied.removed / left])
        logs[:, tied.slots], steps[:, tied.slots], spared = np.add.reduceat(terms, tied.first, 2)
        exposure = sets.while_at_risk(steps)
        exposure[:, tied.row] -= np.repeat(spared, counts, axis=1)
    exposure *= weights
    return predictors @ sets.event.astype(float) - logs.sum(axis=1), sets.event - exposure


def _bfgs_update(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """The inverse informations, given how each gradient fell over its step."""
    curvature = np.vecdot(step, fall)
    scale = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 0)
    outer = scale[:, None, None] * step[:, :, None]
    left = np.eye(step.shape[1]) - outer * fall[:, None]
    updated: Floats = left @ inverse @ left.mT + outer * step[:, None]
    return updated


def _maxima(sets: RiskSets, columns: Floats, predictor: Floats, subsets: Ints) -> Floats:
    """The highest log likelihood of `predictor` plus each subset of the columns.

    All subsets climb together, by quasi-Newton steps from one shared information matrix. That
    costs about as much as a few separate fits.
    """
    start = PartialLikelihood.at(sets, columns, predictor).derivatives()
    ridge = 1e-10 * start.information.diagonal().max() * np.eye(subsets.shape[1])
    inverse = np.linalg.inv(start.information[subsets[:, :, None], subsets[:, None]] + ridge)
    value, gradient = np.full(len(subsets), start.value), start.gradient[subsets]
    point, length = np.zeros(subsets.shape), np.ones(len(subsets))
    for _ in range(_MOST_STEPS):
        direction = np.matvec(inverse, gradient)
        rising = np.flatnonzero(np.vecdot(direction, gradient) > _CLOSE_ENOUGH)
        if not len(rising):
            break
        step = direction[rising] * length[rising, None]
        coefficients = np.zeros((len(rising), len(columns)))
        own = np.arange(len(rising))[:, None], subsets[rising]
        coefficients[own] = point[rising] + step
        with np.errstate(all="ignore"):
            reached, residuals = _likelihoods(sets, coefficients @ columns + predictor)
            slope = (residuals @ columns.T)[own]
        better = (reached > value[rising]) & np.isfinite(reached + slope.sum(axis=1))
        length[rising] = np.where(better, np.minimum(4 * length[rising], 1), length[rising] / 4)
        moved = rising[better]
        inverse[moved] = _bfgs_update(inverse[moved], step[better], gradient[moved] - slope[better])
        point[moved] += step[better]
        value[moved], gradient[moved] = reached[better], slope[better]
    return value


def form_likelihoods(
    sets: RiskSets, candidate: Candidate, others: Floats, predictor: Floats
) -> Floats:
    """By `FORMS`, refitting the `others`. The search starts from `predictor`, offset included."""
    columns = sorted_columns(sets, np.column_stack([others, _basis(candidate.columns[:, 0]).T]))
    columns -= columns.mean(axis=1, keepdims=True)
    columns[:-1] /= np.maximum(columns[:-1].std(axis=1, keepdims=True), 1e-300)
    rows = _FORM_ROWS[: len(POWERS) if candidate.degree == 1 else None] + others.shape[1]
    subsets = np.column_stack([np.tile(np.arange(others.shape[1]), (len(rows), 1)), rows])
    parts = np.array_split(subsets, min(len(rows), 1 + len(rows) * len(others) // _CELLS))
    start = predictor[sets.order] - predictor.mean()
    return np.concatenate([_maxima(sets, columns, start, part) for part in parts])


def select_forms(
    sets: RiskSets,
    candidates: Sequence[Candidate],
    *,
    offset: Floats | None = None,
    select: float = 0.05,
    alpha: float = 0.05,
) -> Selection:
    """Backward elimination at the level `select`, and the choice of powers at `alpha`.

    Candidates are visited from the most significant down, in cycles, until none changes.
    """
    fixed = np.zeros(len(sets.order)) if offset is None else offset
    forms = [LINEAR] * len(candidates)
    shaped = [candidate.columns for candidate in candidates]

    def without(index: int) -> Floats:
        return np.column_stack([np.empty((len(fixed), 0)), *shaped[:index], *shaped[index + 1 :]])

    def names(*, but: int) -> list[str]:
        return [
            candidate.names[term % len(candidate.names)]
            for index, (candidate, columns) in enumerate(zip(candidates, shaped, strict=True))
            for term in range(columns.shape[1] * (index != but))
        ]

    def choose(index: int) -> Powers:
        candidate, others, labels = candidates[index], without(index), names(but=index)
        reduced = fit_cox(sets, others, offset=fixed, names=labels)
        if candidate.degree:
            predictor = reduced.prognostic_index(others) + fixed
            by_form = form_likelihoods(sets, candidate, others, predictor)
            return closed_test(
                reduced.log_likelihood, by_form, select=select, alpha=alpha, keep=candidate.keep
            )
        design = np.column_stack([others, candidate.columns])
        guess = np.append(reduced.coefficients, np.zeros(len(candidate.names)))
        full = fit_cox(sets, design, offset=fixed, names=[*labels, *candidate.names], guess=guess)
        deviance = max(2 * (full.log_likelihood - reduced.log_likelihood), 0)
        stays = candidate.keep or chi_squared_p(deviance, len(candidate.names)) <= select
        return LINEAR if stays else ()

    everything = len(candidates)
    linear = fit_cox(sets, without(everything), offset=fixed, names=names(but=everything))
    order = _by_significance(linear.coefficients, linear.covariance, candidates)
    settled = 0  # visits since the last change, that one included
    for index in order * MOST_CYCLES:
        form = choose(index)
        settled = settled + 1 if form == forms[index] else 1
        forms[index], shaped[index] = form, candidates[index].shaped(form)
        if settled == len(candidates):
            break
    return Selection(tuple(forms), settled == len(candidates))


def _by_significance(
    coefficients: Floats, covariance: Floats, candidates: Sequence[Candidate]
) -> list[int]:
    """By Wald's test in the model with everything linear."""
    ranks, first = [], 0
    for candidate in candidates:
        own = slice(first, first := first + len(candidate.names))
        wald = float(coefficients[own] @ np.linalg.solve(covariance[own, own], coefficients[own]))
        ranks.append((chi_squared_p(wald, len(candidate.names)), -wald))
    return sorted(range(len(candidates)), key=ranks.__getitem__)
