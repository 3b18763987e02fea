"""The manual's links lead somewhere, its example kernel works, and published results still open."""

import re

import numpy as np
import pytest

from reducelab.catalogue.variants import load_folder
from reducelab.layout import ROOT
from reducelab.tables.store import read_tables
from running import prepare

PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    targets = re.findall(r"\]\((?!https://)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_of_adding_a_kernel_works(opencl_device, tmp_path):
    page = (ROOT / "docs" / "kernels.md").read_text()
    for name, text in re.findall(r"`stretches/(kernel\.\w+)`:\n\n```\w+\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(text)
    x = np.arange(10_001, dtype=np.int32)
    variant = load_folder(tmp_path)["opencl"]
    assert prepare(opencl_device, "sum", variant, {"x": x}).run()[0] == 50_005_000


def test_the_published_tables_open_and_hold_only_exact_results_for_exact():
    accuracy = read_tables(ROOT / "reports" / "published" / "tables")["accuracy"].to_pandas()
    exact = accuracy.query("variant == 'exact' and status == 'ok'")
    assert exact.device.nunique() > 1
    assert exact.ulp_error.max() == 0
