"""The OpenAPI document's route, and Swagger UI from this service's own files."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from prognosa.web.openapi import openapi_document

_ASSETS = Path(str(files("prognosa.static")), "api_docs")


def add_docs(app: FastAPI) -> None:
    # Built on first use, which keeps it out of the time to start.
    app.openapi = cache(lambda: openapi_document(app.state.models, app.state.settings))  # type: ignore[method-assign]

    def document(request: Request) -> Response:
        return JSONResponse(app.openapi())

    async def page(request: Request) -> Response:
        return FileResponse(_ASSETS / "index.html")

    app.add_route("/openapi.json", document)
    app.add_route("/docs", page)
    app.mount("/docs/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.mount("/docs", StaticFiles(directory=_ASSETS))
