"""`reducelab explain`: it claims a bug only with proof, and rounding only with evidence."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from reducelab.cli import main
from reducelab.ops.inputs import Input

N = 1 << 18


@pytest.fixture
def explain(tmp_path, capsys):
    def explain(values, got, *flags):
        np.save(tmp_path / "x.npy", values)
        code = main(["explain", str(tmp_path / "x.npy"), "--got", str(got), "--json", *flags])
        found = json.loads(capsys.readouterr().out)
        assert code == {"bug": 1, "cannot-tell": 2}.get(found["verdict"], 0)
        return found

    return explain


def data(dataset, dtype="float32", n=N):
    return Input("sum", dataset, dtype, n).arrays()["x"]


def test_the_exact_sum_and_the_condition_number_are_given(explain):
    found = explain(np.array([2.0**40, 1, -(2.0**40)], np.float32), 0)
    assert (found["verdict"], found["exact"]) == ("rounding", 1)
    assert found["condition"] == pytest.approx(2.0**41)


@pytest.mark.parametrize("dataset", ["uniform", "normal", "cancelling", "wide", "ramp"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_honest_sum_is_never_a_bug(explain, dataset, dtype):
    x = data(dataset, dtype)
    assert explain(x, float(x.sum()))["verdict"] in ("correct", "rounding")
    assert explain(x, float(np.cumsum(x)[-1]))["verdict"] in ("correct", "rounding")
    assert explain(x, float(np.cumsum(np.sort(x))[-1]))["verdict"] != "bug"


def test_a_tree_that_is_not_listed_is_still_rounding(explain):
    x = data("normal")
    assert explain(x, float(x.reshape(512, -1).sum(axis=1)[::-1].sum()))["verdict"] in (
        "correct",
        "rounding",
    )


@pytest.mark.parametrize(
    ("dataset", "dtype", "verdict"),
    [
        ("uniform", "float32", "cannot-tell"),
        ("normal", "float32", "cannot-tell"),
        ("uniform", "float64", "bug"),
        ("ones", "float32", "bug"),
        ("uniform", "int32", "bug"),
    ],
)
def test_a_dropped_block_is_never_called_rounding(explain, dataset, dtype, verdict):
    x = data(dataset, dtype)
    assert explain(x, np.delete(x, slice(5120, 5376)).sum().item())["verdict"] == verdict


def test_a_dropped_block_within_the_error_of_atomics_cannot_be_told(explain):
    x = data("uniform", n=1 << 22)
    assert explain(x, float(x[64:].sum()))["verdict"] == "cannot-tell"


def test_the_dropped_block_is_named_where_only_one_fits(explain):
    x = data("normal", "float64")
    found = explain(x, math.fsum(np.delete(x, slice(5120, 5376))))
    assert any("5,120 to 5,375 were dropped" in note for note in found["notes"])


def test_a_stalled_total_is_reproduced(explain):
    found = explain(np.ones(4096, np.float16), 2048)
    assert found["verdict"] == "rounding"
    assert "one running total" in found["summary"]
    assert explain(np.ones(4096, np.float16), 2048, "--accumulator", "float32")["verdict"] == "bug"


def test_too_few_digits_prove_nothing(explain):
    x = data("uniform")
    assert explain(x, f"{x.sum():.2e}")["verdict"] == "cannot-tell"


@pytest.mark.parametrize(
    ("values", "got", "verdict"),
    [
        (np.array([1, np.nan], np.float32), "nan", "correct"),
        (np.array([1, np.nan], np.float32), "1", "bug"),
        (np.array([1, 2], np.float32), "nan", "bug"),
        (np.array([-3e38, -3e38, 3e38], np.float32), "-inf", "rounding"),
        (np.array([-1.5e-3], np.float32), "-1.5e-3", "correct"),
        (np.array([], np.float32), "0", "correct"),
        (np.array([2**31 - 1, 1], np.int32), -(2**31), "rounding"),
        (np.array([2**62, 1], np.int64), 2**62, "bug"),
    ],
)
def test_edges(explain, values, got, verdict):
    assert explain(values, got)["verdict"] == verdict


def test_a_dot_product_of_two_columns(tmp_path, capsys):
    (tmp_path / "sales.csv").write_text("price;count\n1,5;2,0\n2,25;4,0\n")
    flags = ["--column", "price", "--y-column", "count", "--got", "12"]
    assert main(["explain", str(tmp_path / "sales.csv"), *flags]) == 0
    assert capsys.readouterr().out.startswith("Correct.")


@pytest.fixture
def command(capsys):
    def command(*words):
        code = main(["explain", *map(str, words)])
        return code, "".join(capsys.readouterr())

    return command


def test_columns_that_each_stall_are_reproduced(explain):
    w = np.full((2**25, 2), 2.0**-26, "f4")
    found = explain(w, 0.5)
    assert found["verdict"] == "rounding"
    assert "along axis 0" in found["summary"]


@pytest.mark.parametrize("seed", range(4))
def test_half_precision_atomics_are_rounding(explain, seed):
    x = np.random.default_rng(seed).standard_normal(1 << 17).astype(np.float16)
    got = np.add.accumulate(np.random.default_rng(100 + seed).permutation(x))[-1]
    found = explain(x, got)
    assert found["verdict"] == "rounding"
    assert any("name float32 as the accumulator" in note for note in found["notes"])


def test_blocks_and_then_a_loop_are_not_taken_for_a_dropped_block(command):
    code, text = command("ramp", "--n", 65536, "--got", 2147500032)
    assert code == 0
    assert text.startswith("Rounding can explain it. Adding in float32 (trees of 64, then a loop)")


def test_a_block_that_fits_by_chance_is_not_named(explain):
    x = data("normal")
    for lost in range(1000, 200_000, 25_000):
        found = explain(x, float(np.delete(x, slice(lost, lost + 777)).sum()))
        assert found["verdict"] == "cannot-tell"
        # A loop that takes the positive terms first can itself be off by 1 or more.
        assert ("suspect a bug" in found["summary"]) == (abs(found["error"]) > 4)
        assert not any("you would get" in note for note in found["notes"])


def test_a_dropped_tail_is_named(explain):
    x = data("normal", "float64", 70_001)
    assert "69,888 to 70,000 were dropped" in explain(x, float(x[:69_888].sum()))["notes"][-1]


def test_float32_partials_added_as_python_floats_are_not_held_to_float64s_bound(explain):
    x = data("normal", n=100_000)
    assert explain(x, sum(map(float, x.reshape(100, -1).sum(axis=1))))["verdict"] == "rounding"


def test_whole_numbers_in_a_column_may_have_been_added_as_floats(command, tmp_path):
    file = tmp_path / "whole_numbers.csv"
    file.write_text("u,v\n" + "".join(f"{1901 + k},{2303 + k}\n" for k in range(60)))
    flags = [file, "--column", "u", "--y", file, "--y-column", "v", "--got"]
    assert command(*flags, 270191470)[1].startswith("Correct.")
    code, text = command(*flags, 270191456)
    assert (code, "float32 nearest" in text) == (0, True)
    assert command(*flags, 270191470 - 1901 * 2303)[0] == 1
    assert command(*flags, 270191456, "--dtype", "int64")[0] == 1


def test_integers_were_added_as_floats_if_the_result_or_the_user_says_so(explain):
    x = np.array([2**24, 1, 1], np.int32)
    assert explain(x, 2**24)["verdict"] == "bug"
    assert explain(x, 2.0**24)["verdict"] == "rounding"
    assert explain(x, 2**24, "--accumulator", "float32")["verdict"] == "rounding"


@pytest.mark.parametrize("text", ["tensor(1.5000, device='cuda:0')", "np.float32(1.5)", " 1.5 "])
def test_a_number_can_be_pasted_as_it_was_printed(explain, text):
    assert explain(np.array([1, 0.5], np.float32), text)["verdict"] == "correct"


def test_two_numbers_differ_by_rounding_only_if_rounding_explains_each(explain):
    x = data("uniform", n=4096)
    tree, loop, short = float(x.sum()), float(np.cumsum(x)[-1]), float(x[32:].sum())
    found = explain(x, tree, "--got", str(loop))
    assert (found["verdict"], found["got"]) == ("rounding", tree)
    assert f"differ by {abs(tree - loop):.6g}" in found["summary"]
    for first, second in ((tree, short), (short, tree)):
        found = explain(x, first, "--got", str(second))
        assert found["verdict"] == "bug"
        assert [each["got"] for each in found["numbers"] if each["verdict"] == "bug"] == [short]


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors"])
def test_one_cell_of_a_sum_along_an_axis(command, tmp_path, suffix):
    x, file = np.arange(24, dtype=np.float32).reshape(2, 3, 4), tmp_path / f"x.{suffix}"
    save = {"npy": np.save, "npz": np.savez, "safetensors": lambda f, x: save_file({"x": x}, f)}
    save[suffix](file, x)
    assert command(file, "--axis", 1, "--cell", "1,2", "--got", x.sum(1)[1, 2])[0] == 0
    assert command(file, "--axis", "0,-1", "--cell", 2, "--got", x.sum((0, -1))[2])[0] == 0
    assert command(file, "--axis", 1, "--cell", "1,2", "--got", x.sum(1)[0, 2])[0] == 1


def test_one_bin_of_a_scatter(command, tmp_path):
    file = tmp_path / "sales.csv"
    file.write_text("shop,amount\n0,1.5\n2,2.25\n0,4\n")
    flags = [file, "--column", "amount", "--index-column", "shop", "--cell"]
    assert [command(*flags, cell, "--got", 5.5)[0] for cell in (0, 1, 2)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--got 1 --got 2", "one number, or two to compare, not 3"),
        ("--axis 0", "Name one, as in --cell 0"),
        ("--axis 2 --cell 0", "no axis 2"),
        ("--axis 0 --cell 3", "no cell 3"),
        ("--axis 0 --cell -1", "no cell -1"),
        ("--cell 0", "has no cells"),
        ("--index x.npy --cell 0", "must hold integers"),
        ("--index short.npy --cell 0,0", "The index has 4 values"),
        ("--y short.npy", "lengths differ"),
    ],
)
def test_a_question_with_no_meaning_is_refused(command, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((2, 3), np.float32))
    np.save("short.npy", np.arange(4))
    code, text = command("x.npy", "--got", 1, *flags.split())
    assert code == 2
    assert message in text


def test_too_many_values_are_refused_before_they_are_made(command):
    assert "limit of explain" in command("normal", "--n", "2^33", "--got", 1)[1]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_narrow_column_may_have_been_added_in_float64(command, tmp_path, dtype):
    x, file = data("uniform", dtype, 1000), tmp_path / "x.csv"
    pd.DataFrame({"v": x}).to_csv(file, index=False)
    code, text = command(file, "--got", x.sum(dtype="f8"))
    assert (code, f"held as {dtype}" in text) == (0, True)
    assert command(file, "--got", x[1:].sum(dtype="f8"))[0] == 1


@pytest.mark.filterwarnings("ignore:.*read as NaN")
@pytest.mark.parametrize("flags", [[], ["--dtype", "float32"]])
def test_missing_integers_are_left_out(command, tmp_path, flags):
    pd.DataFrame({"v": pd.array([3, None, 5], "Int64")}).to_parquet(file := tmp_path / "x.parquet")
    assert [command(file, "--got", got, *flags)[0] for got in (8, 9)] == [0, 1]


def test_an_index_may_be_text_as_numpy_saves_it(explain, tmp_path):
    np.savetxt(index := tmp_path / "index.txt", [1, 0, 1])
    rows = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert explain(rows, 6, "--index", str(index), "--cell", "1,1")["verdict"] == "correct"


def test_text_has_no_axes(command, tmp_path):
    np.savetxt(file := tmp_path / "x.txt", np.ones((2, 3)))
    code, text = command(file, "--axis", 0, "--cell", 1, "--got", 2)
    assert (code, "save the array as .npy" in text) == (2, True)


def test_a_warning_is_one_plain_line(tmp_path):
    (tmp_path / "x.csv").write_text("name,v\na,1.5\nb,\n")
    program = "from reducelab.cli import main; main('explain x.csv --column v --got 1.5'.split())"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    warning = "x.csv: line 3 has no value in this column, and is read as NaN"
    assert done.stderr == f"reducelab: warning: {warning}\n"


def test_a_number_may_have_thousands_separators(explain, command):
    assert explain(np.array([433_000, 88.08]), "433,088.08")["verdict"] == "correct"
    assert "could be 4096 or 4.096" in command("ones", "--n", 4096, "--got", "4,096")[1]
