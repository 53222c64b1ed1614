"""Predictions of the illness-death model."""

from functools import cached_property
from typing import Literal

import numpy as np

from prognosa.arrays import Floats
from prognosa.bundle.terms import Values
from prognosa.inputs.patients import Patients
from prognosa.kinds.illness_death.parameters import Parameters
from prognosa.kinds.illness_death.paths import PathHazard
from prognosa.kinds.illness_death.predictors import OverPaths, SinceRelapse
from prognosa.kinds.risk import OutlookFigures, RiskModel, Scope, WindowHazard

SINCE_RELAPSE_AT_END = "years_from_first_relapse_to_end"  # for cautions

# Windows at a time. The powers at their nodes should stay in the processor's cache.
_WITH_OWN_NODES, _WITHOUT_OWN_NODES, _SORTED_BY_HISTORY = 192, 1024, 65_536


class IllnessDeathModel(RiskModel):
    kind: Literal["illness-death"]
    parameters: Parameters

    @cached_property
    def scope(self) -> Scope:
        return Scope("first", self.parameters.follow_up_years)

    @cached_property
    def _since_relapse(self) -> SinceRelapse:
        return SinceRelapse(self.parameters)

    @cached_property
    def _over_paths(self) -> OverPaths:
        return OverPaths(self.parameters)

    def death_hazard(self, patients: Patients, horizons: Floats, *, se: bool) -> WindowHazard:
        if len(horizons) == 1:  # sorting her by history would add a third to her time
            return self._of_one(patients, horizons, se)[0]
        return WindowHazard.in_blocks(self._by_history, patients, horizons, se, _SORTED_BY_HISTORY)

    def _by_history(self, patients: Patients, horizons: Floats, se: bool) -> WindowHazard:
        history, now = patients.history, patients["at_years"]
        assert history is not None
        same_times = bool((now == now[:1]).all() and (horizons == horizons[:1]).all())

        def over_paths(patients: Patients, horizons: Floats, se: bool) -> WindowHazard:
            return self._over_paths.follow(patients, horizons, se, same_times)[0]

        relapsed, windows = history.count > 0, _WITHOUT_OWN_NODES if same_times else _WITH_OWN_NODES
        value, error = np.empty(horizons.shape), np.empty(horizons.shape) if se else None
        for chosen, compute, cells in (
            (relapsed, self._since_relapse.hazard, _WITHOUT_OWN_NODES),
            (history.known & ~relapsed, over_paths, windows),
            (~history.known, over_paths, windows),
        ):
            rows = np.flatnonzero(chosen)
            part = WindowHazard.in_blocks(compute, patients.take(rows), horizons[rows], se, cells)
            value[rows] = part.value
            if error is not None:
                error[rows] = part.se
        return WindowHazard(value, error)

    def _of_one(
        self, patient: Patients, horizons: Floats, se: bool
    ) -> tuple[WindowHazard, PathHazard | None]:
        assert patient.history is not None
        if patient.history.count[0]:
            return self._since_relapse.hazard(patient, horizons, se), None
        return self._over_paths.follow(patient, horizons, se)

    def forecast(
        self, patient: Patients, horizons: Floats
    ) -> tuple[WindowHazard, OutlookFigures | None]:
        hazard, path = self._of_one(patient, horizons, True)
        return hazard, None if path is None else path.outlook(horizons[:, -1])

    def caution_values(self, patients: Patients) -> Values:
        values = super().caution_values(patients)
        end = patients["at_years"] + patients["horizon_years"]
        return {**values, SINCE_RELAPSE_AT_END: end - values["first_relapse_years"]}
