"""What a card keeps of a validation."""

from prognosa.schema import Frozen


class CalibrationPoint(Frozen):
    predicted: float
    observed: float
    lower: float
    upper: float


class ValidationRow(Frozen):
    at_years: float
    horizon_years: float
    patients: int
    deaths: int
    r2: float | None = None
    auc: float | None = None
    observed_expected: float | None = None
    calibration: tuple[CalibrationPoint, ...] = ()


class ValidationRecord(Frozen):
    cohort: str
    patients: int
    findings: tuple[str, ...] = ()
    rows: tuple[ValidationRow, ...] = ()
