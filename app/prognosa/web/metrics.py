"""Prometheus metrics. Every label comes from a fixed set, so none can hold a patient's data."""

import os
from functools import cache

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        requests = Counter(
            "prognosa_requests",
            "Requests answered.",
            ("method", "route", "model", "status"),
            registry=self._registry,
        )
        seconds = Histogram(
            "prognosa_request_seconds",
            "Time from a request's headers to the end of its answer.",
            ("route", "model"),
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self.batch_rows = Counter(
            "prognosa_batch_rows", "Rows of batches.", ("model", "outcome"), registry=self._registry
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    def observe(self, method: str, route: str, model: str, status: int, seconds: float) -> None:
        self._requests(method, route, model, status).inc()
        self._seconds(route, model).observe(seconds)

    async def expose(self, request: Request) -> Response:
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # each worker counts in files there
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
