"""What the page shows of a risk of death in a window from now."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from prognosa.bundle.model import Caution, Model
from prognosa.inputs.patients import History, Patients
from prognosa.kinds.predict.model import PredictModel
from prognosa.kinds.risk import TIME_SLACK, RiskAnswer, RiskModel
from prognosa.web.pages.catalogue import Catalogue, shared_request
from prognosa.web.pages.charts import Axis, Plot
from prognosa.web.pages.entries import Form
from prognosa.web.pages.fields import POOLED_TYPES, RELAPSE_TYPE, as_entry
from prognosa.web.pages.figures import duration, two_outcomes

RELAPSE_FREE = "relapse-free"
_VERBS = {"death": "die", "relapse": "relapse", "relapse or death": "relapse or die"}
TREND_STEPS = 30
MOST_TABLE_ROWS = 6
A_DAY = 0.003  # five calendar years can be a day short of five years of 365.25 days


@dataclass(frozen=True)
class TableRow:
    years: float
    risk: float
    lower: float
    upper: float
    without_relapse: float | None


@dataclass(frozen=True)
class Trend:
    plot: Plot
    first_risk: float


@dataclass(frozen=True)
class Referral:
    """The model that suits her better, and her details for its form."""

    reason: str
    model: Model
    entries: dict[str, str]


def _applying(model: RiskModel, patient: Patients, code: str) -> Caution | None:
    found = (c for c, rows in model.cautions_for(patient) if c.code == code and np.all(rows))
    return next(found, None)


def _referral(catalogue: Catalogue, model: RiskModel, form: Form, reason: str) -> Referral | None:
    for other in catalogue.recommended("well_at_follow_up"):
        if isinstance(other, PredictModel):
            request = shared_request(model, form.request, other)
            request["years_survived"] = math.floor(form.request["at_years"] + A_DAY)
            return Referral(reason, other, {name: as_entry(v) for name, v in request.items()})
    return None


def _table(model: RiskModel, patient: Patients, unrelapsed: Patients | None) -> list[TableRow]:
    horizon = float(patient["horizon_years"][0])
    step = 0.25 if horizon <= 1 else math.ceil(horizon / MOST_TABLE_ROWS)
    times = np.append(np.arange(step, horizon - 0.01, step), horizon)[None]
    hazard = model.death_hazard(patient, times, se=True)
    without = np.full(times.shape, None)
    if unrelapsed is not None:
        without = model.death_hazard(unrelapsed, times, se=False).risk
    columns = np.concatenate([times, hazard.risk, *hazard.interval(), without])
    return [TableRow(*row) for row in columns.T.tolist()]


def _trend(model: RiskModel, patient: Patients, form: Form, label: str) -> Trend | None:
    """What the model would have said at each earlier time, knowing only what had happened then."""
    start, now = model.scope.earliest_at_years, form.request["at_years"]
    if patient.history is None or now - start < 0.1:
        return None
    relapses = form.request["relapse_years"]
    # A point on each side of a relapse makes its step upright.
    edges = np.add.outer(relapses or [], [-1e-6, 0]).ravel()
    times = np.union1d(np.linspace(start, now, TREND_STEPS + 1), edges.clip(start, now))
    known = [relapses and [r for r in relapses if r <= time + TIME_SLACK] for time in times]
    earlier = patient.take(np.zeros(len(times), dtype=np.intp)).with_values(at_years=times)
    earlier = replace(earlier, history=History.from_lists(known))
    accepted = ~np.any([refusal.rows for refusal in model.refusals(earlier)], axis=0)
    if not accepted[0]:
        return None
    earlier, xs = earlier.take(accepted), times[accepted].tolist()
    hazard = model.death_hazard(earlier, earlier["horizon_years"][:, None], se=True)
    risk, lower, upper = (column[:, 0].tolist() for column in (hazard.risk, *hazard.interval()))
    plot = Plot(Axis(f"Years since {model.card.wording.origin}", now, start), label, max(upper))
    plot.line("main", "Risk as it stood then", xs, risk)
    plot.band("95% interval", xs, lower, upper)
    return Trend(plot, risk[0])


def _curve(answer: RiskAnswer, without: RiskAnswer | None, label: str, contrast: str) -> Plot:
    curve = answer.curve
    highest = max(answer.interval.upper, without.risk if without else 0)
    plot = Plot(Axis("Years from now", curve.years[-1]), label, highest)
    plot.line("main", "This patient", curve.years, curve.risk)
    plot.band("95% interval", curve.years, curve.lower, curve.upper)
    if without:
        plot.line("dashed", contrast, curve.years, without.curve.risk)
    return plot


def risk_result(
    catalogue: Catalogue, model: RiskModel, form: Form, patient: Patients, answer: RiskAnswer
) -> dict[str, Any]:
    words, relapses = model.card.wording, form.request.get("relapse_years")
    window = duration(form.request["horizon_years"])
    happens = _VERBS.get(words.event, f"experience {words.event}")
    shown = {"window": window, "happens": happens, "relapses": relapses}
    is_local = form.entries.get(RELAPSE_TYPE) == "local"
    if is_local and (pooled := _applying(model, patient, POOLED_TYPES)):
        cautions = [text for text in answer.cautions if text != pooled.text]
        return shown | {"template": "results/withheld.html", "cautions": cautions}

    unrelapsed = without = referral = None
    if relapses:
        unrelapsed = model.accept(form.request | {"relapse_years": []})
        without = cast(RiskAnswer, model.answer(unrelapsed))
    if relapse_free := _applying(model, patient, RELAPSE_FREE):
        referral = _referral(catalogue, model, form, relapse_free.text)
    is_hers = (words.patients, words.relapse) == ("women", "relapse")
    contrast = "Had she not relapsed" if is_hers else f"Had there been no {words.relapse}"
    label = f"{words.patients.capitalize()} in 100 who {happens}"
    spared = "are alive" if words.event == "death" else "are not affected"
    return shown | {
        "template": "results/risk.html",
        "cautions": [text for text in answer.cautions if not referral or text != referral.reason],
        "referral": referral,
        "without": without,
        "contrast": contrast,
        "curve": _curve(answer, without, label, contrast),
        "icons": two_outcomes(answer.risk, happens, "event", spared),
        "table": _table(model, patient, unrelapsed),
        "trend": _trend(model, patient, form, f"{label} in the next {window}"),
        "alternatives": catalogue.alternatives(model, form.request),
    }
