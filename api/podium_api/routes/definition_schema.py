"""The JSON Schemas of definitions, for editors."""

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.exchange import json_response
from podium_api.openapi import spec
from podium_engine.model.payload import JsonObject
from podium_engine.plan.definition_schema import Kind, definition_schema

router = APIRouter(tags=["metadata"])


@router.get("/podium/definition-schema", **spec(gives=JsonObject))
async def get_definition_schema(kind: Kind = "workflow") -> Response:
    """The JSON Schema of a workflow or task definition, or of a list of them. Editors take its address as `$schema`."""
    return json_response(definition_schema(kind))
