"""A search of a variant's parameters, on the console and on the page."""

import itertools
import json
import re

from reducelab.layout import ROOT
from reducelab.report.drawing import drawn
from reducelab.report.sections import claims, gaps, tuning
from reducelab.report.summary import summarise
from report.lab import SEARCHED, fail_setting, searched, try_setting

TIMES = "\N{MULTIPLICATION SIGN}"


def console(lab):
    return [" ".join(line.split()) for line in summarise(lab.findings())]


def failures(lab):
    return [line for line in console(lab) if line.startswith("FAILED")]


def test_the_console_gives_the_winners_fresh_figures_on_the_largest_input(lab):
    searched(lab, n=2**16)
    searched(lab)
    assert console(lab)[3:] == [
        "Best settings of sum/mine on GPU via CUDA, 2²⁰ float32 values (normal), cold cache; "
        "the report has 1 more input",
        f"Fastest BLOCK=256 UNROLL=4 8 µs, 0.80{TIMES} the time of cub; error 3 ULP",
        f"Fastest repeatable BLOCK=128 UNROLL=4 9 µs, 0.90{TIMES} the time of cub; error 2 ULP; "
        "no difference in 20 runs",
        f"Most accurate BLOCK=1024 UNROLL=4 12 µs, 1.20{TIMES} the time of cub; error 1 ULP",
        "2 settings did not pass (for 1 of them, crash: signal 11).",
        "The bits change with the setting: 3 settings gave 2 different results, "
        "and 1 more varied from run to run.",
        "7 settings tried: 4 passed, 1 had the same code as another, 1 failed to run, "
        "1 gave wrong results. Over budget: 7 of 90 settings were tried.",
        "Only the winners were probed at other sizes.",
        "FAILED: your kernel sum/mine BLOCK=256 UNROLL=4 on GPU via CUDA: "
        "its claim that it repeats run to run fails in float32.",
    ]


def test_winners_are_ranked_as_variants_and_the_searchs_rows_enter_nothing(lab):
    found = searched(lab).findings()
    [ranking] = found.rankings.values()
    labels = ["mine BLOCK=256 UNROLL=4", "mine BLOCK=128 UNROLL=4", "cub"]
    assert [row.label for row in ranking.ranked] == [*labels, "mine BLOCK=1024 UNROLL=4"]
    assert not gaps.view(found)
    for table in ("timings", "accuracy", "determinism"):
        lab.rows[table] = [row for row in lab.rows[table] if row["experiment"] != SEARCHED]
    assert claims.view(found) == claims.view(lab.findings()) != {}


def test_an_input_with_one_winner_is_ranked_before_a_smaller_with_three(lab):
    searched(lab, n=2**16)
    lab.time("cub", 10, experiment="speed")
    try_setting(lab, 64, 9, experiment="speed")
    [ranking] = lab.findings().rankings.values()
    assert ranking.first.n == 2**20


def test_a_winner_that_fails_a_probe_the_second_time_is_not_recommended(lab):
    searched(lab)
    lab.probe("mine", 1.0, n=33, experiment="speed", parameters='{"BLOCK": 256, "UNROLL": 4}')
    [[search]] = lab.findings().searches
    assert search.picks()[0].who == "`BLOCK=128 UNROLL=4`"
    [line] = failures(lab)
    assert "sum/mine BLOCK=256 UNROLL=4 on" in line


def test_a_search_that_no_setting_passed_fails_with_the_commonest_cause(lab):
    lab.describe("mine", shipped=False)
    lab.time("cub", 10, experiment="speed")
    try_setting(lab, 32, 1, probe=5.0)
    for block in (64, 128):
        fail_setting(lab, block, "compile-error", f"error: {block} is too many")
    assert failures(lab) == [
        "FAILED: your kernel sum/mine on GPU via CUDA: no setting passed in float32 at n = 2²⁰; "
        "for 2 of them, error: 64 is too many"
    ]
    assert "No setting passed" in lab.findings().searches[0][0].sentences()[0]


def test_an_unsupported_dtype_or_an_unfinished_job_is_no_failure(lab):
    fail_setting(lab, 32, "unsupported", "no float16", dtype="float16")
    fail_setting(lab, 32, "crash", "signal 11")
    for block in (64, 128):
        try_setting(lab, block, 5)
    assert not failures(lab)
    assert "No winner was both timed again and found sound." in console(lab)
    assert "All 2 settings that passed gave the same bits." in console(lab)


def test_a_probe_of_the_edges_counts_only_at_its_own_size(lab):
    try_setting(lab, 32, 5, probe=1.0)
    try_setting(lab, 32, 5, n=1000)
    assert [each.trials[0].outcome for each in lab.findings().searches[0]] == [
        "gave wrong results",
        "passed",
    ]


def test_the_tables_of_settings_keep_to_a_budget(lab, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 25)
    for block in range(1, 31):
        try_setting(lab, block, 100 - block)
    [[shown]] = tuning.view(lab.findings())["kernels"]
    assert [row[0].order for row in shown["settings"].rows] == list(range(30, 5, -1))
    assert shown["left_out"] == 5


def test_the_view_is_there_only_after_a_search(lab):
    lab.time("tuned", 10)
    assert tuning.view(lab.findings()) == {}


def test_the_heat_map_has_the_best_sound_time_of_each_pair_of_values(lab):
    for a, b, c in itertools.product((1, 2, 16), (True, False), ("x", "y")):
        columns = {"experiment": SEARCHED, "parameters": json.dumps({"A": a, "B": b, "C": c})}
        lab.time("mine", 10 * a + b + (c == "y") / 2, **columns)
        lab.probe("mine", float((a, b, c) == (2, False, "x")), **columns)
    [[shown]] = tuning.view(lab.findings())["kernels"]
    assert "best over C" in shown["figure"].reading
    with drawn(shown["figure"]) as canvas:
        (axes,) = canvas.axes
        assert [text.get_text() for text in axes.texts] == ["10", "11", "20.5", "21", "160", "161"]
        assert [text.get_text() for text in axes.get_yticklabels()] == ["1", "2", "16"]


def test_the_manuals_recipe_pivots_the_parameters(lab, tmp_path, monkeypatch):
    searched(lab).write(tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/tables.md").read_text(), re.S):
        exec(block, names)
    assert names["grid"][4].to_dict() == {32: 1, 64: 7, 128: 4.5, 256: 4, 1024: 6}
