"""One calculator's page: its form as it was filled in, and the result or what stands in its way."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from prognosa.inputs.patients import Patients
from prognosa.kinds.predict.model import PredictAnswer, PredictModel
from prognosa.kinds.risk import RiskAnswer, RiskModel
from prognosa.kinds.score.model import ScoreAnswer, ScoreModel
from prognosa.web.pages.catalogue import Calculator, Catalogue
from prognosa.web.pages.charts import Axis
from prognosa.web.pages.entries import Form, inapplicable
from prognosa.web.pages.fields import ENTRY, HISTORY, YEAR_SHOWN, Field, as_entry
from prognosa.web.pages.predict_result import predict_result
from prognosa.web.pages.risk_result import risk_result
from prognosa.web.pages.score_result import score_result


def _result(
    catalogue: Catalogue, calculator: Calculator, form: Form, patient: Patients
) -> dict[str, Any]:
    model = calculator.model
    answer = model.answer(patient)
    if isinstance(model, RiskModel) and isinstance(answer, RiskAnswer):
        shown = risk_result(catalogue, model, form, patient, answer)
    elif isinstance(model, PredictModel) and isinstance(answer, PredictAnswer):
        shown = predict_result(catalogue, model, form, answer)
    elif isinstance(model, ScoreModel) and isinstance(answer, ScoreAnswer):
        shown = score_result(model, answer)
    else:
        figures = answer.model_dump(mode="json", exclude={"model", "model_hash", "cautions"})
        shown = {"template": "results/generic.html", "figures": figures}
    record = list(_record(calculator, form))
    return {"answer": answer, "cautions": answer.cautions, "record": record} | shown


def _is_in_use(field: Field, form: Form) -> bool:
    """Whether the stylesheet shows it. What is hidden may still hold an earlier answer."""
    revealed = {"with-dates" if form.uses_dates else "with-years"}
    if form.entries.get(HISTORY) == "some":
        revealed.add("with-relapse")
    return revealed.issuperset(field.shown_when.split())


def _record(calculator: Calculator, form: Form) -> Iterator[tuple[str, str, bool]]:
    """For the notes: each label, the answer as it was understood, and whether it was assumed."""
    for name, field in calculator.fields.items():
        if name in (ENTRY, YEAR_SHOWN) or not _is_in_use(field, form):
            continue
        if name in form.entries:
            entry = as_entry(form.request[name]) if name in form.request else form.entries[name]
            yield field.label, field.words(entry), False
        elif field.default is not None:
            yield field.label, field.words(field.default), True


def _timeline(form: Form) -> dict[str, Any] | None:
    now, relapses = form.request.get("at_years"), form.request.get("relapse_years") or []
    if now is None or "relapse_years" not in form.request:
        return None
    end = now + form.request.get("horizon_years", 0)
    axis = Axis("", max(end, *relapses, 0.1))
    return {"axis": axis, "now": now, "end": end, "relapses": relapses}


def calculator_context(
    catalogue: Catalogue, calculator: Calculator, form: Form, waiting: set[str]
) -> dict[str, Any]:
    """The problems of the fields in `waiting` are questions still to answer, not errors."""
    fields = calculator.fields
    problems = [name for name in (fields | form.problems) if name in form.problems]
    return {
        "model": calculator.model,
        "fields": fields,
        "form": form,
        "errors": {name: form.problems[name] for name in problems if name not in waiting},
        "waiting": [fields[name] for name in problems if name in waiting],
        "inapplicable": inapplicable(calculator.model, form.request),
        "timeline": _timeline(form),
        "result": form.patient and _result(catalogue, calculator, form, form.patient),
        "today": date.today(),
    }
