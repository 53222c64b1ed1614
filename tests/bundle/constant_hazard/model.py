from typing import Literal

from prognosa.kinds.risk import RiskModel, Scope, WindowHazard
from prognosa.schema import Frozen


class Parameters(Frozen):
    rate: float
    se: float
    follow_up_years: float


class ConstantHazardModel(RiskModel):
    kind: Literal["constant-hazard"]
    parameters: Parameters

    @property
    def scope(self):
        return Scope("none", self.parameters.follow_up_years)

    def death_hazard(self, patients, horizons, *, se):
        fitted = self.parameters
        return WindowHazard(fitted.rate * horizons, fitted.se * horizons if se else None)
