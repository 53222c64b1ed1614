"""Three known hazards, cohorts drawn from them, and their risks by brute force."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import quad

LONGEST = 15.0
_GRID = np.linspace(0, LONGEST, 6001)


@dataclass(frozen=True)
class Hazards:
    """One patient's. After relapse, the hazard takes the years since it and its time."""

    relapse: Callable
    death_without_relapse: Callable
    death_after_relapse: Callable

    def free(self, start, end):
        leaving = _integral(lambda t: self.relapse(t) + self.death_without_relapse(t), start, end)
        return np.exp(-leaving)

    def survival_after(self, relapse, start, end):
        hazard = self.death_after_relapse
        return np.exp(-_integral(lambda u: hazard(u, relapse), start - relapse, end - relapse))

    def relapse_risk(self, start, end, then=lambda relapse: 1):
        def density(relapse):
            return self.free(start, relapse) * self.relapse(relapse) * then(relapse)

        return quad(density, start, end, epsabs=0, epsrel=1e-10, limit=200)[0]

    def alive(self, start, end):
        through = self.relapse_risk(start, end, lambda time: self.survival_after(time, time, end))
        return self.free(start, end) + through

    def risk(self, at_years, horizon_years, relapse_years):
        end = at_years + horizon_years
        if relapse_years is None:
            return 1 - self.alive(0, end) / self.alive(0, at_years)
        if relapse_years:
            return 1 - self.survival_after(min(relapse_years), at_years, end)
        return 1 - self.alive(at_years, end)


_ABSCISSAE, _WEIGHTS = np.polynomial.legendre.leggauss(40)


def _integral(hazard, start, end):
    """Over the root of time, in which every hazard here is smooth."""
    low, high = np.sqrt([max(start, 0), max(end, 0)])
    roots = low + (high - low) * (_ABSCISSAE + 1) / 2
    return (hazard(roots**2) * roots) @ _WEIGHTS * (high - low)


def true_hazards(size, marker):
    """Relapse peaks in the second year; the marker's effects fade. None is in the model's form."""

    def fading(years, at_first):
        return np.exp(marker * at_first * np.exp(-years / 4))

    def relapse(t):
        return (0.04 + 0.15 * t * np.exp(-t / 1.5)) * fading(t, -0.8) * np.exp(0.4 * size)

    def after(u, time):
        return (
            (0.15 + 0.3 * np.exp(-u / 3)) * fading(u, -0.6) * np.exp(0.2 * size) / (1 + time) ** 0.5
        )

    return Hazards(relapse, lambda t: 0.012 * np.exp(0.1 * t + 0.3 * marker), after)


def _draw(hazard, ratio, rng):
    middle = hazard((_GRID[1:] + _GRID[:-1]) / 2)
    cumulative = np.append(0, np.cumsum(middle * np.diff(_GRID)))
    return np.interp(rng.exponential(size=len(ratio)) / ratio, cumulative, _GRID, right=np.inf)


def simulate(patients, rng):
    """A table's columns, a row per patient."""
    size, marker = rng.uniform(-2, 2, patients), rng.random(patients) < 0.6
    relapse, death = np.empty(patients), np.empty(patients)
    for level in (False, True):
        rows, hazards = marker == level, true_hazards(0, level)
        relapses = _draw(hazards.relapse, np.exp(0.4 * size[rows]), rng)
        dies = _draw(hazards.death_without_relapse, np.ones(rows.sum()), rng)
        ratio = np.exp(0.2 * size[rows]) / (1 + np.minimum(relapses, LONGEST)) ** 0.5
        survives = _draw(lambda u, own=hazards: own.death_after_relapse(u, 0), ratio, rng)
        relapse[rows] = np.where(relapses < dies, relapses, np.inf)
        death[rows] = np.where(relapses < dies, relapses + survives, dies)
    time = np.minimum(death, rng.uniform(4, 20, patients).clip(max=LONGEST))
    return {
        "size": size,
        "marker": marker,
        "time": time,
        "death": death <= time,
        "relapse_time": np.minimum(relapse, time),
        "relapse": relapse <= time,
    }
