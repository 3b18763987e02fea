"""`explain` from Python, on the results of real libraries."""

import runpy

import numpy as np
import pandas as pd
import pytest

from reducelab.explanation import explain
from reducelab.layout import ROOT
from reducelab.numerics import orders
from reducelab.numerics.dtypes import DTYPES, FLOATS


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda_torch(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs torch with a CUDA GPU")
    return torch


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_lists_pairs_and_printed_numbers():
    assert explain([0.1] * 10, 1.0).verdict == "correct"
    assert explain([0.1] * 10, (1.0, "0.9999999999999999")).verdict == "rounding"
    assert explain([1, 2, 3], 7).verdict == "bug"
    assert explain([2**24, 1], 2**24).verdict == "rounding"
    assert str(explain([1, 2], 11, y=[3.0, 4.0])).startswith("Correct.")
    assert explain(np.ma.array([1.0, 2.0], mask=[0, 1]), 1).verdict == "correct"


@pytest.mark.parametrize(("x", "dtype"), [([1048576, 0.25], "float32"), ([400, 29.25], "float16")])
def test_a_printed_number_whose_last_digit_was_a_tie(x, dtype):
    x = np.array(x, dtype)
    assert explain(x, str(x.sum())).verdict == "correct"


def test_with_a_cell_a_list_is_the_whole_result_and_a_tuple_is_a_pair():
    x = [[1.0, 2], [3, 5]]
    assert explain(x, [4.0, 7], axis=0, cell=1).verdict == "correct"
    assert explain(x, (4.0, 7), axis=0, cell=1).verdict == "bug"


def test_int32_products_that_wrap_are_no_bug():
    x = np.full(10, 100_000, np.int32)
    assert explain(x, (x * x).sum(), y=x).verdict == "rounding"


@pytest.mark.parametrize("dtype", FLOATS)
def test_tensors_of_every_float_type(torch, dtype):
    x = torch.from_numpy(normal(64, 3)).to(getattr(torch, dtype)).requires_grad_().T
    found = explain(x, x.sum(1), axis=1, cell=2)
    assert (found.dtype, found.n) == (dtype, 64)
    assert found.exact == pytest.approx(x[2].double().sum().item(), rel=1e-14)
    assert found.verdict in ("correct", "rounding")


def test_an_index_goes_with_each_element_or_along_an_axis():
    x = np.arange(6.0).reshape(2, 3)
    assert explain(x, 0, index=[[0, 1, 1], [1, 0, 0]], cell=1).exact == 1 + 2 + 3
    assert explain(x, 0, index=[4, 4], cell=(4, 2)).exact == 2 + 5
    assert explain(x, 0, index=[1, 0, 1], axis=1, cell=(1, 1)).exact == 3 + 5


@pytest.mark.parametrize(
    ("x", "got", "options", "message"),
    [
        ([1j], 1, {}, "complex128"),
        ([2**53 + 1, -(2.0**53)], 1, {}, "holds 9007199254740993"),
        ([1.0], np.ones(3), {}, "real number"),
        ([1.0], None, {}, "real number"),
        ([1.0], (1, 2, 3), {}, "not 3"),
        ([1.0], 1, {"accumulator": "int32"}, "accumulator"),
        ([[1.0]], 1, {"axis": 0, "cell": 0.5}, "no cell"),
        (np.broadcast_to(1.0, 1 << 40), 1, {}, "limit"),
    ],
)
def test_bad_input_is_a_value_error(x, got, options, message):
    with pytest.raises(ValueError, match=message):
        explain(x, got, **options)


def test_factors_cut_short_by_a_matrix_unit_are_rounding():
    x, y = normal(500), normal(500, seed=1)
    short = [each.astype(DTYPES["bfloat16"]).astype(np.float32) for each in (x, y)]
    assert "bfloat16" in explain(x, np.dot(*short), y=y).summary
    half = [each.astype(np.float16).astype(np.float32) for each in (x, y)]  # TF32's precision
    assert "TF32" in explain(x, np.dot(*half), y=y).summary


@pytest.mark.parametrize("n", [1, 7, 33, 1000, 70_001])
@pytest.mark.parametrize("threads", [1, 2])
def test_the_model_of_torchs_sum_has_its_bits(torch, n, threads):
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("the model is of x86 vectors")
    x, before = normal(n), torch.get_num_threads()
    torch.set_num_threads(threads)
    got = torch.from_numpy(x).sum().item()
    torch.set_num_threads(before)
    name = "torch.sum on 2 threads" if threads > 1 and n > 1 << 15 else "torch.sum on a CPU"
    totals = [*orders.usual_totals(x), *orders.other_totals(x, [x])]
    assert [each.result for each in totals if each.order == name] == [got]


def test_seeded_trials_accuse_no_honest_result_and_catch_most_faults(torch):
    trials = runpy.run_path(str(ROOT / "benchmarks" / "explain_trials.py"))
    honest, faults = [], []
    for kind, trial, found in filter(None, (trials["run"](0, k, 15) for k in range(380))):
        assert trials["named_rightly"](found, trial) is not False
        if kind in trials["HONEST"]:
            honest.append(trials["outcome"](found))
        elif found.dtype in ("float32", "float64"):
            faults.append(trials["outcome"](found))
    assert not {"bug", "suspect"} & set(honest)
    assert honest.count("cannot-tell") < 0.05 * len(honest)
    assert faults.count("bug") + faults.count("suspect") > 0.9 * len(faults)


def assert_not_accused(found):
    assert found.verdict != "bug" and "suspect" not in found.summary, found


def test_cupy_results(cuda_device):
    import cupy

    x = cupy.asarray(normal(300, 1000))
    assert explain(x, x.sum()).verdict in ("correct", "rounding")
    assert explain(x, x.sum(0), axis=0, cell=7).verdict in ("correct", "rounding")


@pytest.mark.parametrize("dtype", FLOATS)
def test_torchs_gpu_results_are_never_accused(cuda_torch, dtype):
    torch = cuda_torch
    for values in (normal(1 << 18), np.abs(normal(100_003)) / 8):
        x = torch.from_numpy(values).to("cuda", getattr(torch, dtype))
        index = torch.arange(len(x), device="cuda") % 3
        assert_not_accused(explain(x, x.sum()))
        assert_not_accused(explain(x, x @ x, y=x))
        assert_not_accused(explain(x, x.new_zeros(3).index_add_(0, index, x), index=index, cell=1))


def test_a_tf32_matrix_product_is_never_accused(cuda_torch, monkeypatch):
    monkeypatch.setattr(cuda_torch.backends.cuda.matmul, "allow_tf32", True)
    a, b = (cuda_torch.from_numpy(normal(256, 256, seed=seed)).cuda() for seed in (0, 1))
    product = a @ b
    for row in range(32):
        assert_not_accused(explain(a, product[:, 0], y=b[:, 0], axis=1, cell=row))


def test_a_columns_empty_cells_are_left_out_as_pandas_does():
    import reducelab

    column = pd.Series([1.5, None, 2.5])
    found = reducelab.explain(column, column.sum())
    assert (found.verdict, found.exact) == ("correct", 4)
    assert "left out, as pandas does: 1." in found.notes[-1]
    assert reducelab.explain(column, column.sum(skipna=False)).verdict == "correct"
    assert reducelab.explain(column, 5.0).verdict == "bug"
    assert reducelab.explain(column.to_numpy(), 4.0).verdict == "bug"


@pytest.mark.parametrize("accumulator", [None, "float32"])
def test_a_16_bit_result_of_float32_data_is_no_bug(torch, accumulator):
    x, a, v = np.random.default_rng(0).random(1000, "f4"), normal(20, 300), normal(300, seed=1)
    with torch.autocast("cpu"):
        product = (torch.tensor(a) @ torch.tensor(v)[:, None])[:, 0]
    cases = [(x, x.sum(dtype="f2"), {}), (x, torch.tensor(x).sum().bfloat16(), {})]
    cases += [(a, product[row], {"y": v, "axis": 1, "cell": row}) for row in range(len(a))]
    for data, got, options in cases:
        for form in (got, got.item(), repr(got), repr(got.item())):
            found = explain(data, form, accumulator=accumulator, **options)
            assert found.verdict in ("correct", "rounding"), (form, found)


def test_whole_numbers_fit_16_bits_by_chance():
    ones = np.ones(4097, "f4")
    assert "'float32(4096)'" in explain(ones, "4096").notes[0]
    verdicts = [explain(ones, got).verdict for got in ("4096", "float32(4096)", "float16(4096)")]
    assert verdicts == ["cannot-tell", "bug", "correct"]
    assert explain(ones, 4064).verdict == "bug"
    assert explain(np.abs(normal(1000)), 0).verdict == "bug"


def test_a_groupby_is_read_by_label():
    column, keys = pd.Series([1.5, 2.5, 4.0]), np.array([1, 2, 3])
    for data, rest in ((column, ()), (pd.DataFrame({"a": -column, "b": column}), (1,))):
        for key in keys:
            found = explain(data, data.groupby(keys).sum(), index=keys, cell=(key, *rest))
            assert (found.verdict, found.got) == ("correct", column[key - 1])
    totals = column.groupby(keys).sum()
    with pytest.raises(ValueError, match="no label 0"):
        explain(column, totals, index=keys, cell=0)
    with pytest.raises(ValueError, match=r"would have \(4,\)"):
        explain(column, totals.to_numpy(), index=keys, cell=1)
    with pytest.raises(ValueError, match="different orders"):
        explain(column, column @ column[::-1], y=column[::-1])


@pytest.mark.parametrize("columns", [5, 7])
def test_a_vector_lies_along_the_axis_that_is_added(columns):
    m, v = normal(5, columns), normal(5, seed=1)
    exact = pytest.approx(v.astype(float) @ m[:, 2])
    assert explain(m, v @ m, y=v, axis=0, cell=2).exact == exact
    assert explain(m, v @ m, y=v[:, None], axis=0, cell=2).exact == exact
    with pytest.raises(ValueError, match="Give it as 1-D"):
        explain(m, v[None] @ m, y=v[None], axis=0, cell=2)


@pytest.mark.parametrize("cell", [3, (0, 3)])
def test_a_result_may_keep_its_axes(cell):
    x = np.arange(20.0).reshape(4, 5)
    found = explain(x, x.sum(0, keepdims=True), axis=0, cell=cell)
    assert (found.verdict, found.got) == ("correct", 42)


@pytest.mark.parametrize("seed", range(6))
def test_loops_over_sorted_or_transposed_data_are_not_suspected(seed):
    x = normal(18_000, seed=seed)
    assert explain(x, np.sort(x).cumsum()[-1]).verdict == "rounding"
    assert_not_accused(explain(x, x[np.argsort(x.round())].cumsum()[-1]))
    x = (x.reshape(6000, 3) + np.array([10, -10, 0])).astype("f2")
    assert explain(x, x.T.cumsum()[-1]).verdict == "rounding"
    assert_not_accused(explain(x.ravel(), x.T.cumsum()[-1]))


def on_tensor_cores(x, y):
    """TF32 factors, eight products at a time, with every addition cut towards zero."""
    short = [((each.view("u4") + 0x1000) >> 13 << 13).view("f4").astype("f8") for each in (x, y)]
    total = 0.0
    for products in (short[0] * short[1]).reshape(-1, 8):
        terms = np.append(products, total)
        unit = 2.0 ** (np.frexp(np.abs(terms).max())[1] - 26)
        fraction, exponent = np.frexp((np.trunc(terms / unit) * unit).sum())
        total = np.ldexp(np.trunc(fraction * 2**24), exponent - 24)
    return np.float32(total)


@pytest.mark.parametrize("shape", [lambda x: x, np.abs], ids=["signed", "positive"])
@pytest.mark.parametrize("n", [256, 4096, 32768])
def test_tensor_cores_additions_are_never_accused(shape, n):
    y, *rows = shape(normal(2 + 2**16 // n, n))
    for x in rows:
        assert_not_accused(explain(x, on_tensor_cores(x, y), y=y))
