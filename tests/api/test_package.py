"""What a user's editor and type checker see."""

import doctest
import subprocess
import sys
from importlib.util import find_spec

import pytest

import reducelab
from api.arrays import run_script
from running import environment


@pytest.mark.parametrize("name", ["sum", "mean", "dot", "scatter_add", "segment_sum", "Segments"])
def test_each_docstring_has_an_example_that_is_right(name):
    test = doctest.DocTestParser().get_doctest(getattr(reducelab, name).__doc__, {}, name, "", 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert (failed, tried > 1) == (0, True)


def test_no_framework_is_loaded_that_the_caller_has_not():
    script = """
import sys, reducelab
assert reducelab.sum([1.0, 2.0]) == reducelab.sum([1, 2]) == 3
frameworks = {"torch", "jax", "cupy", "pyopencl", "dask", "pandas", "pyarrow"}
print(*{*frameworks, "snakemake", "matplotlib", "seaborn"} & set(sys.modules))
"""
    assert run_script(script) == ""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("mypy"), reason="needs mypy")
def test_a_type_checker_knows_the_functions(tmp_path):
    (tmp_path / "user.py").write_text("""
import reducelab
class Tensor:
    def data_ptr(self) -> int: return 0
x: Tensor = reducelab.segment_sum(Tensor(), reducelab.Segments([0], 1), dtype="float32")
total: float = reducelab.mean([1.0], (0,), keepdims=False)
text: str = reducelab.sum(x)
reducelab.sum(x, axis=1.5)
reducelab.summ(x)
""")
    command = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "user.py"]
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-torch.*,jax.*,pandas.*]\nfollow_imports=skip")
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    errors = [line.split(":")[1] for line in done.stdout.splitlines() if ": error" in line]
    assert errors == ["7", "8", "9"], done.stdout
