"""From a patient's inputs to her hazards, and from gradients back to standard errors."""

from collections.abc import Sequence

import numpy as np

from prognosa.arrays import Floats
from prognosa.bundle.terms import Term, Values, design_matrix
from prognosa.inputs.patients import Patients
from prognosa.kinds.illness_death.parameters import TIME_TO_RELAPSE, Layout, Parameters
from prognosa.kinds.illness_death.paths import Hazards, PathHazard, Paths
from prognosa.kinds.risk import WindowHazard


class _Weights:
    """Each patient's weights of the basis functions."""

    def __init__(
        self, terms: Sequence[Term], means: Sequence[float], layout: Layout, estimates: Floats
    ) -> None:
        self._terms, self._means, self._columns = terms, np.array(means), layout.columns
        self._effects = layout.effects(estimates, len(terms) + 1)
        self._profiles = layout.profiles.T.copy()

    def of(self, values: Values, size: int) -> tuple[Floats, Floats]:
        """The design and the weights."""
        design = np.ones((size, len(self._terms) + 1))
        np.subtract(design_matrix(self._terms, values, size), self._means, out=design[:, 1:])
        return design, np.exp(np.minimum(design @ self._effects, 50))

    def by_parameter(self, design: Floats, by_log_weight: Floats) -> Floats:
        """The chain rule, for a gradient [patient, window, log weight]."""
        gradient = _times(by_log_weight, self._profiles)
        gradient *= design[:, None, self._columns]
        return gradient


def _times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one product, not one per patient."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


def _diagonal_blocks(blocks: list[Floats]) -> Floats:
    whole = np.zeros(np.sum([block.shape for block in blocks], axis=0))
    row = column = 0
    for block in blocks:
        whole[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return whole


class SinceRelapse:
    """For patients who have relapsed, only the third transition matters."""

    def __init__(self, parameters: Parameters) -> None:
        self._basis, after = parameters.basis, parameters.death_after_relapse
        terms = (*parameters.terms, *parameters.time_to_relapse)
        timing = tuple(range(len(parameters.terms), len(terms)))
        fading = timing if parameters.time_to_relapse_fades else ()
        layout = after.effects.layout(self._basis, timing, fading)
        means = parameters.means + parameters.time_to_relapse_means
        self._weights = _Weights(terms, means, layout, np.array(after.estimates))
        self._covariance = np.array(after.covariance)

    def hazard(self, patients: Patients, horizons: Floats, se: bool) -> WindowHazard:
        """H12(now + horizon - relapse) - H12(now - relapse)."""
        assert patients.history is not None
        relapse = patients.history.first
        values = {**patients.values, TIME_TO_RELAPSE: relapse}
        design, weights = self._weights.of(values, len(relapse))
        since = np.maximum(patients["at_years"] - relapse, 0)[:, None]
        powers = self._basis.powers(np.concatenate([since, since + horizons], axis=1))
        integrals = _times(powers.transpose(1, 2, 0), self._basis.integrals.T)
        parts = np.maximum(integrals[:, 1:] - integrals[:, :1], 0)
        value = np.matvec(parts, weights)
        if not se:
            return WindowHazard(value)
        parts *= weights[:, None]
        gradient = self._weights.by_parameter(design, parts)
        return WindowHazard.from_gradient(value, gradient, self._covariance)


class OverPaths:
    """For patients who may yet relapse, or may have. The three transitions are stacked as one."""

    def __init__(self, parameters: Parameters) -> None:
        basis, transitions = parameters.basis, parameters.transitions
        layouts = [transition.effects.layout(basis) for transition in transitions]
        layout = Layout(
            np.concatenate([one.columns for one in layouts]),
            _diagonal_blocks([one.profiles for one in layouts]),
        )
        # The effects of time to relapse come last, and belong to the paths.
        estimates = np.concatenate([one.estimates for one in transitions])[: len(layout.columns)]
        self._weights = _Weights(parameters.terms, parameters.means, layout, estimates)
        before = np.block([[basis.integrals, basis.hazards], [basis.integrals, 0 * basis.hazards]])
        self._to_hazards = _diagonal_blocks([before, np.eye(basis.size)])
        self._covariance = _diagonal_blocks([np.array(one.covariance) for one in transitions])
        self._paths, self._size = Paths(parameters), basis.size

    def follow(
        self, patients: Patients, horizons: Floats, se: bool, same_times: bool = False
    ) -> tuple[WindowHazard, PathHazard]:
        """Either all of these patients' histories are known, or none is."""
        assert patients.history is not None
        design, weights = self._weights.of(patients.values, len(horizons))
        entries = weights @ self._to_hazards
        before, after = entries[:, : -self._size], entries[:, -self._size :]
        hazards = Hazards(before.reshape(len(before), 2, -1), after)
        timed = slice(1 if same_times else None)
        over_paths = self._paths.relapse_free if patients.history.known[0] else self._paths.unknown
        path = over_paths(hazards, patients["at_years"][timed], horizons[timed], se)
        value = np.maximum(path.value, 0)
        if path.gradient is None:
            return WindowHazard(value), path
        by_entry, by_timing = (
            path.gradient[..., : len(entries.T)],
            path.gradient[..., len(entries.T) :],
        )
        by_log_weight = _times(by_entry, self._to_hazards.T) * weights[:, None]
        parts = [self._weights.by_parameter(design, by_log_weight), by_timing]
        return WindowHazard.from_gradient(value, np.concatenate(parts, 2), self._covariance), path
