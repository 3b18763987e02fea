"""The names that a manifest's expressions may use, checked before anything runs."""

import re
from collections.abc import Iterator, Mapping
from keyword import iskeyword
from typing import Any

from reducelab.catalogue.expressions import FUNCTIONS
from reducelab.catalogue.validation import unknown
from reducelab.catalogue.variants import Variant
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops.problem import Problem

GIVEN = ("itemsize", "accsize", "indexsize", "cpu", "units", "max_block", "local_bytes")
OF_THE_LAUNCH = ("block", "grid", "resident")
# The keys, at any depth, that hold an expression, or a list or a map of them.
EXPRESSIONS = (
    "that",
    "let",
    "defines",
    "block",
    "grid",
    "when",
    "scalar",
    "local",
    "count",
    "partials",
)
_NAME = re.compile(r"""(?<![\w.])[A-Za-z_]\w*|"[^"]*"|'[^']*'""")


def check_names(variant: Variant, problem: Problem) -> None:
    """Raises UserError for a name that would be unknown on every device."""
    manifest = variant.manifest
    known = {
        *GIVEN,
        *FUNCTIONS,
        *DTYPES,
        *problem.sizes(),
        *variant.values,
        *manifest.get("let", ()),
    }
    for key, value in manifest.items():
        early = key in ("let", "requires")
        if early or (key != "parameters" and not variant.launch_script):  # which may add names
            choices = known if early else {*known, *OF_THE_LAUNCH}
            for name in _names(value, key in EXPRESSIONS):
                if name not in choices:
                    mistake = unknown("name", name, choices)
                    raise UserError(f"In the kernel.yaml of {variant.name}, at {key}: {mistake}")


def _names(value: Any, expression: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            # A buffer's own name is no key of ours.
            yield from _names(
                each, expression or (key in EXPRESSIONS and not isinstance(each, Mapping))
            )
    elif isinstance(value, list):
        for each in value:
            yield from _names(each, expression)
    elif expression and isinstance(value, str):
        yield from (w for w in _NAME.findall(value) if w.isidentifier() and not iskeyword(w))
