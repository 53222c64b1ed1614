"""A checked cohort: one entry per patient, with times in years."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from prognosa.arrays import Bools, Column, Floats, Ints
from prognosa.inputs.declared import Covariate
from prognosa.inputs.patients import History

DAYS_PER_YEAR = 365.25
HALF_DAY = 0.5 / DAYS_PER_YEAR  # the length given to an interval that must have one
FEWEST_FOLLOWED = 20  # no window may end after fewer patients than this remained in follow-up


@dataclass(frozen=True)
class LeftOut:
    """Patients who are not in the cohort, and why."""

    reason: str
    patients: int
    rows: tuple[int, ...]  # the first few, numbered as in the file


def _regroup(owner: Ints, patients: Ints) -> tuple[Ints, Ints]:
    """For sorted `owner`: the entries of each listed patient, and her position in the list."""
    first = np.searchsorted(owner, patients)
    counts = np.searchsorted(owner, patients, side="right") - first
    position = np.repeat(np.arange(len(patients)), counts)
    return np.arange(len(position)) + (first - np.cumsum(counts) + counts)[position], position


@dataclass(frozen=True)
class Relapses:
    """Relapses, and the spans of time in which they were recorded, sorted by patient and time.

    Where only the first is recorded, a patient's one span ends at it. Adjoining spans are merged.
    """

    recorded: Literal["first", "all"]
    patient: Ints
    time: Floats
    span_patient: Ints
    span_start: Floats
    span_stop: Floats

    def take(self, patients: Ints) -> Self:
        events, patient = _regroup(self.patient, patients)
        spans, span_patient = _regroup(self.span_patient, patients)
        start, stop = self.span_start[spans], self.span_stop[spans]
        return type(self)(self.recorded, patient, self.time[events], span_patient, start, stop)


@dataclass(frozen=True)
class Cohort:
    entry: Floats  # 0 unless she came under observation later
    time: Floats  # death or censoring
    death: Bools
    cancer_death: Bools | None
    relapses: Relapses | None
    inputs: Mapping[str, Covariate]
    values: Mapping[str, Column]
    left_out: tuple[LeftOut, ...] = ()

    def __len__(self) -> int:
        return len(self.time)

    def take(self, patients: Ints) -> Self:
        """The listed patients, whole. One listed twice becomes two, as a bootstrap needs."""
        return replace(
            self,
            entry=self.entry[patients],
            time=self.time[patients],
            death=self.death[patients],
            cancer_death=None if self.cancer_death is None else self.cancer_death[patients],
            relapses=self.relapses and self.relapses.take(patients),
            values={name: column[patients] for name, column in self.values.items()},
        )

    def with_length(self) -> Self:
        """Follow-up that ends on the day it began lasts half a day, so that a death then counts."""
        time = np.where(self.time > self.entry, self.time, self.entry + HALF_DAY)
        return replace(self, time=time)

    def history_at(self, years: float | Floats) -> History:
        """Relapses up to and including `years`, which may differ by patient.

        One whose relapse follow-up ended earlier is not known to have relapsed: she has none.
        """
        size = len(self)
        if self.relapses is None:
            return History.without_relapses(size, known=False)
        patient, time = self.relapses.patient, self.relapses.time
        so_far = time <= np.broadcast_to(years, size)[patient]
        count = np.bincount(patient[so_far], minlength=size)
        end = np.cumsum(count)
        times = np.append(time[so_far], np.nan)
        first = times[np.where(count > 0, end - count, -1)]
        return History(np.full(size, True), count, first, times[np.where(count > 0, end - 1, -1)])

    @property
    def follow_up_years(self) -> float:
        """The last time, to a hundredth of a year, with enough patients still followed."""
        times = np.sort(self.time)
        followed = len(times) - np.searchsorted(times, times)
        followed -= len(times) - np.searchsorted(np.sort(self.entry), times, side="right")
        return float(np.floor(100 * times[followed >= FEWEST_FOLLOWED].max(initial=0)) / 100)
