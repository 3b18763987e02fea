"""The generated datasets, by name: `normal`, `constant:0.1`, `values:2^40,1,-2^40`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from reducelab.data import generators
from reducelab.data.cancelling import cancelling
from reducelab.data.literals import Number, holds, nearest, parse_number
from reducelab.data.probes import probe
from reducelab.data.span import Chunk, Span
from reducelab.errors import UserError
from reducelab.numerics.dtypes import FLOATS

Numbers = tuple[Number, ...]


@dataclass(frozen=True)
class Kind:
    """A family of datasets, and the numbers that may follow its colon."""

    generate: Callable[..., Chunk]
    usage: str = "takes no parameter"
    accepts: Callable[[Numbers], bool] = lambda numbers: not numbers
    default: Numbers = ()
    fits: Callable[[Number, str], bool] = lambda number, dtype: True


def _one_whole(least: int) -> Callable[[Numbers], bool]:
    return lambda numbers: len(numbers) == 1 and holds(numbers[0], "int64") and numbers[0] >= least


KINDS = {
    "ones": Kind(generators.repeating, default=(1,)),
    "ramp": Kind(generators.ramp),
    "constant": Kind(
        generators.repeating,
        "takes one number, as in constant:0.1",
        accepts=lambda numbers: len(numbers) == 1,
        fits=lambda value, dtype: nearest(value, dtype) is not None,
    ),
    "uniform": Kind(generators.uniform),
    "normal": Kind(generators.normal),
    "wide": Kind(generators.wide),
    "cancelling": Kind(
        cancelling,
        "takes a finite condition number of 1 or more, as in cancelling:1e8",
        accepts=lambda numbers: not numbers[1:] and all(1 <= c < math.inf for c in numbers),
        default=(1e6,),
        fits=lambda condition, dtype: dtype in FLOATS,
    ),
    "sawtooth": Kind(
        generators.sawtooth,
        "takes a whole period of 1 or more, as in sawtooth:1024",
        accepts=_one_whole(1),
        fits=lambda period, dtype: nearest(period - 1, dtype) is not None,
    ),
    "values": Kind(
        generators.repeating,
        "takes a list of numbers, as in values:2^40,1,-2^40",
        accepts=bool,
        fits=holds,
    ),
    "probe": Kind(probe, "takes a whole number from 0, as in probe:0", accepts=_one_whole(0)),
}


def is_file(name: str) -> bool:
    """Whether a name is meant as a path rather than a dataset, even if no such file exists."""
    family = name.partition(":")[0]
    if family in KINDS:
        return False
    return any(mark in family for mark in "./\\") or Path(name).is_file()


def check_dataset(name: str) -> None:
    """Raise UserError unless this names a generated dataset."""
    _parse(name)


def applies(name: str, dtype: str) -> bool:
    """Whether the dataset makes sense in this dtype."""
    kind, numbers = _parse(name)
    return all(kind.fits(number, dtype) for number in numbers)


def own_length(name: str) -> int | None:
    """The length of a literal list. Every other dataset has whatever length is asked for."""
    return len(_parse(name)[1]) if name.startswith("values:") else None


def generate(name: str, span: Span) -> Chunk:
    kind, numbers = _parse(name)
    return kind.generate(span, *numbers)


@lru_cache(maxsize=256)
def _parse(name: str) -> tuple[Kind, Numbers]:
    family, colon, parameters = name.partition(":")
    if family not in KINDS:
        close = get_close_matches(family.lower(), KINDS, n=1)
        hint = f" Did you mean {close[0] + colon + parameters!r}?" if close else ""
        raise UserError(
            f"unknown dataset {name!r}.{hint} The datasets are {', '.join(KINDS)}, "
            "or the path of a file."
        )
    kind = KINDS[family]
    try:
        numbers = tuple(map(parse_number, parameters.split(","))) if colon else ()
    except ValueError as error:
        raise UserError(f"dataset {name!r}: {error}; {family} {kind.usage}") from None
    if not kind.accepts(numbers):
        raise UserError(f"dataset {name!r}: {family} {kind.usage}")
    return kind, numbers or kind.default
