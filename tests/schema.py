"""Holds the JSON of every command that a test runs to the published schema."""

import functools
import json
from pathlib import Path

import jsonschema


def _closed(part):
    """The published schema leaves room for later fields. Here, a field that it does not list is a fault."""
    return part | {"additionalProperties": False} if "required" in part and "properties" in part else part


SCHEMA = json.loads((Path(__file__).parent.parent / "docs/schema.json").read_text(), object_hook=_closed)


@functools.cache
def _validator(name):
    return jsonschema.Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{name}"})


def check(args, printed):
    command = next((word for word in args if word in SCHEMA["$defs"]), "error")
    if not _validator("error").is_valid(printed):
        _validator(command).validate(printed)
