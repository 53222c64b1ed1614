"""From what was typed into a form to the request that the REST API would have been sent."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from prognosa.bundle.model import Model
from prognosa.cohort.cohort import DAYS_PER_YEAR
from prognosa.errors import InputError
from prognosa.inputs.declared import MOST_RELAPSES, Covariate, NumberInput
from prognosa.inputs.patients import Patients
from prognosa.kinds.predict.model import PredictModel
from prognosa.web.pages.fields import (
    ENTRY,
    HISTORY,
    NOW_DATE,
    ORIGIN_DATE,
    RELAPSE_DATES,
    RELAPSE_TYPE,
    Field,
    as_entry,
)

UNANSWERED = "needs an answer"

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}", re.ASCII)
_BETWEEN_TIMES = re.compile(r"\s*;\s*|,\s+")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass
class Form:
    """A filled-in form. It has a `patient` only if it has no `problems`."""

    entries: dict[str, str]
    request: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # each continues its field's label
    patient: Patients | None = None

    @property
    def uses_dates(self) -> bool:
        return self.entries.get(ENTRY) == "dates"


def collect(posted: Iterable[tuple[str, object]]) -> dict[str, str]:
    """A field that is sent twice becomes a list, which only a history accepts."""
    entries: dict[str, str] = {}
    for name, value in posted:
        if text := str(value).strip():
            entries[name] = f"{entries[name]}; {text}" if name in entries else text
    return entries


def example_entries(model: Model, fields: Mapping[str, Field]) -> dict[str, str]:
    entries = {name: as_entry(value) for name, value in model.example.items()}
    if RELAPSE_TYPE in fields and model.example["relapse_years"]:
        entries[RELAPSE_TYPE] = "distant"
    return entries


def _number(text: str) -> float | None:
    text = text.replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _is_in_range(declared: NumberInput, number: float) -> bool:
    return bool(declared.accepts(np.array([number]))[0])


def _read_covariate(form: Form, declared: Covariate) -> None:
    name, text = declared.name, form.entries.get(declared.name)
    if text is None:
        if declared.default is None:
            form.problems[name] = UNANSWERED
        return
    value: object = None
    if declared.type == "boolean":
        value = _BOOLEANS.get(text.lower())
    elif declared.type == "choice":
        value = next((level for level in declared.values if str(level).strip() == text), None)
    elif _THOUSANDS.fullmatch(text) and _is_in_range(declared, float(text.replace(",", ""))):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        form.problems[name] = f"could mean {whole} or {decimal}. Type one of those"
        return
    elif (number := _number(text)) is not None and _is_in_range(declared, number):
        value = number
    if value is None:
        form.problems[name] = declared.requirement
    else:
        form.request[name] = value
        if declared.type != "number":
            form.entries[name] = as_entry(value)


def _read_dates(form: Form, name: str, *, several: bool = False) -> list[date]:
    if name not in form.entries:
        form.problems[name] = UNANSWERED
        return []
    texts = form.entries[name].split("; ") if several else [form.entries[name]]
    try:
        return [date.fromisoformat(text) for text in texts]
    except ValueError:
        form.problems[name] = "must be a whole date, with its day, month and year"
        return []


def _years_since_origin(form: Form, name: str, dates: list[date]) -> list[float]:
    origin = _read_dates(form, ORIGIN_DATE)
    times = [(day - start).days / DAYS_PER_YEAR for start in origin for day in dates]
    if times and min(times) < 0:
        late = "is in the future" if name == ORIGIN_DATE else "is earlier than the first date"
        form.problems[name] = late
        return []
    return times


def _read_time_from_dates(form: Form) -> None:
    if NOW_DATE in form.entries:
        times = _years_since_origin(form, NOW_DATE, _read_dates(form, NOW_DATE))
    else:
        times = _years_since_origin(form, ORIGIN_DATE, [date.today()])
    if times:
        form.request["at_years"] = times[0]


def _answer_history_from_its_text(entries: dict[str, str]) -> None:
    """A program posts `relapse_years` alone, as it stands in a table."""
    if HISTORY in entries or "relapse_years" not in entries:
        return
    if entries["relapse_years"].lower() in ("none", "unknown"):
        entries[HISTORY] = entries.pop("relapse_years").lower()
    else:
        entries[HISTORY] = "some"
        entries.setdefault(RELAPSE_TYPE, "unknown")


def _read_relapse_times(form: Form) -> list[float]:
    if form.uses_dates:
        dates = _read_dates(form, RELAPSE_DATES, several=True)
        return _years_since_origin(form, RELAPSE_DATES, dates)
    texts = _BETWEEN_TIMES.split(form.entries.get("relapse_years", ""))
    numbers = [_number(text) for text in texts if text]
    times = [number for number in numbers if number is not None and 0 <= number < np.inf]
    if not numbers:
        form.problems["relapse_years"] = UNANSWERED
    elif len(times) < len(numbers):
        form.problems["relapse_years"] = "must be numbers, none negative, with semicolons between"
        return []
    return times


def _read_history(form: Form, fields: Mapping[str, Field]) -> None:
    _answer_history_from_its_text(form.entries)
    match form.entries.get(HISTORY):
        case "none":
            form.request["relapse_years"] = []
        case "unknown":
            form.request["relapse_years"] = None
        case "some":
            times = _read_relapse_times(form)
            if len(times) > MOST_RELAPSES:
                form.problems[HISTORY] = f"can hold up to {MOST_RELAPSES} times"
            elif times:
                form.request["relapse_years"] = sorted(times)
            kind = fields.get(RELAPSE_TYPE)
            if kind and form.entries.get(RELAPSE_TYPE) not in dict(kind.options):
                form.problems[RELAPSE_TYPE] = UNANSWERED
        case _:
            form.problems[HISTORY] = UNANSWERED


def _accept(form: Form, model: Model) -> None:
    try:
        form.patient = model.accept(form.request)
    except InputError as error:
        for problem in error.problems:
            name, message = problem.field, problem.message
            if form.uses_dates and name == "at_years":
                name, message = ORIGIN_DATE, f"gives a number of years until now that {message}"
            elif form.uses_dates and name == "relapse_years":
                name = RELAPSE_DATES
            form.problems.setdefault(name, message)


def read_form(model: Model, fields: Mapping[str, Field], entries: dict[str, str]) -> Form:
    form = Form(entries)
    for declared in model.request_inputs:
        if declared.type == "history":
            _read_history(form, fields)
        elif declared.name == "at_years" and ENTRY in fields and form.uses_dates:
            _read_time_from_dates(form)
        else:
            _read_covariate(form, declared)
    # As in the API, a misspelt optional input must not pass as "unknown".
    for name in entries:
        if name not in fields and not name.startswith("_"):
            form.problems[name[:100]] = "is not an input of this model"
    if not form.problems:
        _accept(form, model)
    return form


def inapplicable(model: Model, request: Mapping[str, Any]) -> dict[str, str]:
    """The inputs that the answers so far rule out, each with the reason."""
    reasons: dict[str, str] = {}
    if isinstance(model, PredictModel):
        values = {name: np.array([value]) for name, value in request.items()}
        for rule in model.parameters.rules:
            if any(need.input in values and not need.evaluate(values)[0] for need in rule.needs):
                reasons.setdefault(rule.input, rule.reason)
    return reasons
