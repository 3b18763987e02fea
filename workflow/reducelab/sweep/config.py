"""A sweep's config, as it is typed, made regular and checked against its schema."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import yaml

from reducelab.backends import BACKENDS
from reducelab.catalogue.validation import load_schema, read_yaml, unknown, validate
from reducelab.errors import UserError
from reducelab.layout import CONFIGS

SETTING_TYPES = ["number", "boolean", "string"]  # of a parameter's value


def load_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` over the default config. A key that is given replaces the default's whole."""
    defaults = {"backends": list(BACKENDS), **read_yaml(CONFIGS / "config.yaml")}
    config: dict[str, Any] = _regular({**defaults, **given}, load_schema("config"))
    # A bare name stands for the default experiment of that name.
    shipped = {
        each["name"]: each for each in _regular(defaults, load_schema("config"))["experiments"]
    }
    for k, entry in enumerate(config["experiments"]):
        if isinstance(entry, str):
            if entry not in shipped:
                raise UserError(f"In the config: {unknown('default experiment', entry, shipped)}")
            config["experiments"][k] = shipped[entry]
    validate(config, "config", "the config")
    return config


def _regular(value: Any, schema: Mapping[str, Any]) -> Any:
    """Accept one item for a list, any letter case in a fixed word, and a number as text.

    Snakemake's --config passes every nested value as text.
    """
    if "$ref" in schema:
        schema = load_schema("config")["$defs"][schema["$ref"].rpartition("/")[2]]
    if schema.get("type") == "array":
        items = value if isinstance(value, list) else [] if value is None else [value]
        return [_regular(item, schema["items"]) for item in items]
    if isinstance(value, Mapping):
        known = schema.get("properties", {})
        other = schema.get("additionalProperties") or {}
        return {key: _regular(item, known.get(key, other)) for key, item in value.items()}
    if isinstance(value, str) and "enum" in schema:
        return next((word for word in schema["enum"] if str(word) == value.lower()), value)
    if isinstance(value, str) and schema.get("type") in ("integer", "number", SETTING_TYPES):
        try:
            return int(value) if value.removeprefix("-").isdecimal() else float(value)
        except ValueError:
            return value
    if isinstance(value, str) and schema.get("type") == "boolean":
        return {"true": True, "false": False}.get(value.lower(), value)
    return value


def shareable(config: Mapping[str, Any]) -> str:
    """The config as YAML for the report, with the user's folders left out of every path."""

    def strip(value: Any, key: str) -> Any:
        if isinstance(value, Mapping):
            return {name: strip(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [strip(item, key) for item in value]
        is_path = key in ("kernels", "data", "datasets", "path", "y", "index", "indices")
        return PurePath(value).name if is_path else value

    return yaml.safe_dump(strip(config, ""), sort_keys=False, default_flow_style=None, width=100)
