"""Merging: nothing lost, nothing doubled, and nothing written when something is wrong."""

import itertools
import os

import pyarrow.parquet as pq
import pytest

from reducelab.cli import main
from reducelab.errors import UserError
from reducelab.tables.merge import merge_tables, mixed_sources
from reducelab.tables.missing import missing_row
from reducelab.tables.store import read_tables
from running import reducelab


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture
def merged(tmp_path):
    """Merges made-up results, and gives the folder of tables."""
    names = (tmp_path / f"folder{k}" for k in itertools.count())

    def merge(*sources):
        output = next(names)
        merge_tables([s.write(next(names)) / "tables" for s in sources], output)
        return output

    return merge


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr("reducelab.cli.merge.write_report", lambda _, page: page.touch())


def rows(folder, table):
    return read_tables(folder)[table].to_pylist()


def test_the_command_writes_both_machines_tables_and_one_report(results, tmp_path):
    results(1, sizes=[1024]).write(tmp_path / "a")
    results(2, "b", "NVIDIA H200", sizes=[1024]).write(tmp_path / "b")
    done = reducelab("merge", "a", "b/tables", "-o", "new/all", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    output = tmp_path / "new" / "all"
    assert {row["device"] for row in rows(output / "tables", "timings")} == {"cuda-a", "cuda-b"}
    assert "</html>" in (output / "report.html").read_text()


def test_order_and_repetition_change_no_byte(results, merged):
    a, b, again = results(1), results(2, "b"), results(3)
    again.edit("variants", {"variant": "cub"}, about="reworded")
    a.edit("accuracy", {"variant": "atomic"}, ulp_error=float("nan"))
    expected = contents(merged(a, b, again))
    assert contents(merged(again, b, a)) == expected
    assert contents(merged(b, a, again, a, b)) == expected


def test_a_second_run_on_one_device_adds_its_measurements_but_no_device(results, merged):
    folder = merged(results(1), results(2))
    assert len(rows(folder, "timings")) == 2 * len(results(1).rows["timings"])
    assert [row["measured_at"][:4] for row in rows(folder, "devices")] == ["2002"]


@pytest.mark.parametrize("column", ["source_hash", "input_hash"])
def test_rows_that_differ_only_in_a_hash_are_both_kept(results, merged, column):
    edited = results(1).edit("timings", {"variant": "tuned"}, **{column: "other"})
    timings = rows(merged(results(1), edited), "timings")
    tuned = [row[column] for row in timings if (row["variant"], row["n"]) == ("tuned", 1024)]
    assert len(set(tuned)) == len(tuned) == 2


def test_a_variant_with_two_sources_is_named(results, merged):
    edited = results(2).edit("variants", {"variant": "tuned"}, source_hash="other")
    assert mixed_sources(merged(results(1), edited)) == ["sum/tuned"]


def test_two_values_for_one_measurement_are_refused(results, merged):
    with pytest.raises(UserError, match=r"disagree about median_us .*tuned, n = 1024"):
        merged(results(1), results(1).scale(2, variant="tuned", n=1024))


@pytest.mark.parametrize("output", ["a", "a/tables"])
@pytest.mark.parametrize("inputs", [["a", "b"], ["b"]])
def test_the_output_keeps_what_it_held(results, merged, tmp_path, no_page, inputs, output):
    a, b = results(1), results(2, "b")
    a.write(tmp_path / "a"), b.write(tmp_path / "b")
    for _ in range(2):
        folders = [str(tmp_path / name) for name in inputs]
        assert main(["merge", *folders, "-o", str(tmp_path / output)]) == 0
        assert contents(tmp_path / "a" / "tables") == contents(merged(a, b))
    assert sorted(file.name for file in (tmp_path / "a").iterdir()) == ["report.html", "tables"]


@pytest.mark.parametrize("moves", [3, 9, 12, 14, 15, 16])
def test_an_interrupted_merge_leaves_one_whole_set(results, merged, tmp_path, no_page, moves):
    a, b = results(1, sizes=[1024]), results(2, "b", sizes=[1024])
    a.write(tmp_path / "a"), b.write(tmp_path / "b")
    whole, count = (contents(tmp_path / "a" / "tables"), contents(merged(a, b))), itertools.count()

    def failing(move):
        def once(*paths):
            if next(count) == moves:
                raise OSError(5, "Input/output error")
            return move(*paths)

        return once

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, failing(getattr(os, name)))
        main(["merge", str(tmp_path / "b"), "-o", str(tmp_path / "a")])
    assert contents(tmp_path / "a" / "tables") in whole


def truncate(file):
    file.write_bytes(file.read_bytes()[:200])


def flip_a_byte(file):
    column = pq.read_metadata(file).row_group(0).column(0)
    data = bytearray(file.read_bytes())
    data[column.dictionary_page_offset + column.total_compressed_size - 1] ^= 0xFF
    file.write_bytes(data)


def from_the_future(file):
    pq.write_table(pq.read_table(file).replace_schema_metadata({"reducelab.format": "99"}), file)


def without_a_column(file):
    pq.write_table(pq.read_table(file).drop_columns("status"), file)


@pytest.mark.parametrize("where", ["b", "out"])
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (truncate, "is damaged"),
        (flip_a_byte, "is damaged"),
        (without_a_column, "is damaged"),
        (from_the_future, "is in format 99"),
        (lambda file: file.unlink(), "is missing"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_written(
    results, tmp_path, capsys, where, harm, message
):
    results(1).write(tmp_path / "out"), results(2, "b").write(tmp_path / "b")
    victim = tmp_path / where / "tables" / "devices.parquet"  # the last to be read
    harm(victim)
    before = contents(tmp_path)
    assert main(["merge", str(tmp_path / "b"), "-o", str(tmp_path / "out")]) == 2
    assert f"{victim} {message}" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_folder_without_tables_and_a_file_for_output_are_refused(results, tmp_path, capsys):
    assert main(["merge", str(tmp_path), "-o", str(tmp_path / "out")]) == 2
    assert "holds no tables" in capsys.readouterr().err
    (tmp_path / "file").write_text("mine")
    assert main(["merge", str(results(1).write(tmp_path / "a")), "-o", str(tmp_path / "file")]) == 2
    assert "Cannot write to" in capsys.readouterr().err
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("output", ["mine", "mine/tables"])
def test_an_unrelated_page_is_not_overwritten(results, tmp_path, capsys, output):
    results(1).write(tmp_path / "a"), (tmp_path / "mine").mkdir()
    if output == "mine/tables":
        results(2).write(tmp_path / "mine")
    (tmp_path / "mine" / "report.html").write_text("<!doctype html><title>My thesis</title>")
    before = contents(tmp_path)
    assert main(["merge", str(tmp_path / "a"), "-o", str(tmp_path / output)]) == 2
    assert "is not a reducelab report" in capsys.readouterr().err
    assert contents(tmp_path) == before


def lacking(results, target, *experiments):
    row = missing_row(target, "cuda", experiments, "Its jobs did not finish.")
    results.rows["devices"].append(row | {"sweep": "sweep"})
    return results


def missing(folder):
    return [row["target"] for row in rows(folder, "devices") if row["status"] == "missing"]


def test_a_missing_target_gives_way_only_to_its_own_results(results, merged):
    partial = lacking(results(1, target="up"), "down", "speed")
    assert missing(merged(partial, results(2, "b", target="third"))) == ["down"]
    assert missing(merged(partial, results(2, "b", target="down"))) == []


def test_a_half_finished_target_stays_missing_until_the_rest_arrives(results, merged):
    partial = lacking(results(1, target="gpu"), "gpu", "error", "dot")
    error, dot = (
        results(seed, target="gpu", experiment=name).edit("devices", {}, sweep=name)
        for seed, name in enumerate(["error", "dot"], start=2)
    )
    assert missing(merged(partial, partial)) == ["gpu"]
    assert missing(merged(partial, error)) == ["gpu"]
    assert missing(merged(partial, error, dot)) == []


def test_another_machine_does_not_make_good_a_local_sweep_that_was_cut_short(results, merged):
    def machine(seed, name):
        return results(seed, name, target="local").edit("devices", {}, hardware=name)

    partial = machine(1, "a")
    begun_on = partial.rows["devices"][0]
    row = missing_row("local", "cuda", ["error"], "It was stopped.", begun_on)
    partial.rows["devices"].append(row | {"sweep": "sweep"})
    assert missing(merged(partial, machine(2, "b"))) == ["local"]
    assert missing(merged(partial, machine(3, "a"))) == []
