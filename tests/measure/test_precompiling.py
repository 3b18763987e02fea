"""What is run ahead of the measuring."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.variants import builtin, load_folder
from reducelab.diagnose.simulator import LIMITS
from reducelab.measure.costs import Costs
from reducelab.measure.group import Group
from reducelab.measure.precompiling import precompile
from reducelab.measure.rehearsals import rehearsals
from reducelab.measure.settings import Settings
from reducelab.ops.inputs import Input
from running import opened

# It notes each size that it is given, and with a source of its own waits to be let go.
SCRIPT = """import pathlib, time
from reducelab.errors import Unsupported
def make(request):
    here = pathlib.Path(__file__).parent
    while request.variant.file and not (here.parent / "go").exists():
        time.sleep(0.01)
    (here / f"{request.problem.n}.ran").touch()
    raise Unsupported("nothing to run")
"""


def test_a_library_meets_each_small_size_and_a_long_build_holds_nothing_up(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("reducelab.backends.machine.cores", lambda: 2)
    variants = []
    keys = {"sized": "", "each": "each_size: true", "prebuilt": "prebuilt: true", "long": ""}
    for name, more in keys.items():
        (folder := tmp_path / name).mkdir()
        (folder / "kernel.py").write_text(SCRIPT)
        (folder / "kernel.yaml").write_text(f"op: sum\nbackends: [host]\n{more}")
        if name == "long":
            (folder / "kernel.c").touch()
        variants.append(load_folder(folder)["host"])
    host, settings = opened("host", 0).info, Settings(1, 1, 1, 20, 2**30)
    inputs = [Input("sum", "ones", "float32", n) for n in (0, 33, 256, 257, 5000, 10**6)]
    groups = [Group(host, data, variants, ["accuracy"], settings) for data in inputs]

    def ran():
        return {(file.parent.name, int(file.stem)) for file in tmp_path.glob("*/*.ran")}

    def meanwhile(_pool):
        sized = {("sized", n) for n in (128, 256, 512, 1024, 4096)}
        assert ran() == sized | {("each", data.n) for data in inputs}
        (tmp_path / "go").touch()

    precompile(groups, lambda items, total: items, meanwhile)
    assert {each for each in ran() if each[0] not in ("sized", "each")} == {("long", 4096)}


@pytest.mark.parametrize(
    "data",
    [
        Input("sum", "ones", "float32", 2**28),
        Input("axis_sum", "ones", "float64", 10007 * 1001, extents=(10007, 1001), axis=0),
        Input("segment_sum", "ones", "bfloat16", 77 * 300007, 70001, width=77),
    ],
    ids=lambda data: data.op,
)
def test_every_build_that_a_gpu_will_need_of_exact_is_rehearsed(data):
    variant, settings = builtin(data.op, "exact")["cuda"], Settings(1, 1, 1, 20, 2**30)
    gpu = replace(opened("host", 0).info, backend="cuda", limits=LIMITS)

    def builds(n):
        return {k.build for k in plan_launch(variant, data.problem.resized(n), LIMITS).launches}

    needed = set()

    def make(n):
        needed.update(builds(n))
        return SimpleNamespace(restore=list, enqueue=list)

    Costs(list).admit("series", data.n, math.inf, make)
    sizes = [n for _, n in rehearsals([Group(gpu, data, [variant], ["time"], settings)]).values()]
    assert set().union(*map(builds, sizes)) == needed > builds(4096) & needed
