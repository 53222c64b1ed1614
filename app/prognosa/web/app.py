"""The service as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from prognosa.kinds.storage import load_models
from prognosa.web import api
from prognosa.web.batches import Batches, batch
from prognosa.web.compare import compare
from prognosa.web.docs import add_docs
from prognosa.web.gateway import Gateway
from prognosa.web.metrics import Metrics
from prognosa.web.pages import add_pages
from prognosa.web.problems import add_problems
from prognosa.web.settings import Settings


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with app.state.batches.process.in_service():
        yield


def create_app(settings: Settings | None = None) -> FastAPI:
    """Raises `BundleError` if any bundle cannot be served."""
    settings = settings or Settings()
    models, metrics = load_models(settings.models), Metrics()
    app = FastAPI(
        lifespan=_lifespan,
        openapi_url=None,
        redirect_slashes=False,  # a redirect would name the address behind the proxy
        # FastAPI's own telemetry records URLs and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings, app.state.models, app.state.metrics = settings, models, metrics
    app.state.batches = Batches(settings, metrics)
    app.add_route(api.PREDICT, api.predict, ["POST"])
    app.add_route("/api/v1/models/{id}/batch", batch, ["POST"])
    app.add_route("/api/v1/models/{id}", api.describe_model)
    app.add_route("/api/v1/models", api.list_models)
    app.add_route("/api/v1/compare", compare, ["POST"])
    app.add_route("/healthz", api.health)
    app.add_route("/metrics", metrics.expose)
    add_docs(app)
    add_pages(app, models)
    add_problems(app)
    app.add_middleware(Gateway, service=app)
    return app
