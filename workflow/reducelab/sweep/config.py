"""A sweep's config, as it is typed, made regular and checked against its schema."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import yaml

from reducelab.backends import BACKENDS
from reducelab.catalogue.validation import read_yaml, regular, unknown, validate
from reducelab.errors import UserError
from reducelab.layout import CONFIGS


def load_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` over the default config. A key that is given replaces the default's whole."""
    defaults = {"backends": list(BACKENDS), **read_yaml(CONFIGS / "config.yaml")}
    config: dict[str, Any] = regular({**defaults, **given}, "config")
    # A bare name stands for the default experiment of that name.
    shipped = {each["name"]: each for each in regular(defaults, "config")["experiments"]}
    for k, entry in enumerate(config["experiments"]):
        if isinstance(entry, str):
            if entry not in shipped:
                raise UserError(f"In the config: {unknown('default experiment', entry, shipped)}")
            config["experiments"][k] = shipped[entry]
    validate(config, "config", "the config")
    return config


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
