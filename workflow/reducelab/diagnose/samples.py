"""The inputs of experiments, as recipes that are cheap to send to the process that runs them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from reducelab.diagnose.setup import Setup
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.inputs import Input


@dataclass(frozen=True)
class Sample:
    dataset: str | None = None  # None for the user's own data
    window: tuple[int, int] | None = None  # the elements outside it are zero
    scale: float = 1
    signed: bool = False  # about half of the elements are negated


OWN = Sample()
PROBE = Sample("probe:0")
DENSE = "dense"  # ones and twos, with no zeros: exact only inside a narrow enough window


def impulse(position: int, value: float) -> Sample:
    return Sample("ones", (position, position + 1), value)


def make_arrays(setup: Setup, data: Input | None, sample: Sample) -> dict[str, Array]:
    """The arrays by role. A scatter-add keeps the user's indices, whatever its values."""
    if data is None:
        return {}
    arrays = {}
    if sample.dataset is None or setup.op == "scatter":
        arrays = {role: _fitted(array, setup.n) for role, array in _own(data).items()}
    if sample.dataset is None or "x" not in setup.inputs:
        return arrays
    op = "dot" if setup.op == "dot" else "sum"
    arrays |= _generated(op, sample.dataset, setup.probe_dtype, setup.dtype, setup.n)
    x = arrays["x"]
    if sample.window:
        x, inside = np.zeros_like(x), slice(*sample.window)
        x[inside] = arrays["x"][inside]
    if sample.signed:
        x = np.where(np.random.default_rng(0).random(x.size) < 0.5, -x, x)
    if sample.scale != 1:
        x = np.where(x != 0, x.astype(np.float64) * sample.scale, 0).astype(x.dtype)
    return arrays | {"x": x}


@lru_cache(maxsize=1)
def _own(data: Input) -> dict[str, Array]:
    return data.arrays()


@lru_cache(maxsize=2)
def _generated(op: str, dataset: str, made_as: str, dtype: str, n: int) -> dict[str, Array]:
    made = Input(op, "ones" if dataset == DENSE else dataset, made_as, n).arrays()
    if dataset == DENSE:
        made["x"] = np.random.default_rng(0).integers(1, 3, n, np.int8)
    return {role: array.astype(DTYPES[dtype], copy=False) for role, array in made.items()}


def _fitted(array: Array, n: int) -> Array:
    """Cut or repeated to length. A value that is not finite survives the cut."""
    if n >= array.size:
        return array if n == array.size else np.resize(array, n)
    part = array[:n].copy()
    if array.dtype.kind != "i" and n and not (finite := np.isfinite(array)).all():
        part[0] = array[finite.argmin()]
    return part


def true_cells(setup: Setup, arrays: dict[str, Array]) -> Array:
    """The answer to a probe. Its terms are so plain that float64 adds them exactly."""
    terms = arrays["x"]
    with np.errstate(invalid="ignore"):
        if "y" in arrays:
            terms = terms.astype(np.float64) * arrays["y"].astype(np.float64)
        if setup.bins:
            return np.bincount(arrays["index"], terms.astype(np.float64), setup.bins)
        return np.array([terms.sum(dtype=np.float64)])


def as_stored(array: Array, dtype: str, name: str, role: str) -> Array:
    """In the kernel's own type, which may be unsigned or narrower than any of the six."""
    if array.dtype.name == dtype:
        return array
    limits = np.iinfo(
        "uint8" if (role, dtype) == ("index", "int8") else dtype
    )  # a `char` is a byte
    if array.size and not limits.min <= int(array.min()) <= int(array.max()) <= limits.max:
        cure = "Give other data with --data, such as sawtooth:100."
        if role == "index":
            cure = f"It can name only {limits.max + 1:,} bins: give --bins {limits.max + 1}."
        raise UserError(f"{name} is {dtype}, which cannot hold all of the data. {cure}")
    return array.astype(dtype)
