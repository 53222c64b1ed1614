"""Scoring a list of request objects, each checked exactly as a single request is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prognosa.batch.results import Results
from prognosa.bundle.model import Model
from prognosa.errors import InputError, Problem
from prognosa.inputs.patients import History, Patients

_AT_ONCE = 10_000


def score_requests(model: Model, requests: Sequence[object]) -> list[dict[str, Any]]:
    """For each request the model's columns, `cautions` in words, and `error` (None if scored)."""
    answers = []
    for first in range(0, len(requests), _AT_ONCE):
        answers += _score(model, requests[first : first + _AT_ONCE])
    return answers


def _together(model: Model, checked: Sequence[Mapping[str, Any]]) -> Patients:
    values, history = {}, None
    for declared in model.request_inputs:
        column = [request[declared.name] for request in checked]
        if declared.type == "history":
            history = History.from_lists(column)
        else:
            values[declared.name] = np.array(column)
    return Patients(values, history)


def _score(model: Model, requests: Sequence[object]) -> list[dict[str, Any]]:
    stand_in = model.reader.check(model.example)
    checked = []
    problems: list[list[Problem]] = []
    for request in requests:
        try:
            checked.append(model.reader.check(request))
            problems.append([])
        except InputError as error:
            checked.append(stand_in)
            problems.append(list(error.problems))
    readable = np.array([not found for found in problems])
    results = Results.of(model, _together(model, checked), readable)
    for problem, rows in results.refusals.items():
        for row in np.flatnonzero(rows).tolist():
            problems[row].append(problem)
    answers = results.figures.to_dicts()
    for answer, found in zip(answers, problems, strict=True):
        answer.update(cautions=[], error="; ".join(map(str, found)) or None)
    for caution, rows in results.cautions.items():
        for row in np.flatnonzero(rows).tolist():
            answers[row]["cautions"].append(caution.text)
    return answers
