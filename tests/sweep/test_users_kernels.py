"""One sweep with careless kernels and look-alike files in it, through real Snakemake."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from running import snakemake, table

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("kernels")
SOURCE = """#include "factor.h"
__kernel void k(__global const float *x, ulong n, __global float *out)
{
    if (get_global_id(0)) return;
    float total = 0;
    for (ulong i = 0; i < n; i++) total += x[i];
    *out = FACTOR * total;
}
"""


def add_kernel(folder, source, **manifest):
    folder.mkdir()
    (folder / "kernel.cl").write_text(source)
    manifest |= {
        "about": "mine",
        "op": "sum",
        "stages": [{"kernel": "k", "args": ["x", "n", "out"]}],
    }
    (folder / "kernel.yaml").write_text(yaml.safe_dump(manifest))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("careless")
    for name in ("Acme Secret", "run1", "run2"):
        (folder / name).mkdir()
    (folder / "Acme Secret" / "factor.h").write_text("#define FACTOR 1\n")
    add_kernel(folder / "no_grid", SOURCE, flags=[f"-I{folder}/Acme Secret"], grid="min(n, 1)")
    add_kernel(folder / "typo", "__kernel void k(void)\n{ undeclared = 1; }\n")
    np.save(folder / "run1" / "x.npy", np.ones(64, "f4"))
    np.save(folder / "run2" / "x.npy", np.full(64, 2, "f4"))
    one = {"name": "one", "measure": ["time", "accuracy"], "variants": ["two_pass", "exact"]}
    config = {
        "backends": ["opencl"],
        "architectures": [],
        "cell_seconds": 0.005,
        "kernels": [str(KERNELS / "in_place"), str(KERNELS / "past_the_end"), "no_grid", "typo"],
        "experiments": [one | {"sizes": [4096], "datasets": ["ramp", "run1/x.npy", "run2/x.npy"]}],
    }
    done = snakemake(folder, config)
    assert done.returncode == 0, done.stdout
    return folder, config, done.stdout


def test_only_the_careless_kernels_are_marked(swept):
    rows = table(swept[0], "accuracy")
    failed = rows.query("status != 'ok'").groupby("variant").status.agg(set).to_dict()
    assert failed == {
        "in_place": {"changes-input"},
        "past_the_end": {"out-of-bounds"},
        "typo": {"compile-error"},
    }
    assert rows.query("status == 'ok'").ulp_error.max() == 0
    assert {"exact", "two_pass", "pyopencl", "no_grid"} <= set(rows.query("status == 'ok'").variant)


def test_the_console_names_each_with_its_cause(swept):
    failed = [
        line for line in swept[2].replace("\n    ", " ").splitlines() if line.startswith("FAILED")
    ]
    causes = [
        "in_place.*changes its input",
        "past_the_end.*past the end of `out`",
        "typo.*kernel.cl:2",
    ]
    assert [bool(re.search(*pair)) for pair in zip(causes, failed, strict=True)] == [True] * 3


def test_files_of_one_name_each_have_rows(swept):
    rows = table(swept[0], "accuracy").query("variant == 'exact' and n == 64 and not probe")
    assert sorted(rows.result) == ["128.0", "64.0"]


def test_no_folder_reaches_the_tables_or_the_page(swept):
    results = swept[0] / "results"
    names = [file.stem for file in results.glob("tables/*")]
    text = "".join(table(swept[0], name).to_csv() for name in names)
    assert "Secret" not in text + (results / "report.html").read_text()


def test_editing_a_header_that_is_found_through_a_flag_measures_again(swept):
    folder, config, _ = swept
    (folder / "Acme Secret" / "factor.h").write_text("#define FACTOR 2\n")
    assert snakemake(folder, config | {"kernels": ["no_grid"]}).returncode == 0
    (folder / "Acme Secret" / "factor.h").write_text("#define FACTOR 3\n")
    assert snakemake(folder, config | {"kernels": ["no_grid"]}).returncode == 0
    rows = table(folder, "accuracy").query("variant == 'no_grid' and n == 64 and not probe")
    assert sorted(rows.result) == ["192.0", "384.0"]


@pytest.mark.parametrize(("name", "code"), [("seen.json", 1), ("seen.out", 0)])
def test_a_kernel_that_rewrites_what_it_may_read_is_named(tmp_path, name, code):
    (folder := tmp_path / "mine").mkdir()
    (folder / "kernel.yaml").write_text("op: sum\narrays: numpy")
    (folder / "kernel.py").write_text(
        f"def reduce(x):\n    open('{name}', 'w')\n    return x.sum()"
    )
    experiment = {"name": "e", "measure": "accuracy", "variants": "mine", "sizes": 9}
    config = {"kernels": "mine", "backends": "host", "architectures": [], "experiments": experiment}
    run = snakemake(tmp_path, config)
    assert (run.returncode, "sum/mine changed during the sweep" in run.stdout) == (code, bool(code))
