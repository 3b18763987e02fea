"""reducelab.h in a user's own kernels, under NVRTC and OpenCL."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from accumulator.test_adding import quick
from api.arrays import GPU, needs_gpu, run_script
from exact import rational
from exact.places import _places, device_at
from exact.support import FLOATS, assert_same_bits
from exact.test_exact_examples import shell
from reducelab import Accumulator, get_include
from reducelab.api.devices import launch_on
from reducelab.catalogue.launch import Build, Launch
from reducelab.catalogue.sources import read_source
from reducelab.layout import ROOT
from reducelab.numerics.dtypes import DTYPES
from running import environment

on_devices = pytest.mark.parametrize("place", _places()[1:])
PAGE = (ROOT / "docs" / "cpp.md").read_text()
KERNELS = ("scatter", "round", "blocks", "round_pair")


@cache
def build(backend):
    file = Path(__file__).with_name("own.cu" if backend == "cuda" else "own.cl")
    names = tuple(f"{kernel}_{dtype}" for kernel in KERNELS for dtype in FLOATS)
    return Build(read_source(file, [Path(get_include())]), names)


def run(place, kernel, grid, block, *args):
    """Each array is sent, and comes back changed."""
    device = device_at(place)
    arrays = {str(k): arg for k, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    buffers = {name: device.allocate(array.nbytes) for name, array in arrays.items()}
    for name, array in arrays.items():
        device.write(buffers[name], array.reshape(-1))
    given = tuple(str(k) if str(k) in arrays else np.uint64(arg) for k, arg in enumerate(args))
    launch_on(device, Launch(build(device.info.backend), kernel, (grid,), block, given), buffers)
    for name, array in arrays.items():
        array[...] = device.read(buffers[name], array.dtype, array.size).reshape(array.shape)


def zeros(dtype, *shape):
    return np.zeros((Accumulator.cells_per_total(dtype), *shape), np.int64)


def scatter(place, x, index, cells):
    dtype, bins = x.dtype.name, cells.shape[1]
    grid, out = x.size // 64 + 1, np.zeros(bins, x.dtype)
    run(place, f"scatter_{dtype}", grid, (16, 4), x, index.astype(np.int32), x.size, bins, cells)
    run(place, f"round_{dtype}", bins // 64 + 1, (16, 4), cells, bins, out)
    return out


@on_devices
@pytest.mark.parametrize("dtype", quick("float32"))
def test_atomic_adds_are_exact_whichever_lanes_share_a_total(place, dtype):
    rng, bins = np.random.default_rng(1), 40
    x = rational.mixed(rng, dtype, bins, 50).reshape(-1)
    index = np.where(rng.random(x.size) < 0.1, -1, np.arange(x.size) // 50)  # some lanes stay out
    order = np.concatenate([np.arange(700), 700 + rng.permutation(x.size - 700)])
    cells, kept = zeros(dtype, bins), index >= 0
    got = scatter(place, x[order], index[order], cells)
    assert_same_bits(got, rational.into_bins(x[kept], index[kept], bins, dtype))
    wide = rational.into_bins(x[kept], index[kept], bins, "float64")
    assert_same_bits(Accumulator.from_cells(cells, dtype).result("float64"), wide)


@on_devices
@pytest.mark.parametrize("sign", [1, -1])
def test_a_full_cell_carries(place, sign):
    x = np.full(3000, sign * np.nextafter(np.float32(4), 0), np.float32)  # 2^55 each, in one cell
    got = scatter(place, x, np.zeros(x.size), zeros("float32", 1))
    assert_same_bits(got, rational.along([x[None]], 1, "float32"))


@on_devices
@pytest.mark.parametrize("dtype", quick("float32"))
def test_a_block_sum_reaches_every_thread_and_can_go_on_unrounded(place, dtype):
    rng, block = np.random.default_rng(2), (7, 5)
    for kinds in (("special",), ("normal", "ties", "tipped", "cancelling", "tiny")):
        x = rational.mixed(rng, dtype, 8, 35, kinds)
        sums, pair, rows = np.zeros_like(x), zeros(dtype, 2).reshape(-1), zeros(dtype, 8)
        run(place, f"blocks_{dtype}", 8, block, x, sums, pair, rows)
        wanted = rational.along([x], 1, dtype)
        assert_same_bits(sums, np.repeat(wanted[:, None], 35, 1))
        assert_same_bits(Accumulator.from_cells(rows, dtype).result(), wanted)
        both = np.zeros(2, DTYPES[dtype])
        run(place, f"round_pair_{dtype}", 1, (2,), pair, both)
        assert_same_bits(both, np.repeat(rational.along([x], None, dtype), 2))


@needs_gpu
def test_the_launch_of_question_1_gives_its_total_every_time():
    x = (np.arange(1000 * 1024) % 1024).astype(np.float32)
    for _ in range(20):
        cells, index = zeros("float32", 1), np.zeros(x.size, np.int32)
        run("cuda:0-gpu", "scatter_float32", 1000, (1024,), x, index, x.size, 1, cells)
        assert Accumulator.from_cells(cells, "float32").result() == 523_776_000


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_manuals_command_builds_the_example_and_nvcc_takes_every_dtype(tmp_path):
    (command,) = re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)
    command += f"nvcc -c -I{get_include()} {Path(__file__).with_name('own.cu')}"
    flags = "--use_fast_math --Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    shell(command, tmp_path, **environment(NVCC_APPEND_FLAGS=flags, PATH=path))
    if GPU:
        assert shell("./exact_atomic", tmp_path) == "523776000.0\n"


def test_pyopencl_finds_the_header_by_its_folder(opencl_device):
    import pyopencl as cl
    import pyopencl.array as cla

    source = """#include "reducelab.h"
    __kernel void add(__global reducelab_total_float *total)
    { reducelab_atomic_add_float(total, get_global_id(0) % 1024); }"""
    queue = opencl_device.queue
    program = cl.Program(queue.context, source).build(["-I", get_include()], cache_dir=False)
    for _ in range(3):
        cells = cla.zeros(queue, Accumulator.cells_per_total("float32"), np.uint64)
        cl.Kernel(program, "add")(queue, (1000 * 1024,), None, cells.data)
        assert Accumulator.from_cells(cells, "float32").result() == 523_776_000


@needs_gpu
def test_the_manuals_cupy_kernel():
    (script,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert run_script(script) == "[ 4. 10.]"


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_code_for_the_host_alone_knows_the_size_of_a_total():
    source = '#include "reducelab.h"\nstatic_assert(sizeof(reducelab::Total<double>) == 544, "");'
    command = ["c++", "-fsyntax-only", "-Wall", "-Werror", "-I", get_include(), "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_damaged_header_is_made_again_and_an_unwritable_cache_is_no_obstacle(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    header = Path(get_include(), "reducelab.h")
    text = header.read_text()
    assert header.is_relative_to(tmp_path) and '#include "' not in text
    header.write_text("")
    assert Path(get_include(), "reducelab.h").read_text() == text
    monkeypatch.setenv("XDG_CACHE_HOME", str(header))  # a file
    assert Path(get_include(), "reducelab.h").read_text() == text
