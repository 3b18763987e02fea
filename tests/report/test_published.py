"""Each config that the published page gives plans and runs where no data file is at hand."""

import html
import re
import shlex

import pytest
import yaml

from reducelab.layout import ROOT
from reducelab.sweep.config import load_config
from reducelab.sweep.plan import Plan
from running import snakemake, table

PAGE = (ROOT / "reports" / "published" / "index.html").read_text()
CONFIGS = [
    yaml.safe_load(html.unescape(text))
    for text in re.findall(r'<pre class="config"[^>]*>(.*?)</pre>', PAGE, re.S)
]


def test_each_config_plans_and_has_the_experiments_that_the_panels_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planned = [{step.experiment.name for step in Plan(load_config(c)).steps} for c in CONFIGS]
    assert len(planned) == 2  # the GPUs' and the CPU's
    commands = re.findall(r'#sweep-(\d+)">this sweep.*?<pre[^>]*>(.*?)</pre>', PAGE, re.S)
    assert commands
    for sweep, command in commands:
        only = yaml.safe_load(shlex.split(html.unescape(command))[-1].removeprefix("only="))
        assert set(only) <= planned[int(sweep) - 1]


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS)
def test_each_config_runs(config, tmp_path):
    run = snakemake(tmp_path, config | {"only": ["which-race"], "backends": ["host"]})
    assert run.returncode == 0, run.stdout
    assert "omp_racy" in set(table(tmp_path, "determinism").variant)
