"""What every kind of model is: a bundle's content, and the way from a patient to an answer."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from prognosa.arrays import Bools, Column
from prognosa.bundle.card import Card
from prognosa.bundle.terms import Condition, OneOf, Values, all_hold, scalars
from prognosa.errors import InputError, Problem
from prognosa.inputs.declared import Covariate, Input
from prognosa.inputs.patients import Patients
from prognosa.inputs.request import RequestReader
from prognosa.schema import Frozen

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$"


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Caution(Frozen):
    """Words that stand beside the number, for the patients of whom all of `when` holds."""

    code: str
    text: str
    when: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Refusal:
    """The patients who break a rule between inputs, and what to tell them."""

    rows: Bools
    problem: Problem


class Answer(Frozen):
    model: str = Field(description="The model's id.")
    model_hash: str = Field(description="Changes whenever its inputs or parameters do.")
    cautions: list[str] = Field(description="Show these beside the numbers.")


class Model(Frozen):
    """A kind narrows `kind` and `parameters`, and supplies the abstract members."""

    id: str = Field(pattern=ID_PATTERN)
    kind: str
    card: Card
    inputs: tuple[Covariate, ...]
    cautions: tuple[Caution, ...] = ()
    parameters: Frozen

    @model_validator(mode="after")
    def _check_input_names(self) -> Self:
        names = [declared.name for declared in self.request_inputs]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"more than one input is named {', '.join(sorted(repeated))}")
        return self

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        """A term on a level that no patient can have would silently count for nothing."""
        choices = {each.name: each.values for each in self.inputs if each.type == "choice"}
        for term in _level_terms((self.parameters, self.cautions)):
            for level in term.levels:
                if level not in choices.get(term.input, term.levels):
                    raise ValueError(f"the input {term.input} has no level {level!r}")
        return self

    @property
    def request_inputs(self) -> tuple[Input, ...]:
        """The declared inputs, and those that the kind adds."""
        return self.inputs

    def refusals(self, patients: Patients) -> Iterator[Refusal]:
        """The rules between inputs. Each value is already within its own range."""
        yield from ()

    @property
    @abstractmethod
    def answer_type(self) -> type[Answer]: ...

    @abstractmethod
    def answer_fields(self, patient: Patients) -> dict[str, Any]:
        """The kind's own fields of `answer_type`, for one accepted patient."""

    @abstractmethod
    def columns(self, patients: Patients) -> Mapping[str, Column]:
        """What scoring a table appends, for accepted patients. NaN is an empty cell."""

    def caution_values(self, patients: Patients) -> Values:
        """What a caution's conditions may name."""
        return patients.values

    @cached_property
    def all_cautions(self) -> tuple[Caution, ...]:
        """The bundle's cautions, and those that the kind adds."""
        return self.cautions

    def cautions_for(self, patients: Patients) -> Iterator[tuple[Caution, Bools | bool]]:
        """Each caution with whom it applies to: a mask, or True for everyone."""
        values = self.caution_values(patients)
        return ((caution, all_hold(caution.when, values)) for caution in self.all_cautions)

    @cached_property
    def hash(self) -> str:
        # Defaults are left out so that a field added by a later release changes no hash.
        content = self.model_dump(
            mode="json", include={"inputs", "parameters"}, exclude_defaults=True
        )
        return digest([self.kind, content])[:16]

    @cached_property
    def reader(self) -> RequestReader:
        return RequestReader(f"{self.id} request", self.request_inputs)

    def accept(self, request: object) -> Patients:
        """One checked patient, from a decoded JSON object. Raises `InputError`."""
        patient = self.reader.read(request)
        if problems := [refusal.problem for refusal in self.refusals(patient) if refusal.rows[0]]:
            raise InputError(problems)
        return patient

    def answer(self, patient: Patients) -> Answer:
        values = scalars(self.caution_values(patient))
        cautions = [each.text for each in self.all_cautions if all_hold(each.when, values)]
        return self.answer_type(
            model=self.id, model_hash=self.hash, cautions=cautions, **self.answer_fields(patient)
        )

    def predict(self, patient: Mapping[str, Any] | None = None, /, **inputs: Any) -> Any:
        """The answer for one patient, as the REST API gives it."""
        request = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
            for name, value in {**(patient or {}), **inputs}.items()
        }
        return self.answer(self.accept(request))

    @property
    def example(self) -> dict[str, Any]:
        """The card's example or, without one, a patient from the middle of each range."""
        if self.card.example:
            return dict(self.card.example)
        return {declared.name: _typical(declared) for declared in self.request_inputs}

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers get the fields alone: cached readers and tables are rebuilt there.
        return type(self).model_validate, (self.model_dump(),)


def _level_terms(part: object) -> Iterator[OneOf]:
    if isinstance(part, OneOf):
        yield part
    elif isinstance(part, Frozen):
        yield from _level_terms([getattr(part, name) for name in type(part).model_fields])
    elif isinstance(part, tuple | list | dict):
        for each in part.values() if isinstance(part, dict) else part:
            if not isinstance(each, float):
                yield from _level_terms(each)


def _typical(declared: Input) -> Any:
    if declared.default is not None:
        return declared.default
    match declared.type:
        case "number":
            middle = (declared.minimum + declared.maximum) / 2
            return round(middle) if declared.integer else middle
        case "choice":
            return declared.values[0]
        case "boolean":
            return False
        case "history":
            return []
