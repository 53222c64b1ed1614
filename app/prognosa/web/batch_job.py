"""What the serving process and the batch process send each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from prognosa.bundle.model import Model


@dataclass(frozen=True)
class Job:
    model: Model
    source: Path
    target: Path  # its ending gives the format; with .json the source is a JSON array
    fields: Mapping[str, str]  # values for all rows, and settings for reading the table
    most_rows: int


@dataclass(frozen=True)
class Tally:
    rows: int
    failed: int
    notes: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()  # each reason, with its first rows
