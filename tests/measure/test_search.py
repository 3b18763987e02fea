"""Searching a real kernel's settings, some of which fail in each way."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest
import yaml

from reducelab.catalogue.names import check_names
from reducelab.catalogue.space import Space
from reducelab.catalogue.variants import Catalogue, load_folder
from reducelab.errors import UserError
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker
from reducelab.measure.group import Group
from reducelab.measure.search import Search
from reducelab.measure.settings import Settings
from reducelab.ops import OPS
from reducelab.ops.inputs import Input
from reducelab.sweep.config import load_config
from reducelab.sweep.experiments import probe_inputs
from reducelab.sweep.plan import Plan
from running import opened

SOURCE = """
enum { SLOW, WIDE, TWIN, LOSES_FIFTH, CRASHES, HANGS, STRAYS, VARIES, PRUNED, TYPO };
void k(const float *x, unsigned long n, float *out)
{
#if WAY == 9
    undeclared = 1;
#endif
    static int runs;
    if (WAY == CRASHES) *(volatile int *)8 = 1;
    while (WAY == HANGS && n > 5000) { }
    if (WAY == STRAYS) out[1] = 0;
    if (WAY == WIDE || WAY == TWIN) {
        double wide = 0;
        for (unsigned long i = 0; i < n; i++) wide += x[i];
        *out = wide;
        return;
    }
    float total = 0;
    for (unsigned long i = 0; i < n; i++)
        total += WAY == LOSES_FIFTH && n == 33 && i == 5 ? 0 : x[i];
    *out = WAY == VARIES && total != (long)total ? total + ++runs % 2 : total;
}
"""
SETTINGS = Settings(0.01, 1, run_seconds=5, timeout_seconds=1, cpu_max_n=2**30, runs=4)


def write_kernel(folder, **manifest):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.c").write_text(SOURCE)
    stages = [{"kernel": "k", "args": ["x", "n", "out"]}]
    (folder / "kernel.yaml").write_text(yaml.safe_dump({"op": "sum", "stages": stages} | manifest))
    return folder


def run_search(folder, ways, notes):
    requires = [{"that": "WAY != 8", "reason": "not that way"}]
    kernel = write_kernel(folder / "mine", parameters={"WAY": ways}, requires=requires)
    data, measures = Input("sum", "uniform", "float32", 6000), ["time", "accuracy", "determinism"]
    variants = [load_folder(kernel)["host"]]
    group = Group(opened("host", 0).info, data, variants, measures, SETTINGS, None, folder / "a")
    probes = [
        replace(group, data=each, measures=["accuracy"], answer_file=folder / str(k))
        for k, each in enumerate(probe_inputs("sum", "float32", None, 0))
    ]
    with Worker() as worker, Pool(2) as pool:
        search = Search(worker, group, Space({"WAY": ways}), notes, lambda: None)
        search.explore(pool)
        return search, [winner.values["WAY"] for winner in search.winners(probes)]


def statuses(search):
    return {json.loads(r["parameters"])["WAY"]: r["status"] for r in search.rows()["timings"]}


def test_each_setting_that_fails_costs_its_own_row(tmp_path):
    search, _ = run_search(tmp_path, [0, 1, 2, 4, 5, 6, 8, 9], {})
    assert statuses(search) == {
        **{0: "ok", 1: "ok", 2: "same-code"},
        **{4: "crash", 5: "hang", 6: "out-of-bounds", 9: "compile-error"},
    }


def test_each_winner_passes_the_probes_and_a_search_resumes(tmp_path):
    notes = {}
    run_search(tmp_path, [0, 1, 3, 7], notes)
    # As if interrupted after the timing, with the times put in a known order.
    for way, time in {3: 1.0, 7: 2.0, 0: 3.0, 1: 4.0}.items():
        note = notes[f'mine {{"WAY": {way}}}']
        note["rows"]["timings"][0]["median_us"] = time
        note.pop("probes", None)
    timed = deepcopy({label: note["rows"] for label, note in notes.items()})
    search, winners = run_search(tmp_path, [0, 1, 3, 7], notes)
    assert winners == [7, 0, 1]  # the fastest that is sound, repeatable, and the most accurate
    assert {label: note["rows"] for label, note in notes.items()} == timed
    wrong = [r for r in search.rows()["accuracy"] if r["probe"] and r["ulp_error"]]
    assert {(r["parameters"], r["n"]) for r in wrong} == {('{"WAY": 3}', 33)}
    assert statuses(search) == {0: "ok", 1: "ok", 3: "wrong", 7: "ok"}


def test_an_empty_space_is_one_row_with_the_reason(tmp_path):
    search, winners = run_search(tmp_path, [8], {})
    (row,) = search.rows()["timings"]
    assert (winners, row["status"]) == ([], "unsupported")
    assert row["reason"] == "no setting is allowed: not that way"


def spaces(kernels, **experiment):
    entry = {"name": "e", "measure": ["time"], "variants": ["tuned"], **experiment}
    step = Plan(load_config({"kernels": kernels, "experiments": [entry]})).steps[-1]
    return {b: {n: s.lists for n, s in each.items()} for b, each in step.experiment.spaces.items()}


def test_a_users_kernel_is_searched_and_ours_only_when_asked(tmp_path):
    mine = [str(write_kernel(tmp_path / "mine", parameters={"WAY": [0, 1]}))]
    assert spaces(mine) == {"cuda": {}, "opencl": {}, "host": {"mine": {"WAY": [0, 1]}}}
    assert spaces(mine, parameters={"WAY": "7"})["host"] == {"mine": {"WAY": [7]}}
    assert not any(spaces(mine, search=False).values())
    assert list(spaces([], search=True)["cuda"]["tuned"]) == ["THREADS", "LOADS", "WAVES"]
    assert not any(step.experiment.spaces.get(step.backend) for step in Plan(load_config({})).steps)
    with pytest.raises(UserError, match=r"unknown parameter 'way'\. Did you mean 'WAY'"):
        spaces(mine, parameters={"way": [1]})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("requires", [{"that": "n < 0 and WAYS < 1e3", "reason": "it is no name"}]),
        ("let", {"twice": "2 * WAYS"}),
        ("defines", {"TWICE": "2 * WAYS"}),
        ("grid", [1, "ceil(n / block / WAYS)"]),
        ("buffers", {"grid": {"type": "int32", "count": "WAYS"}}),
        ("stages", [{"kernel": "k", "args": ["x", {"scalar": "WAYS", "type": "int32"}]}]),
    ],
)
def test_a_misspelt_name_is_one_message_before_any_job(tmp_path, key, value):
    mine = write_kernel(tmp_path / "mine", parameters={"WAY": [0, 1]}, **{key: value})
    with pytest.raises(
        UserError, match=f"of mine, at {key}: unknown name 'WAYS'. Did you mean 'WAY'"
    ):
        spaces([str(mine)])


def test_every_name_in_our_own_manifests_is_known():
    catalogue = Catalogue()
    for op in OPS:
        problem = probe_inputs(op, "float32", None, 0)[0].problem
        for name in catalogue.names(op):
            for variant in catalogue.get(op, name).values():
                check_names(variant, problem)


def test_kernels_takes_a_parent_folder_or_a_glob(tmp_path):
    write_kernel(tmp_path / "all" / "first", about="The first.")
    (tmp_path / "all" / "second").mkdir()
    (tmp_path / "all" / "second" / "kernel.yaml").write_text("like: ../first")
    for entry, names in {"all": ["first", "second"], "all/s*": ["second"]}.items():
        catalogue = Catalogue([str(tmp_path / entry), str(tmp_path / "all/second/kernel.yaml")])
        assert catalogue.own_names("sum") == names
    assert catalogue.get("sum", "second")["host"].manifest["about"] == "The first."
