"""Predictions of the joint frailty model: equations 3 and 4 of Mauguen et al. 2015."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from prognosa.arrays import Floats
from prognosa.bundle.terms import Term, design_matrix
from prognosa.inputs.patients import Patients
from prognosa.kinds.risk import RiskModel, Scope, WindowHazard
from prognosa.schema import Frozen
from prognosa.stats.frailty import FrailtyPosterior, frailty_posterior
from prognosa.stats.mspline import MSplines

_CELLS_AT_ONCE = 8192


def _outlook_rule() -> tuple[Floats, Floats]:
    """Gauss-Legendre in the square root of time, since a high risk is spent early."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    roots = (nodes + 1) / 2
    return np.concatenate([[0], roots**2, [1]]), np.pad(weights * roots, 1)


_OUTLOOK_FRACTIONS, _OUTLOOK_WEIGHTS = _outlook_rule()


class Process(Frozen):
    """The hazard of relapse or of death, for a frailty of 1."""

    terms: tuple[Term, ...]
    means: tuple[float, ...]
    coefficients: tuple[float, ...]
    spline: tuple[NonNegativeFloat, ...]

    @cached_property
    def weights(self) -> Floats:
        return np.array(self.spline)

    @cached_property
    def _arrays(self) -> Floats:
        return np.array([self.means, self.coefficients])

    def relative_hazard(self, patients: Patients) -> tuple[Floats, Floats]:
        """Each patient's hazard ratio to the cohort's mean, and her centred terms."""
        design = design_matrix(self.terms, patients.values, len(patients)) - self._arrays[0]
        return np.exp(design @ self._arrays[1])[:, None], design


class JointParameters(Frozen):
    relapses_recorded: Literal["first", "all"]
    follow_up_years: PositiveFloat
    knots: int = Field(ge=2)
    last_knot_years: PositiveFloat
    relapse: Process
    death: Process
    alpha: float
    theta: PositiveFloat
    # Of the relapse spline and coefficients, the same for death, alpha and ln theta.
    covariance: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        size = 2
        for process in (self.relapse, self.death):
            size += len(process.spline) + len(process.terms)
            if len(process.spline) != self.knots + 2:
                raise ValueError("a spline needs two more weights than there are knots")
            if not len(process.terms) == len(process.means) == len(process.coefficients):
                raise ValueError("each term needs one mean and one coefficient")
        if {len(self.covariance), *map(len, self.covariance)} != {size}:
            raise ValueError(f"the covariance must be {size} by {size}")
        if self.follow_up_years > self.last_knot_years:
            raise ValueError("follow-up cannot end after the last knot")
        return self


class JointFrailtyModel(RiskModel):
    kind: Literal["joint-frailty"]
    parameters: JointParameters

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.parameters.relapses_recorded, self.parameters.follow_up_years)

    @cached_property
    def _splines(self) -> MSplines:
        return MSplines(self.parameters.last_knot_years, self.parameters.knots)

    @cached_property
    def _covariance(self) -> Floats:
        return np.array(self.parameters.covariance)

    def _evidence(self, patients: Patients) -> tuple[Floats, Floats]:
        """The relapses that count, and the time over which they were counted.

        An unknown history is no relapse in no time, which turns equation 3 into equation 4.
        """
        history = patients.history
        assert history is not None
        watched = patients["at_years"] * history.known
        if self.parameters.relapses_recorded == "all":
            return history.count.astype(float), watched
        return np.minimum(history.count, 1.0), np.fmin(history.first, watched)

    def _posterior(self, relapses: Floats, relapse: Floats, death: Floats) -> FrailtyPosterior:
        """For cumulative hazards that broadcast to `death`'s (patients, times); flattened."""
        k, blank = 1 / self.parameters.theta, np.zeros_like(death)
        shape, rate = blank + (relapses[:, None] + k), blank + (relapse + k)
        return frailty_posterior(shape.ravel(), rate.ravel(), death.ravel(), self.parameters.alpha)

    def death_hazard(self, patients: Patients, horizons: Floats, *, se: bool) -> WindowHazard:
        return WindowHazard.in_blocks(self._death_hazard, patients, horizons, se, _CELLS_AT_ONCE)

    def _death_hazard(self, patients: Patients, horizons: Floats, se: bool) -> WindowHazard:
        """The log ratio of the frailty integral now to that at the window's end."""
        fitted, now = self.parameters, patients["at_years"][:, None]
        relapses, watched = self._evidence(patients)
        relapse_ratio, relapse_design = fitted.relapse.relative_hazard(patients)
        death_ratio, death_design = fitted.death.relative_hazard(patients)
        times = np.concatenate([watched[:, None], now, now + horizons], axis=1)
        integrated = self._splines.integrated(times)
        by_relapse_weights = integrated[:, :1] * relapse_ratio[..., None]
        by_death_weights = integrated[:, 1:] * death_ratio[..., None]
        a, b = by_relapse_weights @ fitted.relapse.weights, by_death_weights @ fitted.death.weights
        posterior = self._posterior(relapses, a, b)
        log_integral = posterior.log_integral.reshape(b.shape)
        hazard = np.maximum(log_integral[:, :1] - log_integral[:, 1:], 0)
        if not se:
            return WindowHazard(hazard)
        u, u_alpha, v, v_u_alpha = posterior.means.reshape(4, *b.shape, 1)
        a, b = a[..., None], b[..., None]
        slopes = [  # of minus the log-integral, in the covariance's order
            u * by_relapse_weights,
            u * a * relapse_design[:, None],
            u_alpha * by_death_weights,
            u_alpha * b * death_design[:, None],
            b * v_u_alpha,
            (v - u) / fitted.theta,
        ]
        gradient = np.concatenate(slopes, axis=2)
        return WindowHazard.from_gradient(
            hazard, gradient[:, 1:] - gradient[:, :1], self._covariance
        )

    def relapse_outlook(self, patients: Patients) -> tuple[Floats, Floats] | None:
        """Those who leave the relapse-free state are shared between its two exits."""
        fitted, history = self.parameters, patients.history
        assert history is not None
        told = history.known & ((history.count == 0) | (fitted.relapses_recorded == "all"))
        if not told.any():
            return None
        ahead = patients["horizon_years"][:, None] * _OUTLOOK_FRACTIONS
        times = patients["at_years"][:, None] + ahead
        relapse, death = (
            process.relative_hazard(patients)[0][..., None] * process.weights[:, None]
            for process in (fitted.relapse, fitted.death)
        )
        integrated, basis = self._splines.integrated(times), self._splines.basis(times)
        a, b = (integrated @ relapse)[..., 0], (integrated @ death)[..., 0]
        posterior = self._posterior(history.count.astype(float), a, b)
        log_integral = posterior.log_integral.reshape(times.shape)
        free = np.exp(np.minimum(log_integral - log_integral[:, :1], 0))
        u, u_alpha = posterior.means[:2].reshape(2, *times.shape)
        relapsing = (free * u * (basis @ relapse)[..., 0]) @ _OUTLOOK_WEIGHTS
        dying = (free * u_alpha * (basis @ death)[..., 0]) @ _OUTLOOK_WEIGHTS
        still_free = np.where(told, free[:, -1], np.nan)
        return (1 - still_free) * relapsing / np.maximum(relapsing + dying, 1e-300), still_free
