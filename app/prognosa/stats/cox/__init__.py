"""The Cox model on arrays.

risk_sets = RiskSets.of(stop, event, start=entry, strata=codes)  # once for these times
fit = fit_cox(risk_sets, design, names=names)  # for any number of designs
"""

from prognosa.stats.cox.fit import Breslow, CoxFit, fit_cox
from prognosa.stats.cox.risk_sets import RiskSets, Ties

__all__ = ["Breslow", "CoxFit", "RiskSets", "Ties", "fit_cox"]
