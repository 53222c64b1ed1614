"""The model card: whom a model describes, how it was made, and how far to trust it."""

from typing import Literal

from pydantic import JsonValue

from prognosa.bundle.validation_record import ValidationRecord
from prognosa.schema import Frozen

Question = Literal[
    "after_surgery", "well_at_follow_up", "after_relapse", "advanced_disease", "radiotherapy"
]


class Coefficient(Frozen):
    """A row of the card's table, for reading. Predictions use the bundle's parameters."""

    part: str  # "relapse", "death", "ER-positive", ...
    term: str
    estimate: float
    se: float | None = None
    is_log_hazard_ratio: bool = True


class FitRecord(Frozen):
    patients: int
    deaths: int
    relapses: int | None = None
    left_out: dict[str, int] = {}  # patients, by reason
    statistics: dict[str, JsonValue] = {}
    notes: tuple[str, ...] = ()


class Wording(Frozen):
    """The nouns of a model's pages."""

    patients: str = "patients"
    relapse: str = "relapse"
    origin: str = "diagnosis"  # when time starts
    event: str = "death"


class Card(Frozen):
    title: str
    summary: str = ""
    questions: tuple[Question, ...] = ()  # where the home page lists it
    recommended_for: tuple[Question, ...] = ()
    population: str = ""
    not_for: str = ""
    era: str = ""
    endpoint: str = ""
    sources: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    wording: Wording = Wording()
    example: dict[str, JsonValue] = {}  # a made-up request that the model accepts
    coefficients: tuple[Coefficient, ...] = ()
    fit: FitRecord | None = None
    validation: tuple[ValidationRecord, ...] = ()
    changes: tuple[str, ...] = ()  # what was done to it after fitting, such as a recalibration
