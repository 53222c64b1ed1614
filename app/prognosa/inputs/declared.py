"""Declared inputs. The REST schema, the form, table columns and messages all come from these."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from prognosa.arrays import Bools, Floats
from prognosa.schema import Frozen

MOST_RELAPSES = 200

Section = Literal["patient", "treatment", "timing"]


class _Input(Frozen):
    """An input without a `default` is required."""

    name: str = Field(min_length=1)
    label: str
    hint: str = ""
    section: Section = "patient"


class NumberInput(_Input):
    type: Literal["number"] = "number"
    unit: str = ""
    minimum: float
    maximum: float
    above_minimum: bool = False  # the minimum itself is refused
    integer: bool = False
    default: float | None = None

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError(f"the minimum of {self.name} is above its maximum")
        if self.default is not None and not self.accepts(np.array([self.default]))[0]:
            raise ValueError(f"the default of {self.name} {self.requirement}")
        return self

    @property
    def requirement(self) -> str:
        number = "a whole number" if self.integer else "a number"
        span = "above {:g} and up to {:g}" if self.above_minimum else "from {:g} to {:g}"
        return f"must be {number} {span.format(self.minimum, self.maximum)}"

    def accepts(self, values: Floats) -> Bools:
        within = (values > self.minimum) if self.above_minimum else (values >= self.minimum)
        within &= values <= self.maximum
        return within & (values == np.round(values)) if self.integer else within


class Level(Frozen):
    value: int | str
    label: str


class ChoiceInput(_Input):
    type: Literal["choice"] = "choice"
    levels: tuple[Level, ...] = Field(min_length=1)
    default: int | str | None = None

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len(set(self.values)) < len(self.values) or len(set(map(type, self.values))) > 1:
            raise ValueError(f"the levels of {self.name} must differ, and be all text or numbers")
        if self.default is not None and self.default not in self.values:
            raise ValueError(f"the default of {self.name} {self.requirement}")
        return self

    @property
    def values(self) -> tuple[int | str, ...]:
        return tuple(level.value for level in self.levels)

    @property
    def requirement(self) -> str:
        return f"must be one of: {', '.join(map(str, self.values))}"


class BooleanInput(_Input):
    type: Literal["boolean"] = "boolean"
    default: bool | None = None

    @property
    def requirement(self) -> str:
        return "must be true or false"


class HistoryInput(_Input):
    """Relapse times. Always required, because "no relapse" and "unknown" are different answers."""

    type: Literal["history"] = "history"
    default: None = None

    @property
    def requirement(self) -> str:
        return (
            f"must be a list of up to {MOST_RELAPSES} times in years, none negative; "
            "[] for none, or null for unknown"
        )


Covariate = Annotated[NumberInput | ChoiceInput | BooleanInput, Field(discriminator="type")]
Input = Annotated[
    NumberInput | ChoiceInput | BooleanInput | HistoryInput, Field(discriminator="type")
]


class InputHints(Frozen):
    """A recipe's `[inputs.NAME]` table. What it leaves out is taken from the cohort."""

    label: str | None = None
    hint: str = ""
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None
    integer: bool | None = None
    levels: tuple[int | str, ...] | None = None  # the first is the reference level
