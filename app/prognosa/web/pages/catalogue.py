"""Which models answer which clinical question, and what the others say of the same patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from prognosa.bundle.card import Question
from prognosa.bundle.model import Answer, Model
from prognosa.errors import InputError
from prognosa.web.pages.fields import Field, as_entry, form_fields, meaning

MOST_VARIANTS = 3  # of one alternative, where it asks something that this form does not
MOST_ALTERNATIVES = 6

QUESTIONS: dict[Question, tuple[str, str]] = {
    "after_surgery": ("Just after surgery", "What is her outlook, and what would treatment add?"),
    "well_at_follow_up": ("Well at follow-up", "Years on, what is her outlook now?"),
    "after_relapse": ("After a relapse", "How does a relapse change the risk?"),
    "advanced_disease": ("Advanced disease", "How long have patients like this one lived?"),
    "radiotherapy": ("Radiotherapy side effects", "How likely is late harm?"),
}


@dataclass(frozen=True)
class Calculator:
    model: Model
    fields: dict[str, Field]


@dataclass(frozen=True)
class Topic:
    title: str
    question: str
    recommended: list[Model]
    others: list[Model]


@dataclass(frozen=True)
class Alternative:
    """Another model's answer or, where it refuses this patient, its reason."""

    model: Model
    assumed: str  # answers to what it alone asks
    unused: list[str]  # labels of what was entered and it does not ask
    answer: Answer | None
    refusal: str = ""


class Catalogue:
    def __init__(self, models: Mapping[str, Model]) -> None:
        self.calculators = {id_: Calculator(m, form_fields(m)) for id_, m in models.items()}
        self._models = list(models.values())

    def recommended(self, question: Question) -> list[Model]:
        return [model for model in self._models if question in model.card.recommended_for]

    def topics(self) -> Iterator[Topic]:
        for question, (title, asked) in QUESTIONS.items():
            first = self.recommended(question)
            others = [
                model
                for model in self._models
                if question in model.card.questions and question not in model.card.recommended_for
            ]
            if first or others:
                yield Topic(title, asked, first, others)
        if rest := [m for m in self._models if not (m.card.questions or m.card.recommended_for)]:
            yield Topic("Other calculators", "Further models on this service.", [], rest)

    def alternatives(self, model: Model, request: Mapping[str, Any]) -> list[Alternative]:
        """From the models that answer the same question in the same form."""
        others = [
            other
            for other in self._models
            if other is not model
            and other.answer_type is model.answer_type
            and set(other.card.questions) & set(model.card.questions)
        ]
        found = (each for other in others for each in self._ask(other, model, request))
        return list(islice(found, MOST_ALTERNATIVES))

    def _ask(self, other: Model, model: Model, request: Mapping[str, Any]) -> Iterator[Alternative]:
        fields, shared = self.calculators[other.id].fields, shared_request(model, request, other)
        unused = [
            declared.label
            for declared in model.request_inputs
            if declared.name not in shared
            and request.get(declared.name, declared.default) != declared.default
        ]
        lacking = [d for d in other.request_inputs if d.name not in shared and d.default is None]
        levels = [
            (False, True) if d.type == "boolean" else getattr(d, "values", ()) for d in lacking
        ]
        variants = list(islice(product(*levels), MOST_VARIANTS + 1))
        for values in variants if len(variants) <= MOST_VARIANTS else ():
            added = {declared.name: value for declared, value in zip(lacking, values, strict=True)}
            assumed = ", ".join(
                f"{fields[name].label}: {fields[name].words(as_entry(value))}"
                for name, value in added.items()
            )
            try:
                yield Alternative(
                    other, assumed, unused, other.answer(other.accept(shared | added))
                )
            except InputError as error:
                first = error.problems[0]
                yield Alternative(
                    other, "", [], None, f"{fields[first.field].label} {first.message}"
                )
                return


def shared_request(model: Model, request: Mapping[str, Any], other: Model) -> dict[str, Any]:
    """The part of a request to `model` that means the same to `other`."""
    asked = {meaning(declared) for declared in other.request_inputs}
    return {
        declared.name: request[declared.name]
        for declared in model.request_inputs
        if declared.name in request and meaning(declared) in asked
    }
