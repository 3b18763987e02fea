"""Finding the launches for a call in a few microseconds, even at a length not seen before.

A call is checked, arranged and planned once, and then known by its signature. For arrays in C order
the signature holds only the class of each length, and the kernels' arguments follow by a formula.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from reducelab.api.arrangement import arrange
from reducelab.api.prepared_launches import size_arguments
from reducelab.api.reduction import BY_ROWS, TYPES, Reduction, Request, Shape, reduction_of
from reducelab.api.size_classes import covering_sizes
from reducelab.api.views import View
from reducelab.catalogue.exact.layout import ViewProblem

HOST = "the host"
MUST_COPY = -1  # in place of a start: the array is misaligned, or its bytes are swapped
MOST_CALLS = 8192
PRIMES = (17, 19, 23, 29, 31, 37, 41, 43)  # none divides a start or a constant of a layout

Place = int | str  # a CUDA ordinal, HOST, or the name of an OpenCL context
# The place, the dtype, the view's start, and its strides in bytes, or None for C order.
Kind = tuple[Place, str, int, Shape | None]
Described = tuple[Kind, Shape]
Sizes = tuple[Shape, Shape]  # the result's shape, and the kernels' `size_arguments`
Prepare = Callable[[Any, Reduction, ViewProblem], Any]  # a place's own form of the launches


class Call(NamedTuple):
    reduction: Reduction  # for the largest shape that it serves
    launches: Any  # None for integers, which no kernel takes
    shifts: Shape  # from each array's address to the one that the kernels are given
    copies: tuple[View | None, ...]  # to be read in each array's place; empty if there are none
    sizes: Callable[[Shape], Sizes]  # from the shape and the bins
    out_dtype: str


_calls: dict[object, Call | None] = {}


def find_call(
    prepare: Prepare, request: Request, bins: int | None, x: Described, y: Described | None = None
) -> tuple[Call, Sizes]:
    kind, shape = x
    other = y and y[0]
    if kind[3] is None and (
        not y or (y[0][3] is None and y[1] == (shape[:1] if request[0] in BY_ROWS else shape))
    ):
        key: object = (request, kind, other, covering := covering_sizes(shape, bins))
        try:
            call = _calls[key]
        except KeyError:
            checked(request, bins, x, y)
            call = _remember(key, _for_any_length(prepare, request, kind, other, covering))
        if call:
            return call, call.sizes(shape if bins is None else (*shape, bins))
    if not (call := _calls.get(key := (request, x, y, bins, None))):
        call = call_for(prepare, checked(request, bins, x, y), [x, y] if y else [x])
        _remember(key, call)
    return call, call.sizes(())


def _remember(key: object, call: Call | None) -> Call | None:
    if len(_calls) >= MOST_CALLS:
        _calls.clear()
    _calls[key] = call
    return call


def checked(
    request: Request, bins: int | None, x: Described, y: Described | None = None
) -> Reduction:
    arrays = [x, y] if y else [x]
    check_places(x[0][0], arrays[-1][0][0])
    dtypes, shapes = [kind[1] for kind, _ in arrays], [tuple(shape) for _, shape in arrays]
    return reduction_of(request, dtypes, shapes, bins)


def place_name(place: Place) -> str:
    return place if isinstance(place, str) else f"cuda:{place}"


def check_places(place: Place, other: Place) -> None:
    if place != other:
        raise ValueError(
            f"the arrays are on different devices: {place_name(place)} and {place_name(other)}"
        )


def view_of(described: Described) -> View:
    (_, dtype, start, strides), shape = described
    size = TYPES[dtype].itemsize
    dense = tuple(size * math.prod(shape[k + 1 :]) for k in range(len(shape)))
    return View(max(start, 0), size, tuple(shape), strides or dense)


def call_for(prepare: Prepare, reduction: Reduction, arrays: Sequence[Described]) -> Call:
    """For these very shapes."""
    if reduction.of_integers:
        return Call(reduction, None, (), (), lambda _: (reduction.out_shape, ()), "")
    views, in_place = [*map(view_of, arrays)], all(kind[2] != MUST_COPY for kind, _ in arrays)
    problem, operands = arrange(reduction, *views, in_place=in_place)
    launches = prepare(arrays[0][0][0], reduction, problem)
    shifts = tuple(each.offset - view.start for each, view in zip(operands, views, strict=True))
    copies = tuple(each.copy for each in operands)
    sizes = launches.prepared.out_shape or reduction.out_shape, size_arguments(problem.layout)
    out_dtype = "uint8" if launches.prepared.out_shape else reduction.result_dtype
    return Call(reduction, launches, shifts, copies * any(copies), lambda _: sizes, out_dtype)


def _for_any_length(
    prepare: Prepare, request: Request, kind: Kind, other: Kind | None, covering: Shape
) -> Call | None:
    """For arrays in C order, of any sizes that round up to these, unless they must be copied.

    Each number that the kernels take is then a product of sizes. To find out which, the arrays are
    arranged once more with a prime for each size, and the numbers are factored.
    """

    def problem_at(sizes: Shape) -> tuple[Reduction, list[Described]]:
        binned = request[0] == "scatter_add" or request[0] in BY_ROWS
        shape, bins = (sizes[:-1], sizes[-1]) if binned else (sizes, None)
        arrays = [(kind, shape)]
        arrays += [(other, shape[:1] if request[0] in BY_ROWS else shape)] if other else []
        return checked(request, bins, *arrays), arrays

    if len(covering) > len(PRIMES):
        return None
    call = call_for(prepare, *problem_at(covering))
    if not call.launches or call.copies:
        return None
    stand_ins = tuple(p if size > 1 else size for p, size in zip(PRIMES, covering, strict=False))
    reduction, arrays = problem_at(stand_ins)
    numbers = size_arguments(arrange(reduction, *map(view_of, arrays)).problem.layout)
    if fixed := call.launches.prepared.out_shape:
        formula = _formula(len(covering), (), numbers)
        return call._replace(sizes=lambda sizes: (fixed, formula(sizes)[1]))
    return call._replace(sizes=_formula(len(covering), reduction.out_shape, numbers))


def _formula(count: int, out_shape: Shape, numbers: Shape) -> Callable[[Shape], Sizes]:
    """The function of `count` sizes that gives these two tuples when the sizes are the primes."""
    known = list(PRIMES[:count])
    products: dict[int, list[int]] = {}
    for number in {*out_shape, *numbers} - {*known}:
        factors = [prime for prime in PRIMES[:count] if number and number % prime == 0]
        constant = number // math.prod(factors)
        known += [constant] * (constant not in known)
        if factors:
            products[number] = [constant, *factors]
    constants = tuple(known[count:])
    known += products

    def picker(wanted: Sequence[int]) -> Callable[[Shape], Any]:
        at = [known.index(number) for number in wanted]
        # With fewer than two, only a slice gives a tuple.
        return operator.itemgetter(*at if at[1:] else [slice(sum(at), sum(at) + len(at))])

    factors_of = [picker(factors) for factors in products.values()]
    out_shape_of, numbers_of = picker(out_shape), picker(numbers)

    def formula(sizes: Shape) -> Sizes:
        values = (*sizes, *constants)
        for pick in factors_of:
            values += (math.prod(pick(values)),)
        return out_shape_of(values), numbers_of(values)

    return formula
