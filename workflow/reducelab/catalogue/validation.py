"""Checking a config or a manifest against its schema, with one message that names the mistake."""

import difflib
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import ValidationError, best_match

from reducelab.catalogue.languages import LANGUAGES
from reducelab.errors import UserError
from reducelab.layout import SCHEMAS
from reducelab.ops import OPS

NUMERIC = ("integer", "number", ["number", "boolean", "string"])  # the last is a parameter's type


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML lets a key silently replace an earlier one. A merged key lies outside the node."""
        own = [k for k, _ in node.value if k.start_mark.index >= node.start_mark.index]
        names = [key.value for key in own]
        if twice := next((k for at, k in enumerate(own) if k.value in names[:at]), None):
            raise yaml.YAMLError(
                f"`{twice.value}` is there again on line {twice.start_mark.line + 1}."
            )
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), Loader=_Loader)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


def unknown(what: str, name: object, choices: Iterable[object]) -> str:
    """Say that `name` is not one of `choices`, and which was probably meant."""
    known = sorted(map(str, choices))
    folded = {each.lower(): each for each in known}
    close = [folded[each] for each in difflib.get_close_matches(str(name).lower(), folded, n=1)]
    advice = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(known)}."
    return f"unknown {what} '{name}'. {advice}"


@cache
def load_schema(name: str) -> dict[str, Any]:
    """A schema, with the lists that are registered in the code filled in."""
    schema: dict[str, Any] = read_yaml(SCHEMAS / f"{name}.schema.yaml")
    schema["$defs"]["backend"] = {"enum": list(LANGUAGES)}
    schema["$defs"]["op"] = {"enum": list(OPS)}
    if experiments := schema["properties"].get("experiments"):
        for axis in (axis for op in OPS.values() for axis in op.axes):
            items = {"enum": list(axis.choices)} if axis.choices else schema["$defs"][axis.kind]
            values = {"type": "array", "minItems": 1, "items": items}
            experiments["items"]["properties"][axis.key] = values
    if section := schema["$defs"].get("section"):
        schema["properties"] |= dict.fromkeys(LANGUAGES, section)
    return schema


def regular(value: Any, name: str, schema: Mapping[str, Any] | None = None) -> Any:
    """Accept one item for a list, any letter case in a fixed word, and a number as text.

    Snakemake's --config passes every nested value as text, and YAML 1.1 takes 1e-3 for text.
    """
    schema = load_schema(name) if schema is None else schema
    if "$ref" in schema:
        schema = load_schema(name)["$defs"][schema["$ref"].rpartition("/")[2]]
    if schema.get("type") == "array":
        items = value if isinstance(value, list) else [] if value is None else [value]
        return [regular(item, name, schema["items"]) for item in items]
    if isinstance(value, Mapping):
        known = schema.get("properties", {})
        other = schema.get("additionalProperties") or {}
        return {key: regular(item, name, known.get(key, other)) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if "enum" in schema:
        return next((word for word in schema["enum"] if str(word) == value.lower()), value)
    if schema.get("type") in NUMERIC and not value.lstrip("+-").isalpha():  # INFINITY is a name
        with suppress(ValueError):
            return int(value) if value.removeprefix("-").isdecimal() else float(value)
    truths = {"true": True, "false": False} if schema.get("type") == "boolean" else {}
    return truths.get(value.lower(), value)


@cache
def _validator(schema: str) -> Draft202012Validator:
    return Draft202012Validator(load_schema(schema))


def validate(document: Any, schema: str, origin: str) -> None:
    errors = list(_validator(schema).iter_errors(document))
    # A misspelt key also makes a required one missing; the misspelling is the cause.
    error = best_match([e for e in errors if e.validator == "additionalProperties"] or errors)
    if error is not None:
        place = error.json_path.removeprefix("$").removeprefix(".")
        raise UserError(f"In {origin}{f', at {place}' if place else ''}: {_explain(error)}")


def _explain(error: ValidationError) -> str:
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "additionalProperties":
        key = next(key for key in instance if key not in schema["properties"])
        return unknown("key", key, schema["properties"])
    if error.validator == "enum":
        return unknown("value", instance, schema["enum"])
    if error.validator == "pattern" and "description" in schema:
        return f"'{instance}' is not {schema['description']}."
    return f"{error.message}."
