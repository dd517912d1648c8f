import json
import re

from podium_api.http import openapi
from podium_api.routes.runs.workers import THIN_ROUTES


def test_the_description_covers_the_thin_routes_and_every_reference_resolves(shared_podium):
    assert "/openapi.json" in shared_podium.http.get(f"{shared_podium.url}/docs").text
    spec = shared_podium.http.get(f"{shared_podium.url}/openapi.json").json()

    for method, path in THIN_ROUTES:
        assert method.lower() in spec["paths"][path + "{name}" if path.endswith("/") else path]
    schemas = spec["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(spec))) <= schemas.keys()
    assert "callbackAfterSeconds" in schemas["TaskResult"]["properties"]


def test_declaring_a_route_makes_no_schema(monkeypatch):
    """Every start declares every route, and few servers are ever asked for the description."""
    monkeypatch.setattr(openapi, "_BODIES", [])
    described = openapi.spec(gives=list[int])
    assert described["responses"][200]["content"] == {"application/json": {}}
