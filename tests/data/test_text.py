"""Text files give the values that were written, or a message that names the cause."""

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reducelab.data import delimited, readers
from reducelab.data.datafile import DataFile
from reducelab.data.readers import read_array
from reducelab.errors import UserError

pytestmark = pytest.mark.filterwarnings("error")

FILES = Path(__file__).parent / "files"
VALUES = np.random.default_rng(0).normal(size=(50, 3)) * 10.0 ** np.arange(-9, 18, 9)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(column=None, dtype=None):
    readers._open_version.cache_clear()
    return read_array(DataFile("x.csv", column=column, dtype=dtype))


def read_text(text, column="value", dtype=None):
    Path("x.csv").write_bytes(text.encode())
    return read(column, dtype)


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [
        ("series.csv", "0", 16.25),
        ("series.csv", "#2", 16.25),
        ("series.csv", None, 16.25),
        ("years.csv", "2024", 65),
        ("spaces.txt", "#2", 950),
        ("op.csv", "us", 4),
        ("text.dat", None, 32),
    ],
)
def test_names_indices_and_text_are_not_added_in(name, column, total):
    assert read_array(DataFile(str(FILES / name), column=column)).sum() == total


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("years.csv", "#3", "line 1 could be the header.*give '2024'"),
        ("spaces.txt", None, "say which column.*'#1', '#2'"),
        ("spaces.txt", "1", "no column '1'.*'#1', '#2'"),
        ("unquoted.csv", "amount", "line 3 has more cells"),
    ],
)
def test_a_file_that_reads_two_ways_is_refused(name, column, message):
    with pytest.raises(UserError, match=message):
        read_array(DataFile(str(FILES / name), column=column))


def test_text_with_a_raw_suffix_and_a_dtype_is_called_text():
    with pytest.raises(UserError, match="it is text"):
        read_array(DataFile(str(FILES / "text.dat"), dtype="float32"))


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2], [2023, 2024, 2025], [32, 64, 128]])
@pytest.mark.parametrize(
    "values", [VALUES, np.arange(150).reshape(50, 3) * 7], ids=["float", "int"]
)
def test_pandas_frames_and_series_read_back(values, names, index):
    frame = pd.DataFrame(values, columns=names)
    for name in names:
        frame.to_csv("x.csv", index=index)
        assert read(str(name)).tobytes() == frame[name].to_numpy().tobytes()
    frame[names[0]].to_csv("x.csv", index=index)
    assert read(str(names[0])).tolist() == frame[names[0]].tolist()


@pytest.mark.parametrize(
    "index", [range(50), [f"row {at}" for at in range(50)], pd.date_range("2024", periods=50)]
)
@pytest.mark.parametrize("name", [None, "value"])
def test_a_series_needs_no_column(name, index):
    pd.Series(VALUES[:, 0], index, name=name).to_csv("x.csv")
    assert read().tolist() == VALUES[:, 0].tolist()


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("values", [[np.nan, 1.0, 2.5], [1e-20, np.nan, 2.5], [1.0, 2.5, np.nan]])
def test_what_pandas_leaves_empty_is_nan(values, index):
    pd.DataFrame({"name": list("abc"), "value": values}).to_csv("x.csv", index=index)
    with pytest.warns(UserWarning, match=f"line {np.isnan(values).argmax() + 2} .* read as NaN"):
        np.testing.assert_array_equal(read("value"), values)
    pd.Series(values, name="value").to_csv("x.csv", index=False)
    with pytest.warns(UserWarning, match="read as NaN"):
        np.testing.assert_array_equal(read(), values)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ", "])
@pytest.mark.parametrize("fmt", ["%.18e", "%30.17g"])
@pytest.mark.parametrize("header", ["", "a b c", "Run 3, of 5\nseed 7\na b c"])
def test_savetxt_reads_back(header, fmt, delimiter):
    header = header.replace("a b c", delimiter.join("abc"))
    np.savetxt("x.csv", VALUES, fmt, delimiter, header=header, footer="50 rows, 3 columns")
    for place, name in enumerate("abc"):
        for column in (f"#{place + 1}", name)[: 1 + bool(header)]:
            assert read(column, "float64").tolist() == VALUES[:, place].tolist()
    with pytest.raises(UserError, match="say which column"):
        read()
    np.savetxt("x.csv", VALUES[:, 0], fmt, delimiter, header=header)
    assert read().tolist() == VALUES[:, 0].tolist()


@pytest.mark.parametrize("sep", [" ", ",", ", ", "\t", ";", "\n"])
@pytest.mark.parametrize("values", [VALUES.ravel(), np.arange(100, 400)], ids=["float", "int"])
def test_tofile_reads_back(values, sep, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    values.tofile("x.csv", sep)
    assert read().tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "text",
    [
        "name,value\na,1234.5\nb,-0.25\n",
        "\ufeffVALUE ;name\r\n1234,5;a\r\n-0,25;b\r\n",
        "sep=;\nname;value\na;1.234,50\n;\nb;\u22120,25\n;\n",
        'Value,\nReport for 2024,\n,\nname,value\n"a, b","1,234.5"\nc,-2.5E-01\n\nSource: us,\n',
        "name\tvalue\na\t1 234,5\nname\tvalue\nb\t-0,25",
        "value\n1234,5\n-0,25\n",
        "value\r+1 234.5\r-.25\r",
        "name|value|note\na|1'234.5\nb|-0.25|fine\n\nSource: us\n",
        'name, value\n"a\n""b""", "1,234.5"\n# c, -0.25\n',
        "name   value\n   a  1234.5\n   b   -0.25 \n\nMade by us all\n",
        "name,value\nTotal,1234.5\nsum,-0.25\n",
        "ages,name,value\nAll,a,1234.5\nAll,Total SA,-0.25\n",
    ],
)
def test_spreadsheet_text_reads_like_clean_text(text):
    assert read_text(text).tolist() == [1234.5, -0.25]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("1\n-2\n", None),
        ("Title\n\nvalue\n1\n-2\n", None),
        ("Run 3 of 5\nmy value\n1\n-2\n", None),
        ("7,1\n8,-2\n", "#2"),
        ("a,1\nb,-2\n", "#2"),
        ("Two runs of ours\n7 1\n8 -2\n", "#2"),
        (",0\n0,1\n,0\n0,-2\n", "#2"),
    ],
)
def test_a_column_need_not_have_a_name(text, column):
    values = read_text(text, column)
    assert (values.dtype, values.tolist()) == (np.int64, [1, -2])


def test_text_keeps_its_precision():
    assert read_text(f"value\n{2**53 + 1}\n{2**63 - 1}\n").tolist() == [2**53 + 1, 2**63 - 1]
    assert read_text("value\n0.1\n", dtype="float32").tobytes() == np.float32(0.1).tobytes()
    hard = ["0.30000000000000004", "-inf", "2.4703282292062328e-324", f"{2**53 + 1}.{1:040}"]
    assert read_text("\n".join(["value", *hard])).tolist() == list(map(float, hard))


@pytest.mark.parametrize("block", [40, 57, 101, 1000])
def test_a_block_may_end_anywhere(block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    notes = ["", "a,b", 'one\n"two",3\n\nfour', "plain", "plain", "plain", "plain"]
    with Path("x.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(
            [("value", "note"), *((at, notes[at % 7]) for at in range(70))]
        )
    assert read("value").tolist() == list(range(70))
    with pytest.raises(UserError, match="line 102: 'oops'"):
        read_text(Path("x.csv").read_text() + "oops,\n")


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("name,value\na,1\nb,2\nTotal,3\n", "value", "line 4 is a totals row"),
        ("name,value\na,1\nb,2\nSum,3\n", "value", "line 4 is a totals row"),
        ("name,value\na,1\nb,2\nTotal,4\n", "value", "line 4 is a totals row"),
        ("name,value\na,1\nb,2\nsum,3\n", "value", "line 4 is a totals row"),
        ("name,value\na,5\nSum,5\n", "value", "line 3 is a totals row"),
        ("name,value\nTotal,3\na,1\nb,2\n", "value", "line 2 is a totals row"),
        ("name,value\na,1\nb,2\nSubtotal,3\nc,5\n", "value", "line 4 is a totals row"),
        ("s,value\n1,4.0\n2,4.0\nAll,8.0\n", "value", "line 4 is a totals row"),
        ("s,value\n1,3.0\n2,5.0\nAll,4.0\n", "value", "line 4 is a totals row"),
        ("s,value\na,1\nb,2\nNorth Total,3\nc,5\n", "value", "line 4 is a totals row"),
        *(
            (f"s,value\na,1\nb,2\n{label},3\n", "value", "line 4 is a totals row")
            for label in ("Grand Total", "Total Result", "Gesamtergebnis", "総計", "(all)")
        ),
        ("0\n3\n4\n5\n", None, "line 1 could be the header"),
        ("name,value\na,1\nb,\n", "value", "line 3 has no value"),
        ("name;value\na;1,5\nb;\n", "value", "line 3 has no value"),
        ("name,value\na,1.5\nb\n", "value", "line 3: 'b' is not a number"),
        ("name,value\na,1\n\nNorth\nb,2\n", "value", "line 4: 'North' is not a number"),
        ("name,value\na,1\nb,#DIV/0!\n", "value", "line 3: '#DIV/0!' is not a number"),
        ("value\n1\n\nn/a\n", "value", "line 4: 'n/a' is not a number"),
        ("value\n1\n0x10\n", "value", "line 3: '0x10' is not a number"),
        ("name,value,note\na,1,5,fine\n", "value", "line 2 has more cells"),
        ("name,value,\na,1,\nb,1,200\n", "value", "line 3 has more cells"),
        ("1,1,200\n2,300\n", "#2", "line 2 has fewer cells"),
        ("1 200\n300\n450\n", "#1", "line 2 has fewer cells"),
        ("name;value\na;1.234\n", "value", "line 2: '1.234' could have"),
        ("name;value\na;1.5\nb;2,5\n", "value", "one decimal mark"),
        ("value,value\n1,2\n", "value", "2 columns named"),
        ('name,value\n"a,1\nb,2\n', "value", "line 2: the quoting"),
        ('value,name\n1,a\n2,"b\n3,c\n4,"d"\n', "value", "line 3: the quoting"),
        ("Title\nname,amount\na,1\n", "value", "no column 'value'.*'name', 'amount'"),
        ("a,b\n1,5\n2,6\n", "5", "no column '5'"),
        ("1,5\n2,25\n", None, "say which column.*'#1', '#2'"),
        ("1,5\n2,25\n", "#3", "no column.*#3"),
        (",2.5\n1.5,3.5\n", "#2", "line 1 could be the header"),
        ("1.5,\n2.5,3.5\n", "#2", "line 1 has no value"),
        ('value\n1\n""\n2\n', None, "line 3 has no value"),
        ("0,1\n7,9\n", "#2", "line 1 could be the header"),
        ("0\n0.5\n1.0\n", None, "line 1 could be the header"),
        ("shop,1,2,3\nA,5,9,4\n", "#2", "line 1 could be the header"),
        ("id,64\n1,5\n", "#2", "line 1 could be the header"),
        ("size,64,128\nA,1.5,2.5\n", "#2", "line 1 could be the header"),
        ("value\nn/a\n1\n", None, "line 2: 'n/a'"),
        ("value\nabout 3\n1\n", None, "line 2: 'about 3'"),
        ("value\n99999999999999999999\n", None, "too large for int64"),
        ("value\n1e999\n", None, "too large for float64"),
        ("value\n", "value", "no values"),
        ("", None, "empty"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(text, column, message):
    with pytest.raises(UserError, match=message):
        read_text(text, column)


@pytest.mark.parametrize(
    ("text", "message"),
    [("value\n1\n2\n4\n7\n", "line 5 is the sum"), ("value\n1\n\n2\n4\n9\n", "line 3 is empty")],
)
def test_what_may_be_a_total_or_a_missing_value_is_pointed_out(text, message):
    with pytest.warns(UserWarning, match=message):
        assert read_text(text).size == 4


def test_labels_may_be_in_a_windows_code_page_but_utf_16_is_refused():
    Path("x.csv").write_text("name;value\nMüller;1,5\n", encoding="cp1252")
    assert read("value").tolist() == [1.5]
    Path("x.csv").write_text("value\n1\n", encoding="utf-16")
    with pytest.raises(UserError, match="not UTF-8"):
        read()


def test_text_past_the_limit_is_refused():
    Path("x.csv").touch()
    os.truncate("x.csv", 2**30 + 1)
    with pytest.raises(UserError, match="limited to 1 GiB"):
        read()
