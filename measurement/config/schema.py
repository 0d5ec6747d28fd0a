"""The JSON Schema of measurement.yml, for editors."""

from importlib import import_module
from typing import Any

from pydantic.json_schema import models_json_schema

from measurement.config.project import Config
from measurement.config.roles import ROLES
from measurement.studies import KINDS

FILE_NAME = "measurement.schema.json"


def json_schema() -> dict[str, Any]:
    specs = {kind: import_module(f"measurement.studies.{kind}.spec").Spec for kind in KINDS}
    references, schema = models_json_schema(
        [(each, "validation") for each in (Config, *specs.values())]
    )
    definitions = _as_written(schema["$defs"])
    by_kind = [
        {"if": {"properties": {"kind": {"const": kind}}}, "then": references[spec, "validation"]}
        for kind, spec in specs.items()
    ]
    definitions["StudySpec"] = {
        "properties": {"kind": {"enum": KINDS}},
        "required": ["kind"],
        "allOf": by_kind,
    }
    definitions["Source"]["properties"]["role"] = {"enum": list(ROLES)}
    definitions["Condition"] = {"anyOf": [definitions["Condition"], {"not": {"type": "object"}}]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Config"),
        "$defs": definitions,
    }


def _as_written(node: Any) -> Any:
    """An editor takes the arm `07` for a number, where the product reads it as text."""
    if isinstance(node, list):
        return [_as_written(each) for each in node]
    if not isinstance(node, dict):
        return node
    own = {name: _as_written(each) for name, each in node.items()}
    if own.get("type") == "string" and not own.keys() & {"enum", "const", "format"}:
        own["type"] = ["string", "number", "boolean"]
    elif own.pop("or_one", False):
        return {"anyOf": [own, own["items"]]}
    return own
