"""docs/tuning.md, followed word for word on the devices present."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from reducelab.layout import ROOT
from running import environment, table, usable

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "tuning.md").read_text()


def follow(page, tmp_path):
    for name, text in re.findall(r"^`([\w/]+\.\w+)`[^\n]*:\n\n```\w+\n(.*?)```", page, re.S | re.M):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=300_001).astype("f4"))
    script = f'reducelab() {{ "{sys.executable}" -m reducelab "$@"; }}\n'
    script += "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_walkthrough(tmp_path):
    done = follow(PAGE, tmp_path)
    assert re.search(r"BLOCK=\d+ ITEMS=\d+", done.stderr) and "FAILED" not in done.stderr
    assert "BLOCK=" in Path(tmp_path, "results", "report.html").read_text()

    timings = table(tmp_path, "timings").query("variant == 'my_sum'")
    backends = {"opencl", *(["cuda"] if usable("cuda") else [])}
    assert set(timings.backend) == backends and set(timings.status) == {"ok"}
    for _, rows in timings.groupby("device"):
        search, final = (rows[rows.experiment == name] for name in ("tune.search", "tune"))
        assert len({tuple(json.loads(each).values()) for each in search.parameters}) == 7
        assert search.loc[search.median_us.idxmin()].parameters in set(final.parameters)
        assert set(search.job).isdisjoint(final.job)


def test_the_walkthrough_with_a_triton_kernel(tmp_path):
    pytest.importorskip("triton")
    if not usable("cuda"):
        pytest.skip("needs a CUDA GPU")
    kernel = (ROOT / "docs" / "python-kernels.md").read_text()
    search = PAGE[PAGE.index("## 3.") :].replace("my_sum", "tiles")
    assert re.search(r"BLOCK=\d+ num_warps=\d+", follow(kernel + search, tmp_path).stderr)
    rows = table(tmp_path, "timings").query("variant == 'tiles' and experiment == 'tune.search'")
    assert rows.parameters.nunique() == 6 and set(rows.status) == {"ok"}
