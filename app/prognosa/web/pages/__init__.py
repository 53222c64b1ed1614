"""The clinician's pages. All of them are made from bundles, and none names a model."""

from prognosa.web.pages.rendering import error_page
from prognosa.web.pages.routes import add_pages

__all__ = ["add_pages", "error_page"]
