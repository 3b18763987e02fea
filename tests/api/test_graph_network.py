"""The example of a graph network, run small."""

import runpy
import sys

import pytest

from api.arrays import needs_gpu
from reducelab.layout import KERNELS

pytest.importorskip("torch")


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_only_segment_sum_gives_the_same_weights_for_any_order_of_edges(place, monkeypatch, capsys):
    sizes = ["--nodes", "200", "--edges", "3000", "--width", "8", "--steps", "3"]
    monkeypatch.setattr(sys, "argv", ["graph_network.py", "--device", place, *sizes])
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    runpy.run_path(str(KERNELS.parent / "examples" / "graph_network.py"), run_name="__main__")
    _, plain, ordered, exact = (line.split()[-2:] for line in capsys.readouterr().out.splitlines())
    assert (exact, ordered[0]) == (["0", "0"], "0")
    assert "0" not in (plain[1], ordered[1])
