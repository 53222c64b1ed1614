"""Predictions of the illness-death model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from prognosa.arrays import Bools, Floats, Ints
from prognosa.bundle.terms import Values, design_matrix
from prognosa.inputs.patients import History, Patients
from prognosa.kinds.illness_death.parameters import Layout, Parameters
from prognosa.kinds.illness_death.paths import Hazards, PathHazard, Paths
from prognosa.kinds.risk import OutlookFigures, RiskModel, Scope, WindowHazard

SINCE_RELAPSE_AT_END = "years_from_first_relapse_to_end"  # for cautions
_WINDOWS_AT_ONCE = 256  # so that the powers at their nodes stay in the processor's cache
_WINDOWS_PER_DESIGN = 32_768


def _diagonal_blocks(blocks: list[Floats]) -> Floats:
    whole = np.zeros(np.sum([block.shape for block in blocks], axis=0))
    row = column = 0
    for block in blocks:
        whole[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return whole


@dataclass(frozen=True)
class _Stacked:
    """The three transitions as one set of matrices, which makes a third as many array calls."""

    means: Floats
    columns: Ints
    profiles: Floats
    effects: Floats  # [design column, log weight]
    to_hazards: Floats  # [weight, entry of `Hazards`]
    covariance: Floats

    @classmethod
    def of(cls, parameters: Parameters) -> Self:
        basis, transitions = parameters.basis, parameters.transitions
        layouts = [transition.effects.layout(basis) for transition in transitions]
        columns = np.concatenate([layout.columns for layout in layouts])
        profiles = _diagonal_blocks([layout.profiles for layout in layouts])
        estimates = np.concatenate([transition.estimates for transition in transitions])
        effects = Layout(columns, profiles).effects(
            estimates[: len(columns)], len(parameters.terms) + 1
        )
        before = np.block([[basis.integrals, basis.hazards], [basis.integrals, 0 * basis.hazards]])
        return cls(
            np.array(parameters.means),
            columns,
            profiles,
            effects,
            _diagonal_blocks([before, np.eye(basis.size)]),
            _diagonal_blocks([np.array(transition.covariance) for transition in transitions]),
        )

    def weights(self, design: Floats) -> Floats:
        log_weights: Floats = design @ self.effects
        return np.exp(np.minimum(log_weights, 50, out=log_weights), out=log_weights)

    def hazards(self, weights: Floats) -> Hazards:
        entries, after = weights @ self.to_hazards, len(self.to_hazards) // 3
        return Hazards(entries[:, :-after].reshape(len(weights), 2, -1), entries[:, -after:])

    def standard_error(self, design: Floats, weights: Floats, gradient: Floats) -> Floats:
        """The delta method, by the chain rule from hazards to weights to parameters."""
        patients, windows, width = gradient.shape
        flat, entries = gradient.reshape(-1, width), self.to_hazards.shape[1]
        by_weight = (flat[:, :entries] @ self.to_hazards.T).reshape(patients, windows, -1)
        by_weight *= weights[:, None]
        slopes = (by_weight.reshape(len(flat), -1) @ self.profiles.T).reshape(patients, windows, -1)
        slopes *= design[:, None, self.columns]
        full = np.concatenate([slopes.reshape(len(flat), -1), flat[:, entries:]], axis=1)
        variance = np.vecdot(full @ self.covariance, full)
        return np.sqrt(np.maximum(variance, 0)).reshape(patients, windows)


def _blocks(chosen: Bools, size: int) -> Iterator[Ints]:
    (rows,) = chosen.nonzero()
    return (rows[first : first + size] for first in range(0, len(rows), size))


class IllnessDeathModel(RiskModel):
    kind: Literal["illness-death"]
    parameters: Parameters

    @cached_property
    def scope(self) -> Scope:
        return Scope("first", self.parameters.follow_up_years)

    @cached_property
    def _stacked(self) -> _Stacked:
        return _Stacked.of(self.parameters)

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.parameters)

    def _design(self, patients: Patients) -> Floats:
        terms, size = self.parameters.terms, len(patients)
        design = np.ones((size, len(terms) + 1))
        design[:, 1:] = design_matrix(terms, patients.values, size) - self._stacked.means
        return design

    def death_hazard(self, patients: Patients, horizons: Floats, *, se: bool) -> WindowHazard:
        return WindowHazard.in_blocks(self._by_history, patients, horizons, se, _WINDOWS_PER_DESIGN)

    def _by_history(self, patients: Patients, horizons: Floats, se: bool) -> WindowHazard:
        history = patients.history
        assert history is not None
        design, now, relapsed = self._design(patients), patients["at_years"], history.count > 0
        value, error = np.empty(horizons.shape), np.empty(horizons.shape) if se else None
        same_times = (now == now[:1]).all() and (horizons == horizons[:1]).all()
        for chosen in (relapsed, history.known & ~relapsed, ~history.known):
            shared = same_times and chosen is not relapsed
            windows = _WINDOWS_AT_ONCE * (4 if shared or chosen is relapsed else 1)
            for rows in _blocks(chosen, max(windows // (horizons.shape[1] + 1), 1)):
                timed = rows[:1] if shared else rows
                part, _ = self._alike(
                    design[rows], history.take(timed), now[timed], horizons[timed], se
                )
                value[rows] = part.value
                if error is not None:
                    error[rows] = part.se
        return WindowHazard(value, error)

    def _alike(
        self, design: Floats, history: History, now: Floats, horizons: Floats, se: bool
    ) -> tuple[WindowHazard, PathHazard]:
        """For patients with the same kind of history."""
        stacked, paths = self._stacked, self._paths
        weights = stacked.weights(design)
        hazards = stacked.hazards(weights)
        if history.count[0]:
            path = paths.relapsed(hazards, history.first, now, horizons, se)
        elif history.known[0]:
            path = paths.relapse_free(hazards, now, horizons, se)
        else:
            path = paths.unknown(hazards, now, horizons, se)
        error = (
            None
            if path.gradient is None
            else stacked.standard_error(design, weights, path.gradient)
        )
        return WindowHazard(np.maximum(path.value, 0), error), path

    def forecast(
        self, patient: Patients, horizons: Floats
    ) -> tuple[WindowHazard, OutlookFigures | None]:
        assert patient.history is not None
        design, now = self._design(patient), patient["at_years"]
        hazard, path = self._alike(design, patient.history, now, horizons, se=True)
        return hazard, path.outlook(horizons[:, -1])

    def caution_values(self, patients: Patients) -> Values:
        values = super().caution_values(patients)
        end = patients["at_years"] + patients["horizon_years"]
        return {**values, SINCE_RELAPSE_AT_END: end - values["first_relapse_years"]}
