"""The REST operations for one patient. Plain routes, as each model checks its own request."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field, JsonValue
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from prognosa.bundle.card import Card
from prognosa.bundle.model import Model
from prognosa.inputs.declared import Input
from prognosa.schema import Frozen
from prognosa.web.decoding import decode

JSON = "application/json"
MODELS = "/api/v1/models"


class ModelSummary(Frozen):
    id: str
    kind: str
    model_hash: str
    title: str
    summary: str


class ModelList(Frozen):
    models: list[ModelSummary]


class ModelDescription(Frozen):
    id: str
    kind: str
    model_hash: str
    card: Card
    inputs: tuple[Input, ...]
    input_schema: dict[str, JsonValue] = Field(description="A request's JSON Schema.")
    example: dict[str, JsonValue] = Field(description="A made-up patient's request.")


def requested_model(request: Request) -> Model:
    models: Mapping[str, Model] = request.app.state.models
    if (model := models.get(request.path_params["id"])) is None:
        raise HTTPException(404, f"There is no such model. The models are: {', '.join(models)}.")
    return model


def media_type(request: Request) -> str:
    return request.headers.get("content-type", JSON).partition(";")[0].strip().lower()


async def json_body(request: Request) -> Any:
    if media_type(request) != JSON:
        raise HTTPException(415, f"Send JSON, with the header `Content-Type: {JSON}`.")
    return decode(await request.body())


def respond(content: BaseModel) -> Response:
    return Response(content.__pydantic_serializer__.to_json(content), media_type=JSON)


async def health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def list_models(request: Request) -> Response:
    summaries = [
        ModelSummary(
            id=model.id,
            kind=model.kind,
            model_hash=model.hash,
            title=model.card.title,
            summary=model.card.summary,
        )
        for model in request.app.state.models.values()
    ]
    return respond(ModelList(models=summaries))


async def describe_model(request: Request) -> Response:
    model = requested_model(request)
    description = ModelDescription(
        id=model.id,
        kind=model.kind,
        model_hash=model.hash,
        card=model.card,
        inputs=model.request_inputs,
        input_schema=model.reader.json_schema(),
        example=model.example,
    )
    return respond(description)


async def predict(request: Request) -> Response:
    # On the event loop: an answer costs less than the hand-over to a thread would.
    model = requested_model(request)
    return respond(model.answer(model.accept(await json_body(request))))


def add_api(app: FastAPI) -> None:
    app.add_route(MODELS + "/{id}/predict", predict, ["POST"])  # first, as routes are tried in turn
    app.add_route("/healthz", health)
    app.add_route(MODELS, list_models)
    app.add_route(MODELS + "/{id}", describe_model)
