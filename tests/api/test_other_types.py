"""What NumPy takes besides floats: lists, pandas, complex numbers, integers and booleans."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import reducelab
from api.arrays import HARD, SENDERS, back, every_library, exactly, exactly_into_bins, wide

TOP = 2**63 - 1
# PyOpenCL's integers go by way of NumPy's, and its own kernels would each be a compilation.
not_opencl = pytest.mark.parametrize("send", [each for each in SENDERS if each.id != "pyopencl"])


def listed(result):
    return np.asarray(back(result)).tolist()


def test_lists_tuples_ranges_and_numbers():
    assert reducelab.sum([0.1] * 10) == reducelab.sum((1.0,)) == reducelab.sum(1.0) == 1
    assert (reducelab.sum([]), reducelab.sum(range(5)), reducelab.mean([1, 2])) == (0, 10, 1.5)
    assert reducelab.dot([1.0, 2], np.array([3.0, 4])) == 11
    assert listed(reducelab.segment_sum([], [], 2)) == [0, 0]
    assert listed(reducelab.scatter_add([1.0, 2], np.array([1, 1], np.uint8), 2)) == [0, 3]


def test_integers_that_numpy_or_pandas_would_make_floats_stay_exact():
    assert int(reducelab.sum([2**63, 1])) == 2**63 + 1
    mixed = pd.DataFrame({"signed": [-(2**60), 1], "unsigned": np.array([2**60 + 1, 1], "uint64")})
    assert int(reducelab.sum(mixed)) == 3
    assert reducelab.sum(pd.DataFrame({"whole": [2**60, -(2**60)], "part": [0.5, 1]})) == 1.5
    with pytest.raises(OverflowError, match=str(2**60 + 1)):
        reducelab.sum(pd.DataFrame({"whole": [2**60 + 1, -(2**60)], "part": [0.5, 1]}))


@pytest.mark.parametrize(
    "values", [[2**64], [2**63 + 1, -1], [2**63, -1], [2**53 + 1, 0.5], [-(2**63) - 1]]
)
def test_a_list_whose_integers_numpy_would_round_is_refused(values):
    with pytest.raises(OverflowError, match=str(values[0])):
        reducelab.sum(values)


LONG = 2**53 + 1


@pytest.mark.parametrize(
    "values",
    [
        [np.array(LONG), 0.5],
        [np.array([LONG]), np.array([0.5])],
        pd.Series([LONG, None], dtype="Int64"),
        pd.Series([LONG, None], dtype="int64[pyarrow]"),
        pd.Series([LONG, None], dtype=pd.CategoricalDtype([LONG])),
        pd.DataFrame({"a": pd.array([LONG, None])}),
        pd.DataFrame({"dtype": [LONG], "b": [0.5]}),
        pa.array([LONG, None]),
        pa.chunked_array([[LONG], [None]], "int64"),
    ],
    ids=range(9),
)
def test_no_container_rounds_an_integer_beside_a_float_or_a_gap(values):
    with pytest.raises(OverflowError, match=str(LONG)):
        reducelab.sum(values)


@pytest.mark.parametrize("dtype", ["Float64", "double[pyarrow]", "Int64", "boolean"])
def test_columns_that_may_have_gaps(dtype):
    frame = pd.DataFrame({"a": [1, 0], "b": [1, 1]}).astype(dtype)
    totals = reducelab.sum(frame, 0)
    assert (listed(totals), totals.dtype.kind) == ([1, 2], "f" if dtype[0] in "Fd" else "i")
    frame.iloc[0, 0] = None
    np.testing.assert_equal(reducelab.sum(frame, 0), [np.nan, 2])
    assert reducelab.sum(pa.array(frame.b)) == 2


@pytest.mark.parametrize("add", [reducelab.sum, reducelab.Accumulator("float64").add])
def test_a_masked_array_is_refused_inside_a_list_too(add):
    masked = np.ma.array([1.0, 100], mask=[0, 1])
    for values in (masked, [masked], ([np.ones(2), masked],)):
        with pytest.raises(TypeError, match="masked"):
            add(values)


@pytest.mark.parametrize("send", [k for k in SENDERS if not k.id.startswith("torch")])
def test_a_view_that_starts_between_two_elements(send):
    def shifted(array):
        raw = np.frombuffer(b"xx" + array.tobytes(), "u1")
        return send(raw)[2:].view(array.dtype).reshape(array.shape)

    x, index = shifted(HARD.reshape(4, 1)), shifted(np.ones(4, "i4"))
    results = [
        reducelab.sum(x, 0),
        reducelab.dot(send(np.ones(4, "f4")), x),
        reducelab.scatter_add(x, index, 2)[1:],
        reducelab.segment_sum(x, reducelab.Segments(index, 2))[1:],
        reducelab.Accumulator("float32").add(x).result(),
    ]
    assert [back(each).item() for each in results] == [1 + 2.0**-20] * 5
    assert back(reducelab.sum(index, 0)).item() == 4


@pytest.mark.parametrize("values", ["12", ["1"], [None], iter([1]), {1: 2}, np.ones(1, "m8[s]")])
def test_what_is_no_number_is_refused(values):
    with pytest.raises(TypeError):
        reducelab.sum(values)


def test_pandas_groups_and_frames():
    keys = pd.Categorical(list("aaaabb"))
    frame = pd.DataFrame({"x": [1e16, 1, 1, -1e16, 0.5, 2], "n": [TOP, 1, -2, 0, 3, 4]})
    totals = frame.groupby(keys, observed=True).agg(reducelab.sum)
    assert totals.to_dict("list") == {"x": [2, 2.5], "n": [TOP - 1, 7]}
    assert listed(reducelab.segment_sum(frame.x, keys.codes, 2)) == [2, 2.5]
    assert listed(reducelab.mean(frame[["x"]], 0)) == [0.75]
    assert reducelab.sum(frame.n.astype("Int64")[1:]) == 6
    assert np.isnan(reducelab.sum(pd.Series([1, None], dtype="Float64")))


@every_library
def test_a_complex_sum_rounds_each_part_once(send):
    z = (wide(35) + 1j * wide(35, 1)).reshape(5, 7)
    assert listed(reducelab.sum(send(z), 0)) == listed(exactly(z.real, 0) + 1j * exactly(z.imag, 0))
    with pytest.raises(TypeError, match="dot takes no complex"):
        reducelab.dot(send(z), send(z))
    with pytest.raises(TypeError, match="complex64, complex128, not float64"):
        reducelab.sum(send(z), dtype="float64")


@not_opencl
def test_complex_views_means_and_bins(send):
    z = (wide(60) + 1j * wide(60, 1)).reshape(4, 3, 5)
    index = np.random.default_rng(0).integers(3, size=z.shape)

    def of_parts(function, values, *args):
        return listed(function(values.real, *args) + 1j * function(values.imag, *args))

    for view in (np.s_[:], np.s_[1::2, :2, 1::2]):
        mine, theirs, rows = send(z)[view], z[view], index[view][:, 0, 0].copy()
        for axis in (None, 1, (0, 2)):
            assert listed(reducelab.sum(mine, axis)) == of_parts(exactly, theirs, axis)
        got = reducelab.scatter_add(mine, send(index)[view], 3)
        assert listed(got) == of_parts(exactly_into_bins, theirs, index[view], 3)
        got = reducelab.segment_sum(mine, reducelab.Segments(send(rows), 3))
        assert listed(got) == of_parts(exactly_into_bins, theirs, rows, 3)
    result = back(reducelab.mean(send(HARD * np.complex64(1 - 2j))))
    assert (result.dtype, result) == (np.complex64, (1 + 2.0**-20) * (1 - 2j) / 4)
    assert reducelab.sum(z.astype(">c16")) == of_parts(exactly, z)


@every_library
def test_an_integer_total_is_exact_or_raises(send):
    x = send(np.array([[TOP, TOP, -TOP], [-TOP, -1, 0]]))
    assert listed(reducelab.sum(x, 1)) == [TOP, -TOP - 1]
    for rows in (x[0, :2], x[1:, :2], x[0, :1]):
        with pytest.raises(OverflowError, match="does not fit int32"):
            reducelab.sum(rows, dtype="int32")
    for values in ([TOP, 1], [-TOP, -2], [2**62] * 4):
        with pytest.raises(OverflowError, match="does not fit int64"):
            reducelab.sum(send(np.array(values)))
    assert listed(reducelab.sum(send(np.array([[True, True], [True, False]])).T, 0)) == [2, 1]


@not_opencl
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integers_match_pythons(send, dtype):
    rng = np.random.default_rng(0)
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    fits = range(2**64) if dtype == "uint64" else range(-(2**63), 2**63)
    for shift in (0, 3, 33):
        x = rng.integers(low >> shift, high >> shift, (2, 6, 3), dtype, endpoint=True)
        index, whole = np.array([1, 1]), x.astype(object)
        result = "uint64" if dtype == "uint64" else "int64"
        for function, args, options, wanted in [
            (reducelab.sum, (), {"axis": 1}, whole.sum(1)),
            (reducelab.dot, (send(x[0]),), {"axis": 1}, (whole * whole[0]).sum(1)),
            (reducelab.segment_sum, (send(index), 2), {}, np.stack([whole[0] * 0, whole.sum(0)])),
        ]:
            rounded = function(send(x), *args, dtype="float64", **options)
            assert listed(rounded) == wanted.astype(float).tolist()
            if all(int(total) in fits for total in wanted.flat):
                assert listed(function(send(x), *args, dtype=result, **options)) == wanted.tolist()
            else:
                with pytest.raises(OverflowError):
                    function(send(x), *args, dtype=result, **options)
        mean = Fraction(int(whole.sum()), x.size)
        assert listed(reducelab.mean(send(x), keepdims=True)) == [[[float(mean)]]]


@not_opencl
def test_integer_results_have_the_librarys_type_and_check_their_index(send):
    for dtype in ("bool", "uint8", "int16"):
        x = send(np.ones(300, dtype))
        assert (reducelab.sum(x).dtype, listed(reducelab.sum(x))) == (x.sum().dtype, 300)
    assert listed(reducelab.sum(x[:0])) == 0
    assert math.isnan(listed(reducelab.mean(x[:0])))
    for bad in (-1, 2):
        with pytest.raises(IndexError, match="from 0 to 1"):
            reducelab.scatter_add(x[:1], send(np.array([bad])), 2)
