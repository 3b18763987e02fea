"""What is run ahead of the measuring."""

from reducelab.catalogue.variants import load_folder
from reducelab.measure.group import Group
from reducelab.measure.precompiling import precompile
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
    for name, more in {"sized": "", "prebuilt": "prebuilt: true", "long": ""}.items():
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

    def meanwhile():
        assert ran() == {("sized", n) for n in (128, 256, 512, 1024, 4096)}
        (tmp_path / "go").touch()

    precompile(groups, lambda items, total: items, meanwhile)
    assert {each for each in ran() if each[0] != "sized"} == {("long", 4096)}
