"""Why a kernel with sound logic missed the correctly rounded answer, if rounding is why."""

import math
from dataclasses import dataclass

import numpy as np

from reducelab.diagnose import cures
from reducelab.diagnose.findings import Finding, Number, figure
from reducelab.diagnose.rig import Outcome
from reducelab.diagnose.setup import Setup
from reducelab.numerics.answer import Answer
from reducelab.numerics.bounds import spacing, worst_case
from reducelab.numerics.dtypes import Array
from reducelab.numerics.floats import FLOAT_FORMATS, FloatFormat
from reducelab.ops.inputs import Input

ILL_CONDITIONED = 100
STALLED_ULPS = 16


@dataclass(frozen=True)
class Terms:
    """The terms of one cell, in outline."""

    count: int  # those that are not zero
    magnitude: float  # the sum of their absolute values
    absorbed: int  # those too small to move a given total
    subnormal: float  # the magnitude of those that the type may flush


def survey(data: Input, cell: int, form: FloatFormat, total: float) -> Terms:
    count = absorbed = 0
    magnitude = subnormal = 0.0
    half_step = spacing(total, form) / 2
    for chunk in data.chunks():
        with np.errstate(all="ignore"):
            terms = np.abs(chunk["x"].astype(np.float64))
            tiny = terms < 2.0**form.min_exponent
            if "y" in chunk:
                other = np.abs(chunk["y"].astype(np.float64))
                terms *= other
                tiny |= np.minimum(terms, other) < 2.0**form.min_exponent
            mine = (terms != 0) & (chunk["index"] == cell if "index" in chunk else True)
            count += int(mine.sum())
            magnitude += float(terms[mine].sum())
            absorbed += int((mine & (terms <= half_step)).sum())
            subnormal += float(terms[mine & tiny].sum())
    return Terms(count, magnitude, absorbed, subnormal)


def as_number(cells: Array, cell: int, setup: Setup) -> Number:
    if setup.result.is_float:
        return float(cells[cell])
    return int(cells.astype(setup.result.dtype)[cell])


def wrapping(setup: Setup, answer: Answer, cell: int) -> Finding | None:
    """For an answer that is right by the rules of its type, and still not the true total."""
    true, held = answer.fraction(cell), as_number(answer.rounded(setup.result.held_as), cell, setup)
    if not setup.result.is_float and true != held:
        message = f"The true total, {figure(int(true))}, does not fit {setup.result} and wraps."
        return Finding("overflow", message, cures.WIDEN_INTEGER)
    if math.isinf(held) and not isinstance(true, float):
        return Finding(
            "overflow", f"The true total is too large for {setup.result}.", cures.WIDEN_RANGE
        )
    return None


def causes(
    setup: Setup, data: Input, answer: Answer, result: Array, cell: int, outcome: Outcome
) -> list[Finding] | None:
    """None if rounding cannot explain the result."""
    rounded = answer.rounded(setup.result.held_as)
    if not setup.result.is_float and (result.astype(np.int32) == rounded.astype(np.int32)).all():
        message = "A 32-bit term, product or partial wraps before it reaches the 64-bit total."
        return [Finding("overflow", message, cures.WIDEN_INTEGER)]
    if setup.narrowest is None:
        return None
    name, form = setup.narrowest, FLOAT_FORMATS[setup.narrowest]
    got, exact = float(result[cell]), float(answer.rounded("float64")[cell])
    total = abs(got) if setup.bins else outcome.peak
    terms = survey(data, cell, form, total)
    if not math.isfinite(got) and not terms.magnitude <= form.largest / 2:
        message = f"A partial sum or a term passes {form.largest:.5g}, the largest {name}."
        return [Finding("overflow", message, cures.WIDEN_RANGE)]
    error = abs(got - exact)
    if math.isinf(exact) and not answer.special[cell]:
        return []
    if not error <= worst_case(terms.count, terms.magnitude, form) + terms.subnormal:
        return None
    found = []
    if terms.subnormal >= error / 2 and (got == 0 or error > terms.count * form.smallest):
        message = f"Terms below {2.0**form.min_exponent:.3g} are subnormal in {name}, and are lost."
        found.append(Finding("flush-to-zero", message, cures.SUBNORMALS))
    elif (
        abs(got) < abs(exact)
        and error > STALLED_ULPS * spacing(exact, form)
        and terms.absorbed * spacing(total, form) >= error
        and 2 * terms.absorbed >= terms.count
    ):
        message = (
            f"The total stalls: at {figure(total)}, {name} values are "
            f"{figure(spacing(total, form))} apart, so adding a term of half that or less "
            "changes nothing."
        )
        found.append(Finding("stagnation", message, cures.WIDEN))
    condition = terms.magnitude / abs(exact) if exact else math.inf
    if condition >= ILL_CONDITIONED and error > 2 * spacing(exact, form):
        ratio = (
            f"{condition:.2g} times the total" if exact else "more than the total, which is zero"
        )
        message = f"The terms cancel: their magnitudes add up to {ratio}, and so do their errors."
        found.append(Finding("cancellation", message, cures.CANCELLATION))
    return found


def order_dependence(setup: Setup, outcome: Outcome, atomics: bool) -> Finding | None:
    if len(outcome.results) > 1:
        message = (
            f"{outcome.runs} launches gave {len(outcome.results)} different answers: each addition "
            "rounds, and their order is not fixed."
        )
        return Finding("order-dependent", message, cures.FIXED_ORDER)
    if atomics and setup.result.is_float and setup.threads > 1:
        message = (
            f"No difference in {outcome.runs} launches on this device, but the order of atomics "
            "is not fixed, so the last digits may change."
        )
        return Finding("order-dependent", message, cures.FIXED_ORDER, basis="suspected")
    return None
