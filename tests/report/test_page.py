"""The page and its command, on tables that are empty, partial, damaged or too large."""

import base64
import csv
import gzip
import io
import re
from pathlib import Path

import pytest

from reducelab.cli import main
from reducelab.report import downloads, sections
from reducelab.report.drawing import Image
from reducelab.report.markup import environment
from reducelab.report.page import VIEWS, write_report
from reducelab.tables.schemas import TABLES
from report.lab import Lab, everything


def render(lab, folder):
    write_report(lab.write(folder), folder / "report.html")
    return (folder / "report.html").read_text()


def test_empty_tables_give_a_page_that_says_so(tmp_path):
    lab = Lab()
    lab.rows["devices"].clear()
    page = render(lab, tmp_path)
    assert "Nothing was measured" in page and "Nothing can be recommended" in page


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is most of a page's time, and other tests look at the figures."""
    monkeypatch.setitem(environment().filters, "drawn", lambda _: Image("<svg/>", 4, 3, 1))


@pytest.mark.parametrize("kept", [name for name in TABLES if name != "variants"])
def test_any_one_table_is_enough_for_a_page(kept, tmp_path, undrawn):
    lab = everything()
    lab.rows = {name: rows if name == kept else [] for name, rows in lab.rows.items()}
    page = render(lab, tmp_path)
    assert "Which kernel to use" not in page
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r' id="([^"]*)"', page))


def test_the_same_tables_give_the_same_bytes(lab, tmp_path):
    lab.time("exact", 11)
    lab.time("cub", 10)
    page = render(lab, tmp_path)
    assert page == render(lab, tmp_path) and "<figure" in page
    assert page.count("#define SHARED 1") == 1


def test_a_report_on_one_experiment_says_nothing_of_the_questions(lab, tmp_path):
    lab.time("tuned", 10)
    lab.compiled("a device", "ok", backend="opencl", basis="extensions")
    page = render(lab, tmp_path)
    shown = [view.address for view in VIEWS if f'id="{view.address}"' in page]
    assert shown == ["start", "explore", "claims", "sources", "reproduce", "data", "method"]
    assert "question" not in page[page.index("<body>") :].lower()


def test_a_table_too_large_for_the_page_says_what_it_lacks(lab, monkeypatch):
    for n in range(3000):
        lab.probe("a", n=n)
    lab.probe("a", 1.0)
    monkeypatch.setitem(downloads.BUDGETS, "accuracy", 2000)
    accuracy = lab.findings().downloads["accuracy"]
    assert accuracy.lacks == "the probes that passed"
    assert len(gzip.decompress(base64.b64decode(accuracy.base64)).splitlines()) == 2


def test_no_section_imports_another():
    folder = Path(sections.__file__).parent
    assert not [each.name for each in folder.glob("*.py") if ".sections" in each.read_text()]


def test_the_command_writes_the_page_and_the_picture(lab, tmp_path):
    lab.time("exact", 11)
    lab.time("cub", 10)
    lab.write(tmp_path)
    assert main(["report", str(tmp_path), "--picture", str(tmp_path / "a.png")]) == 0
    assert "Which kernel to use" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def downloaded(lab, name):
    table = lab.findings().downloads[name]
    return list(
        csv.DictReader(io.StringIO(gzip.decompress(base64.b64decode(table.base64)).decode()))
    )


def test_a_formula_is_text_in_the_download_and_a_number_stays_a_number(lab):
    texts = ["=SUM(A1)", "+A1", "-1+A1", "@SUM(A1)", "\t=A1", " =A1"]
    for text in texts:
        lab.describe(text, about=text)
        lab.error(text, 1.0, result="-1.5e-07", exact="-inf", true_value=-2.0)
    tables = downloaded(lab, "accuracy"), downloaded(lab, "variants")
    for text, row, variant in zip(texts, *tables, strict=True):
        assert row["variant"] == variant["variant"] == variant["about"] == f"'{text}"
        assert (row["result"], row["exact"], row["true_value"]) == ("-1.5e-07", "-inf", "-2")


def test_a_page_replaces_only_a_page(lab, tmp_path, capsys):
    tables = lab.write(tmp_path)
    (tmp_path / "link.html").symlink_to(tables / "devices.parquet")
    (tmp_path / "notes.html").write_text("<!doctype html><title>Notes</title>")
    for victim in (tables / "timings.parquet", tmp_path / "link.html", tmp_path / "notes.html"):
        before = victim.read_bytes()
        assert main(["report", str(tmp_path), "-o", str(victim)]) == 2
        assert "is not a reducelab report" in capsys.readouterr().err
        assert victim.read_bytes() == before
    assert [main(["report", str(tmp_path)]) for _ in range(2)] == [0, 0]


def test_no_folder_of_the_users_reaches_the_page(lab, tmp_path):
    lab.describe("mine", sources={"kernel.cl": '#include "/some/Acme Secret/inc/mine.h"\n'})
    reason = "/some/Acme Secret/inc/mine.h:3:1: error: no"
    lab.add("timings", "mine", status="compile-error", reason=reason)
    page = render(lab, tmp_path)
    assert "mine.h:3:1: error: no" in page and "Acme" not in page and "Secret" not in page


def test_each_mistake_gets_one_message_and_spoils_no_page(lab, tmp_path, capsys):
    def refusal(*words):
        assert main(["report", *map(str, words)]) == 2
        return capsys.readouterr().err

    assert "has no tables/" in refusal(tmp_path)
    tables = lab.write(tmp_path)
    assert ".png" in refusal(tmp_path, "--picture", tmp_path / "a.svg")
    assert "no picture" in refusal(tmp_path, "--picture", tmp_path / "a.png")
    assert "cannot be written" in refusal(tmp_path, "-o", tables)
    page = (tmp_path / "report.html").read_text()
    (tables / "timings.parquet").write_bytes(b"torn")
    assert "timings.parquet is damaged" in refusal(tmp_path)
    assert (tmp_path / "report.html").read_text() == page


def test_a_claim_about_growth_names_the_largest_size_of_each_variant(lab, tmp_path):
    for name, top in (("atomic", 15), ("tuned", 24)):
        for k in range(8, top + 1):
            lab.error(name, 1.0, n=2**k, question=5)
    lab.write(tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r">(\w+)</code></a> stayed within log₂ n ULP up to n = (\S+),", page) == [
        ("tuned", "2²⁴"),
        ("atomic", "32,768"),
    ]
