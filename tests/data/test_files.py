"""Users' files give their values unchanged, or a message that names the cause."""

import mmap
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

from reducelab.data import readers
from reducelab.data.datafile import DataFile
from reducelab.data.datasets import is_file
from reducelab.data.readers import read_array
from reducelab.errors import UserError
from reducelab.numerics.dtypes import DTYPES, Array
from reducelab.ops.files import file_input

pytestmark = pytest.mark.filterwarnings("error")

BINARY = ["npy", "npz", "safetensors", "bin", "parquet"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def write(array: Array, suffix: str = "npy", name: str = "x") -> DataFile:
    path, other = f"{name}.{suffix}", np.ones(array.size)
    unnamed = "bfloat16" if array.dtype.name == "bfloat16" else None
    if suffix == "npy":
        np.save(path, array)
        return DataFile(path, dtype=unnamed)
    if suffix == "npz":
        np.savez_compressed(path, other=other, weights=array)
        return DataFile(path, key="weights", dtype=unnamed)
    if suffix == "safetensors":
        save_file({"other": other, "weights": array}, path)
        return DataFile(path, key="weights")
    if suffix == "parquet":
        pq.write_table(pa.table({"other": other, "weights": array.ravel()}), path)
        return DataFile(path, column="weights")
    array.tofile(path)
    return DataFile(path, dtype=array.dtype.name)


@pytest.mark.parametrize("shape", [(3, 4), (0,)])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(s, d) for s in BINARY for d in DTYPES if (s, d) != ("parquet", "bfloat16")],
)
def test_binary_formats_keep_every_bit(suffix: str, dtype: str, shape: tuple[int, ...]) -> None:
    raw = np.random.default_rng(0).bytes(int(np.prod(shape)) * DTYPES[dtype].itemsize)
    source = file_input("sum", write(np.frombuffer(raw, DTYPES[dtype]).reshape(shape), suffix))
    assert source.dtype == dtype
    assert source.arrays()["x"].tobytes() == raw


def test_byte_order_and_memory_order_do_not_matter() -> None:
    array = read_array(write(np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))))
    assert array.tobytes() == np.arange(6, dtype=np.float32).tobytes()


@pytest.mark.parametrize("suffix", BINARY)
def test_a_truncated_file_is_refused_by_name(suffix: str) -> None:
    file = write(np.arange(100.0), suffix)
    Path(file.path).write_bytes(Path(file.path).read_bytes()[:-3])
    with pytest.raises(UserError, match=f"^x.{suffix}: .*truncated"):
        file_input("sum", file)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (DataFile("missing.npy"), "missing.npy: no such file"),
        (DataFile("."), "not a regular file"),
        (DataFile("x.npz"), "say which key.*'other', 'weights'"),
        (DataFile("x.safetensors", key="weight"), "no key 'weight'.*'weights', 'other'"),
        (DataFile("x.parquet"), "say which column.*'other', 'weights'"),
        (DataFile("x.npz", column="weights"), "no columns; give a key"),
        (DataFile("x.bin"), "needs a dtype"),
        (DataFile("x.bin", dtype="float"), "unknown dtype 'float'"),
        (DataFile("x.xlsx", dtype="float32"), ".xlsx files cannot be read"),
    ],
)
def test_a_wrong_description_says_what_to_give(file: DataFile, message: str) -> None:
    for suffix in (*BINARY, "xlsx"):
        write(np.ones(2), suffix)
    with pytest.raises(UserError, match=message):
        file_input("sum", file)


@pytest.mark.parametrize(
    ("array", "dtype", "message"),
    [
        (np.array([{}]), "float32", "Python objects"),
        (np.array([1j]), "float32", "not a real number"),
        (np.array(["1"]), "float32", "not a real number"),
        (np.ones(1, np.uint8), None, "uint8 is not supported"),
        (np.ones(1, DTYPES["bfloat16"]), None, "if they are bfloat16"),
        (np.array([1, 1.5]), "int32", "element 1, which is 1.5"),
        (np.array([np.nan]), "int64", "cannot hold"),
        (np.array([2.0**63]), "int64", "cannot hold"),
        (np.array([2**63], np.uint64), "int64", "cannot hold"),
        (np.array([1e5]), "float16", "cannot hold"),
    ],
)
def test_nothing_is_cast_or_unpickled_silently(
    array: Array, dtype: str | None, message: str
) -> None:
    with pytest.raises(UserError, match=message):
        file_input("sum", DataFile(write(array).path, dtype=dtype))


@pytest.mark.parametrize(
    ("array", "dtype", "expected"),
    [
        (np.array([255], np.uint8), "int32", 255),
        (np.array([True]), "int32", 1),
        (np.array([-3], DTYPES["bfloat16"]), "int64", -3),
        (np.array([1 + 2**-8 + 2**-40]), "bfloat16", 1 + 2**-7),
        (np.array([np.inf]), "float16", np.inf),
    ],
)
def test_a_requested_conversion_rounds_once(array: Array, dtype: str, expected: float) -> None:
    file = DataFile(write(array, "safetensors").path, key="weights", dtype=dtype)
    converted = read_array(file)
    assert (converted.dtype.name, float(converted[0])) == (dtype, expected)


def test_an_archive_is_not_read_as_raw_values() -> None:
    Path(write(np.ones(8), "npz").path).rename("model.bin")
    with pytest.raises(UserError, match="zip archive"):
        read_array(DataFile("model.bin", dtype="float16"))


def test_missing_parquet_values_are_not_dropped() -> None:
    pq.write_table(pa.table({"value": [1.0, None]}), "x.parquet")
    with pytest.warns(UserWarning, match="lacks 1 of its values"):
        np.testing.assert_array_equal(read_array(DataFile("x.parquet")), [1, np.nan])
    pq.write_table(pa.table({"value": [2**53 + 1, None]}), "large.parquet")
    with pytest.raises(UserError, match="lacks 1 of its values"):
        file_input("sum", DataFile("large.parquet"))


def test_a_pivot_tables_margin_is_not_data() -> None:
    frame = pd.DataFrame({"shop": ["a", "b"], "value": [1.0, 2.0]})
    frame.pivot_table("value", "shop", margins=True).to_parquet("x.parquet")
    with pytest.raises(UserError, match="'All', is a totals row"):
        read_array(DataFile("x.parquet"))


def test_parquet_from_pandas_keeps_nan_and_leaves_out_the_index() -> None:
    pd.DataFrame({"value": [1.5, np.nan, 2.5]}, index=[7, 3, 9]).to_parquet("x.parquet")
    with pytest.warns(UserWarning, match="read as NaN"):
        np.testing.assert_array_equal(read_array(DataFile("x.parquet")), [1.5, np.nan, 2.5])
    assert read_array(DataFile("x.parquet", column="__index_level_0__")).tolist() == [7, 3, 9]


@pytest.mark.parametrize("dtype", [None, "float64"])
def test_parquet_decimals_round_once(dtype: str | None) -> None:
    digits = np.random.default_rng(0).integers(-(2**62), 2**62, 1000).tolist()
    decimals = [Decimal(each).scaleb(-9) for each in (*digits, 0, 1)]
    pq.write_table(pa.table({"price": decimals}), "x.parquet")
    assert read_array(DataFile("x.parquet", dtype=dtype)).tolist() == list(map(float, decimals))


def test_whole_parquet_decimals_stay_exact() -> None:
    pq.write_table(pa.table({"count": [Decimal(2**53 + 1)]}), "x.parquet")
    assert read_array(DataFile("x.parquet")).tolist() == [2**53 + 1]


@pytest.mark.parametrize("suffix", ["npy", "safetensors", "bin"])
def test_large_formats_are_mapped_and_not_copied(suffix: str) -> None:
    array = read_array(write(np.ones((2, 8), DTYPES["bfloat16"]), suffix))
    while isinstance(array, np.ndarray):
        array = array.base
    assert isinstance(array, mmap.mmap)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text", ["Größe\n1.5\n2.5\n", "1.5 2.5 ", "1.5,2.25", "5kg\n6kg\n", "1234"]
)
def test_text_is_never_read_as_raw_values(text: str, encoding: str) -> None:
    Path("x.f16").write_text(text, encoding=encoding)
    with pytest.raises(UserError, match="it is text"):
        read_array(DataFile("x.f16", dtype="float16"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_raw_values_that_repeat_are_not_taken_for_text(dtype: str) -> None:
    for value in (*range(101), *np.arange(100) / 100, *np.arange(200) / 10):
        array = np.full(16, value).astype(DTYPES[dtype])
        file = write(array, "dat", f"x{value}")
        if dtype == "float16" and value in (0.22, 0.44, 0.45, 0.63, 0.65, 0.9):
            with pytest.raises(UserError, match="if it is binary"):  # 0.9 spells 3;3;3;
                read_array(file)
        else:
            assert read_array(file).tobytes() == array.tobytes()


def test_the_limit_on_length_is_enforced(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(readers, "MAX_N", 3)
    with pytest.raises(UserError, match="the limit is 3"):
        file_input("sum", write(np.ones(4)))


def test_second_operands_come_from_files_or_have_defaults() -> None:
    x = write(np.array([1.0, 2.0, 3.0]))
    y, index = write(np.array([4.0, 5.0, 6.0]), name="y"), write(np.array([2, 0, 4]), name="i")
    both = DataFile(x.path, y=y, index=index)
    assert file_input("dot", x).arrays()["y"].tolist() == [1, 2, 3]
    assert file_input("dot", both).arrays()["y"].tolist() == [4, 5, 6]
    assert file_input("scatter", x, 3, "sorted").arrays()["index"].tolist() == [0, 1, 2]
    scatter = file_input("scatter", both, skew="zipf")
    assert (scatter.bins, scatter.skew, scatter.index_dtype) == (5, None, "int64")
    narrowed = file_input("scatter", both, index_dtype="int32").arrays()["index"]
    assert (narrowed.dtype, narrowed.tolist()) == (np.int32, [2, 0, 4])


@pytest.mark.parametrize(
    ("op", "partner", "message"),
    [
        ("dot", [1.0], "lengths differ"),
        ("dot", [1, 2], "float64 but other.npy is int64"),
        ("scatter", [0], "lengths differ"),
        ("scatter", [0, 4], "other.npy holds 4, which is out of range"),
        ("scatter", [0, -1], "holds -1"),
        ("scatter", [0.0, 1.0], "must hold integers"),
    ],
)
def test_a_second_operand_must_fit(op: str, partner: list[float], message: str) -> None:
    other = write(np.array(partner), name="other")
    with pytest.raises(UserError, match=message):
        file_input(op, DataFile(write(np.ones(2)).path, y=other, index=other), bins=4)


def test_a_file_that_changed_after_planning_is_noticed() -> None:
    source = file_input("sum", write(np.ones(2)))
    write(np.ones(3))
    with pytest.raises(UserError, match="now holds 3 values"):
        source.arrays()


def test_the_label_has_no_directory() -> None:
    path = Path(write(np.ones(2), "npz").path).resolve()
    assert file_input("sum", DataFile(str(path), key="weights")).label == "x.npz:weights"


def test_paths_are_told_from_dataset_names() -> None:
    assert all(map(is_file, ["x.npy", "data/x", "normal.npy", "./ones"]))
    assert not any(map(is_file, ["normal", "normla", "constant:0.1", "constnt:0.1"]))
