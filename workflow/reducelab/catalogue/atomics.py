"""The kinds of atomic add that the architecture matrix asks about."""

from typing import Any

from reducelab.catalogue.validation import read_yaml
from reducelab.layout import KERNELS

ATOMICS = KERNELS / "harness" / "atomics"


def atomic_kinds() -> dict[str, dict[str, Any]]:
    kinds: dict[str, dict[str, Any]] = read_yaml(ATOMICS / "kinds.yaml")
    return kinds
