"""The inputs, probes and exact answers of sums along an axis and of rows into bins."""

from fractions import Fraction

import numpy as np
import pytest

from reducelab.data.span import CHUNK
from reducelab.errors import MachineError, UserError
from reducelab.numerics import oracle, spool
from reducelab.numerics.answer import BAND, Answer
from reducelab.numerics.dtypes import DTYPES, FLOATS
from reducelab.numerics.error import measure_error
from reducelab.ops import OPS
from reducelab.ops.answers import solve
from reducelab.ops.inputs import Input
from reducelab.sweep.experiments import probe_inputs
from running import numpy_result

BATCHED = [name for name, op in OPS.items() if op.batched]


def along(extents, axis, dataset="normal", dtype="float32"):
    return Input("axis_sum", dataset, dtype, int(np.prod(extents)), extents=extents, axis=axis)


def into(rows, width, bins, dataset="normal", dtype="float32", skew="uniform"):
    return Input("segment_sum", dataset, dtype, rows * width, bins, skew, width=width)


def answer_to(data):
    return solve(data.problem, data.chunks())


@pytest.mark.parametrize("dtype", DTYPES)
def test_answers_equal_rational_arithmetic(dtype):
    inputs = [along((3, 5, 4), axis, "wide", dtype) for axis in range(3)]
    for data in [*inputs, into(20, 3, 7, "wide", dtype), along((3, 0), 1, "wide", dtype)]:
        arrays, answer = data.arrays(), answer_to(data)
        values = arrays["x"].astype(float if dtype in FLOATS else int).tolist()
        arrays["x"] = np.array(list(map(Fraction, values)), object)
        wanted = numpy_result(data.problem, arrays).tolist()
        assert [answer.fraction(cell) for cell in range(answer.cells)] == wanted


@pytest.mark.parametrize(
    "data",
    [
        along((3, 1001, 701), 1, dtype="int32"),
        into(CHUNK // 77 + 9, 77, 13, dtype="int32"),
        into(CHUNK // 77 + 9, 77, 13, dtype="int32", skew="sorted"),
    ],
)
def test_a_chunk_may_end_anywhere_in_the_shape(data):
    assert data.n > CHUNK
    wanted = numpy_result(data.problem, data.arrays())
    np.testing.assert_array_equal(answer_to(data).rounded("int32"), wanted)


def test_a_sorted_index_is_in_equal_runs_of_rows():
    assert into(6, 5, 3, skew="sorted").arrays()["index"].tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int64"])
def test_an_answer_joined_from_bands_is_the_same_answer(dtype, monkeypatch, tmp_path):
    rng, cells = np.random.default_rng(3), 3 * BAND + 5
    x = Input("sum", "wide", dtype, 6000).arrays()["x"]
    # Crowded cells either side of a band's end, a band with nothing, and the very last cell.
    index = rng.choice([*range(BAND - 200, BAND + 200), cells - 1], x.size)
    if dtype in FLOATS:
        x[:3], index[:3] = [np.inf, -np.inf, np.inf], [0, 0, 1]
    chunks = [(x[:1000], index[:1000]), (x[1000:], index[1000:])]
    whole = oracle.exact_cells(chunks, dtype, cells)
    monkeypatch.setattr(oracle, "MOST_BYTES", 0)
    monkeypatch.setattr(spool, "IN_MEMORY", 100)
    monkeypatch.setattr(spool, "BATCH", 700)
    oracle.exact_cells(chunks, dtype, cells).save(tmp_path / "answer")
    joined = Answer.load(tmp_path / "answer")
    assert whole.digits.size and not joined.digits.size
    for target in (dtype, *FLOATS):
        assert joined.rounded(target).tobytes() == whole.rounded(target).tobytes()
    assert joined.condition == whole.condition
    assert abs(joined.fraction(BAND) / whole.fraction(BAND) - 1) < Fraction(1, 2**108)

    result = whole.rounded(dtype).copy()
    result[BAND + 7], result[2 * BAND + 1] = result[BAND + 8], 1
    error, wanted = (measure_error(result, answer, dtype) for answer in (joined, whole))
    assert (error.wrong_cells, error.ulp_error) == (2, wanted.ulp_error)
    assert error.worst_cell in (BAND + 7, 2 * BAND + 1)
    assert error.rel_error == pytest.approx(wanted.rel_error, rel=1e-15)


def test_no_room_for_the_terms_is_the_machines_failure(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "IN_MEMORY", 1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(MachineError, match=r"gone.*TMPDIR"):
        oracle.exact_cells([(np.ones(9), np.arange(9))], "float64", 2**24)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("op", BATCHED)
def test_every_order_of_addition_is_exact_on_a_probe(op, dtype):
    largest = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24}[dtype]
    for data in probe_inputs(op, dtype, None, 0):
        arrays = data.arrays()
        arrays["x"] = x = arrays["x"].astype(np.float64)
        assert (x >= 0).all() and (x == np.rint(x)).all()
        assert numpy_result(data.problem, arrays).max() <= largest


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("op", BATCHED)
def test_the_probes_catch_a_wrong_row_a_wrong_axis_and_a_dropped_tail(op, dtype):
    def zeroed(axis):
        def fault(x):
            x = x.copy()
            np.moveaxis(x, axis, 0)[-1] = 0
            return x

        return fault

    for data in probe_inputs(op, dtype, None, 0):
        problem, arrays = data.problem, data.arrays()
        x = arrays["x"].astype(np.float64).reshape(problem.array_shape("x"))
        if data.n < 1000 or data.bins == 1:
            continue
        faults = [zeroed(0), zeroed(-1), lambda x: x.T]
        faults += [lambda x, axis=axis: np.roll(x, 1, axis) for axis in (0, 1)]
        if data.axis in (0, 1):
            del faults[3 + data.axis]  # The order of a sum's own terms is no fault.
        right = numpy_result(problem, arrays | {"x": x})
        for fault in faults:
            assert (numpy_result(problem, arrays | {"x": fault(x)}) != right).any(), data


@pytest.mark.parametrize(
    "make",
    [
        lambda d: along((50, 64), 1, d),
        lambda d: along((51, 64), 0, d),
        lambda d: into(900, 4, 9, d),
    ],
)
def test_every_output_of_cancelling_data_cancels(make):
    data = make("cancelling:1e12")
    arrays = data.arrays()
    sizes = numpy_result(data.problem, arrays | {"x": np.abs(arrays["x"], dtype=float)})
    np.testing.assert_allclose(sizes / answer_to(data).rounded("float64"), 1e12, rtol=1e-5)


@pytest.mark.parametrize("data", [along((70, 3, 500), 1), along((9, 4001), 0), into(999, 7, 5)])
def test_a_smaller_problem_fits_the_inputs_and_is_a_problem(data):
    for n in (128, 1024, 2**14, data.n):
        smaller = data.problem.resized(n := min(n, data.n))
        OPS[data.op].check(smaller)
        assert n / 2 < smaller.n <= n
        assert smaller.resized(n) == smaller
    assert smaller == data.problem


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: along((4, 5), 2), r"shape \(4, 5\) has no axis 2"),
        (lambda: along((0, 5), 1), "has 0 sums"),
        (lambda: along((2**27, 2), 1), "must have from 1 to 67,108,864"),
        (lambda: into(4, 2**10, 2**17), "bins x width"),
        (lambda: into(4, 0, 3), "bins x width"),
    ],
)
def test_a_shape_that_makes_no_problem_is_refused(make, message):
    with pytest.raises(UserError, match=message):
        make()
