"""An answer as a FHIR R4 RiskAssessment, in which probabilities are percentages."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from prognosa.bundle.model import Answer, Model
from prognosa.errors import InputError, Problem
from prognosa.inputs.patients import Patients
from prognosa.kinds.predict.model import PredictAnswer, PredictModel
from prognosa.kinds.risk import RiskAnswer
from prognosa.kinds.score.model import ScoreAnswer
from prognosa.kinds.score.parameters import Group

FHIR_JSON = "application/fhir+json"
SUBJECT = "subject"
SUBJECT_PATTERN = r"^[!-~]{1,500}$"

Prediction = dict[str, Any]


def check_subject(subject: object) -> str:
    if not isinstance(subject, str) or not re.fullmatch(SUBJECT_PATTERN, subject):
        message = "is required for a FHIR answer, and must be a reference such as Patient/123"
        raise InputError([Problem(SUBJECT, message)])
    return subject


def _years(years: float) -> str:
    return "1 year" if years == 1 else f"{years:g} years"


def _prediction(outcome: str, risk: float, limits: tuple[float, float] | None = None) -> Prediction:
    """The window is in the outcome's text: a request has no dates, and `whenRange` means age."""
    prediction = {"outcome": {"text": outcome}, "probabilityDecimal": 100 * risk}
    if limits:  # `probabilityRange` may not stand beside a probability
        lower, upper = (f"{100 * limit:.4g}%" for limit in limits)
        prediction["rationale"] = f"95% confidence interval {lower} to {upper}."
    return prediction


def _risk_predictions(model: Model, patient: Patients, answer: RiskAnswer) -> Iterator[Prediction]:
    words = model.card.wording
    now, horizon = (_years(patient[name][0]) for name in ("at_years", "horizon_years"))
    window = f"in the next {horizon}, for a patient alive {now} after {words.origin}"
    limits = answer.interval.lower, answer.interval.upper
    yield _prediction(f"{words.event.capitalize()} {window}", answer.risk, limits)
    if answer.outlook:
        relapsed = answer.history_used in ("first_relapse", "all_relapses")
        relapse = f"Further {words.relapse}" if relapsed else words.relapse.capitalize()
        yield _prediction(f"{relapse} {window}", answer.outlook.relapse_risk)


def _predict_predictions(
    model: PredictModel, patient: Patients, answer: PredictAnswer
) -> Iterator[Prediction]:
    survived = patient["years_survived"][0]
    alive = f", for a patient alive after {_years(survived)}" if survived else ""
    for year in model.headline_years:
        if year <= survived:
            continue
        at, limits = answer.years.index(year), None
        window = f"within {_years(year)} of surgery, with the treatments given{alive}"
        if interval := answer.survival_interval:
            limits = 1 - interval.upper[at], 1 - interval.lower[at]
        yield _prediction(f"Death from any cause {window}", 1 - answer.survival[at], limits)
        yield _prediction(f"Death from breast cancer {window}", answer.death_breast_cancer[at])


def _seen_in_cohorts(group: Group, measure: str) -> Iterator[str]:
    for outcome in group.outcomes:
        seen = [f"median survival {m.estimate:g} {m.unit}"] if (m := outcome.median) else []
        seen += [
            f"{measure} at {_years(p.years)}: {100 * p.estimate:.3g}%" for p in outcome.proportions
        ]
        if seen:
            yield f"In this group ({outcome.cohort}): {'; '.join(seen)}."


def _score_predictions(answer: ScoreAnswer) -> Iterator[Prediction]:
    """No probability: what a cohort saw in a group is not this patient's own risk."""
    for score in answer.scores:
        reasons = [f"{score.label}: {score.shown}.", score.about]
        prediction: Prediction = {"outcome": {"text": score.label}}
        if score.group:
            prediction["qualitativeRisk"] = {"text": score.group.label}
            reasons += [score.group.meaning, *_seen_in_cohorts(score.group, score.measure)]
        yield prediction | {"rationale": " ".join(filter(None, reasons))}


def _predictions(model: Model, patient: Patients, answer: Answer) -> Iterator[Prediction]:
    if isinstance(answer, RiskAnswer):
        return _risk_predictions(model, patient, answer)
    if isinstance(model, PredictModel) and isinstance(answer, PredictAnswer):
        return _predict_predictions(model, patient, answer)
    if isinstance(answer, ScoreAnswer):
        return _score_predictions(answer)
    raise InputError([Problem("", "This kind of model has no FHIR answer. Ask for JSON")])


def risk_assessment(model: Model, patient: Patients, subject: str) -> dict[str, Any]:
    answer = model.answer(patient)
    method = {"system": "urn:prognosa:model", "code": model.id, "version": model.hash}
    resource = {
        "resourceType": "RiskAssessment",
        "status": "final",
        "method": {"coding": [method], "text": model.card.title or model.id},
        "subject": {"reference": subject},
        "occurrenceDateTime": datetime.now(UTC).isoformat(timespec="seconds"),
        "prediction": list(_predictions(model, patient, answer)),
        "note": [{"text": caution} for caution in answer.cautions],
    }
    return {name: value for name, value in resource.items() if value}  # FHIR has no empty lists
