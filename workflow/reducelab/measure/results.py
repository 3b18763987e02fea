"""From what an operation left on the device to the figures in a row."""

from typing import Any

import numpy as np
import xxhash

from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import Array
from reducelab.numerics.error import measure_error
from reducelab.numerics.oracle import exact_cells, exact_total


def finish_partials(partials: Array, cells: int | None) -> Array:
    """Add partials exactly and round once, so that the finish adds no error of its own.

    They are whole copies of the output's `cells`, one after another.
    """
    dtype = partials.dtype.name
    if cells is None or cells == 1:
        return exact_total([[partials]], dtype).rounded(dtype)
    index = np.arange(partials.size, dtype=np.int64) % cells
    return exact_cells([(partials, index)], dtype, cells).rounded(dtype)


def result_hash(result: Array) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(result).view(np.uint8).data)


def as_text(value: Any) -> str:
    """Every digit of an integer, and of a float enough to find its exact value in float64."""
    return str(int(value)) if isinstance(value, np.integer) else repr(float(value))


def accuracy(result: Array, answer: Answer, dtype: str) -> dict[str, Any]:
    error = measure_error(result, answer, dtype)
    return {
        "condition": answer.condition,
        "ulp_error": error.ulp_error,
        "mean_ulp_error": error.mean_ulp_error,
        "rel_error": error.rel_error,
        "wrong_cells": error.wrong_cells,
        "non_finite": error.non_finite,
        "result": as_text(result[error.worst_cell]),
        "exact": as_text(answer.rounded(result.dtype.name)[error.worst_cell]),
        "true_value": float(answer.rounded("float64")[error.worst_cell]),
        "result_hash": result_hash(result),
    }
