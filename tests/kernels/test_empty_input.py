"""With nothing to launch on an empty input, the result is zero."""

import numpy as np
import pytest

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import load_folder
from running import prepare

SOURCES = {
    "cuda": "__global__ void k(const float *x, size_t n, float *out) { *out = 7; }",
    "opencl": "__kernel void k(__global float *x, ulong n, __global float *out) { *out = 7; }",
    "host": "void k(const float *x, unsigned long n, float *out) { *out = 7; }",
}


def total(device, folder, n, manifest):
    backend = device.info.backend
    (folder / f"kernel{BACKENDS[backend].suffix}").write_text(SOURCES[backend])
    stages = "stages: [{kernel: k, args: [x, n, out]}]"
    (folder / "kernel.yaml").write_text(f"about: Mine.\nop: sum\n{stages}\n{manifest}")
    return prepare(device, "sum", load_folder(folder)[backend], {"x": np.ones(n, "float32")}).run()


@pytest.mark.parametrize("more", ["", "out: {partials: grid}", "fold: true"])
def test_a_grid_of_zero_on_no_input_gives_zero(any_device, tmp_path, more):
    assert total(any_device, tmp_path, 0, f"grid: ceil(n / 64)\n{more}").tolist() == [0]


def test_a_grid_of_zero_on_some_input_still_shows(any_device, tmp_path):
    assert np.isnan(total(any_device, tmp_path, 5, "grid: floor(n / 64)")).all()
