"""The clinician's pages."""

from collections.abc import Mapping

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from prognosa.bundle.model import Model


def add_pages(app: FastAPI, models: Mapping[str, Model]) -> None:
    app.mount("/static", StaticFiles(packages=[("prognosa.static", "")]), name="static")
