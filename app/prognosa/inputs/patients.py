"""Patients as columns of checked values. One patient is a batch of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from prognosa.arrays import Bools, Column, Floats, Ints


@dataclass(frozen=True)
class History:
    """All that any model uses of each patient's relapses so far."""

    known: Bools
    count: Ints  # 0 where unknown
    first: Floats  # years; NaN without a relapse
    last: Floats

    @classmethod
    def from_lists(cls, histories: Sequence[Sequence[float] | None]) -> Self:
        return cls(
            known=np.array([times is not None for times in histories], dtype=bool),
            count=np.array([len(times or ()) for times in histories], dtype=np.intp),
            first=np.array([min(times) if times else np.nan for times in histories], dtype=float),
            last=np.array([max(times) if times else np.nan for times in histories], dtype=float),
        )

    @classmethod
    def without_relapses(cls, size: int, *, known: bool) -> Self:
        never = np.full(size, np.nan)
        return cls(np.full(size, known), np.zeros(size, dtype=np.intp), never, never)

    @property
    def group(self) -> Ints:
        """0 where it is unknown, 1 without a relapse, and 2 with one."""
        return np.minimum(self.count, 1) + self.known

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.known[rows], self.count[rows], self.first[rows], self.last[rows])


@dataclass(frozen=True)
class Patients:
    """Numbers are floats, yes-or-no answers booleans, and choices arrays of their levels."""

    values: Mapping[str, Column]
    history: History | None = None

    def __getitem__(self, name: str) -> Column:
        return self.values[name]

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, rows: Ints | Bools | slice) -> Self:
        values = {name: column[rows] for name, column in self.values.items()}
        return type(self)(values, self.history and self.history.take(rows))

    def with_values(self, **columns: Column) -> Self:
        return type(self)({**self.values, **columns}, self.history)
