"""The confusion matrix at a threshold, and the figures that follow from it."""

import math
from dataclasses import dataclass
from typing import Self

from prognosa.arrays import Bools, Floats
from prognosa.schema import Frozen


class Costs(Frozen):
    """What each verdict costs. The defaults are those of the RILA study."""

    true_positive: float = 0
    false_negative: float = 2
    false_positive: float = 1
    true_negative: float = -1

    @property
    def in_words(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {cost:g}" for name, cost in self)


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if abs(part + rest) > 1e-12 else math.nan


@dataclass(frozen=True)
class Confusion:
    """Counts or shares of patients. A figure with nobody to describe is NaN."""

    true_positive: float
    false_negative: float
    false_positive: float
    true_negative: float

    @classmethod
    def tally(cls, positive: Bools, cases: Floats | Bools, controls: Floats | Bools) -> Self:
        """From each patient's weight as a case and as a control."""
        cells = cases[positive], cases[~positive], controls[positive], controls[~positive]
        return cls(*(float(cell.sum()) for cell in cells))

    @property
    def sensitivity(self) -> float:
        return _share(self.true_positive, self.false_negative)

    @property
    def specificity(self) -> float:
        return _share(self.true_negative, self.false_positive)

    @property
    def ppv(self) -> float:
        return _share(self.true_positive, self.false_positive)

    @property
    def npv(self) -> float:
        return _share(self.true_negative, self.false_negative)

    def expected_cost(self, costs: Costs) -> float:
        total = (
            self.true_positive * costs.true_positive
            + self.false_negative * costs.false_negative
            + self.false_positive * costs.false_positive
            + self.true_negative * costs.true_negative
        )
        cases = self.true_positive + self.false_negative
        return total / (cases + self.false_positive + self.true_negative)
