"""Bringing a model up to date on a local cohort."""

from prognosa.validation.recalibration.study import recalibrate as recalibrate
