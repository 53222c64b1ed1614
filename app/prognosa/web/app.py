"""The service as an ASGI application."""

from fastapi import FastAPI

from prognosa.kinds.storage import load_models
from prognosa.web.api import add_api
from prognosa.web.gateway import Gateway
from prognosa.web.metrics import Metrics
from prognosa.web.pages import add_pages
from prognosa.web.problems import add_problems
from prognosa.web.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    """Raises `BundleError` if any bundle cannot be served."""
    settings = settings or Settings()
    models, metrics = load_models(settings.models), Metrics()
    app = FastAPI(
        root_path=settings.root_path,
        openapi_url=None,
        redirect_slashes=False,  # a redirect would name the address behind the proxy
        # FastAPI's own telemetry records URLs and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings, app.state.models, app.state.metrics = settings, models, metrics
    add_api(app)
    app.add_route("/metrics", metrics.expose)
    add_pages(app, models)
    add_problems(app)
    app.add_middleware(Gateway, service=app)
    return app
