"""The JSON Schema of what Hajer writes. `python -m hajer.payload.schema` prints it."""

import json
from typing import Any

from hajer.payload.model import Payload
from hajer.payload.shapes import JSON_TYPES, Shape, shape_of


def json_schema() -> dict[str, Any]:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Hajer eval run, version 1"}
    return head | _schema(shape_of(Payload))


def _schema(shape: Shape) -> dict[str, Any]:
    name = JSON_TYPES[shape.kind]
    schema: dict[str, Any] = {"type": [name, "null"] if shape.nullable else name}
    if shape.choices:
        schema["enum"] = list(shape.choices)
    if shape.pattern:
        schema["pattern"] = shape.pattern
    if shape.item:
        schema["items"] = _schema(shape.item)
    if shape.fields:
        schema["properties"] = {key: _schema(field) for key, field in shape.fields.items()}
        schema["required"] = list(shape.fields)
        schema["additionalProperties"] = False
    return schema


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
