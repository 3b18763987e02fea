"""Who is ranked, who wins, and which times may be divided."""

import math

import pytest

from reducelab.report.contests import ratio
from reducelab.report.sections.across import across
from reducelab.report.sections.advice import advice
from reducelab.report.sections.exactness import headlines
from reducelab.report.sections.panel_figures import panel_figures
from reducelab.report.sections.panels import panels


def standing(lab):
    (only,) = lab.study().standings.values()
    return only


def labels(rows):
    return [row.variant.label for row in rows]


def test_overlapping_samples_tie_and_separate_ones_do_not(lab):
    lab.time("a", 100, spread=0.05)
    lab.time("b", 108, spread=0.05)
    lab.time("c", 110, spread=0.01)
    assert labels(standing(lab).fastest) == ["a", "b"]
    places = [row[1].text for row in panels(lab.study())[0].ranking.rows]
    assert places == ["1=", "1=", "3"]


def test_medians_within_a_hundredth_tie_however_steady(lab):
    lab.time("a", 100, spread=0)
    lab.time("b", 100.5, spread=0)
    assert labels(standing(lab).fastest) == ["a", "b"]


@pytest.mark.parametrize(
    "claims",
    [{"role": "faulty"}, {"role": "control"}, {"role": "ceiling"}, {"finished_on_host": True}],
)
def test_some_variants_are_never_ranked_even_when_right(lab, claims):
    lab.describe("quick", **claims)
    lab.time("quick", 1)
    lab.time("slow", 100)
    assert labels(standing(lab).ranked) == ["slow"]


def test_only_sound_variants_are_ranked(lab):
    for name in ("wrong", "hangs", "sound", "starved"):
        lab.time(name, 1)
    lab.time("unprobed", 1, sound=False)
    lab.probe("wrong", 1.0, n=7)
    lab.add("timings", "hangs", status="hang", reason="did not finish", n=2**30)
    lab.add("timings", "starved", status="crash", reason="while preparing the input: killed")
    assert labels(standing(lab).ranked) == ["sound", "starved"]


def test_soundness_belongs_to_one_dtype_and_one_device(lab):
    lab.time("a", 1)
    lab.probe("a", 1.0, dtype="float16")
    lab.device("other")
    lab.probe("a", 1.0)
    assert labels(standing(lab).ranked) == ["a"]


def test_questions_and_older_builds_stay_out_of_the_ranking(lab):
    lab.time("a", 10)
    lab.time("a", 1, arch="compute_75")
    lab.time("b", 1, question=1, job="asked", n=2**24)
    assert [row.median_us for row in standing(lab).ranked] == [10]


@pytest.mark.parametrize("apart", [{"job": "other"}, {"input_hash": "other"}, {"cache": "warm"}])
def test_a_ratio_never_spans_jobs_inputs_or_caches(lab, apart):
    lab.time("a", 10)
    lab.time("cub", 20, **apart)
    study = lab.study()
    with pytest.raises(ValueError, match="may not span"):
        ratio(*study.results.timings)
    assert all(len(contest.rows) == 1 for contest in study.contests)
    assert headlines(study) == []


def test_two_sources_of_one_name_are_two_variants(lab):
    lab.time("a", 10, source_hash="1" * 16)
    lab.time("a", 5, source_hash="2" * 16, job="later", n=2**24)
    lab.probe("a", 1.0, source_hash="2" * 16)
    assert labels(standing(lab).ranked) == ["a [111111]"]


@pytest.mark.parametrize(
    ("op", "timed"),
    [
        ("sum", ["cub_atomic", "cub", "cupy"]),
        ("sum", ["torch", "cupy", "cub"]),
        ("sum", ["pyopencl", "numpy"]),
        ("dot", ["torch", "cublas"]),
        ("scatter", ["torch", "cupy"]),
    ],
)
def test_the_baseline_is_the_fastest_library(lab, op, timed):
    for us, name in enumerate(["tuned", *timed], start=1):
        lab.time(name, us, op=op)
    assert standing(lab).contest.baseline.variant.name == timed[0]


def test_each_size_is_charted_against_its_own_fastest_library(lab):
    for n, times in {2**16: (5, 10, 5), 2**24: (90, 100, 120)}.items():
        for name, us in zip(("tuned", "cub", "cub_atomic"), times, strict=True):
            lab.time(name, us, n=n)
    study = lab.study()
    (subject,) = study.standings
    figures = panel_figures(study, subject, study.contests, [])
    (figure,) = (each for each in figures if "against the fastest library" in each.title)
    lines = {line.label: line.points for chart in figure.charts for line in chart.lines}
    assert lines["tuned"] == [(2**16, 1), (2**24, 0.9)]
    assert lines["cub"] == [(2**16, 2), (2**24, 1)]


def test_repeatable_needs_a_claim_and_runs_that_bear_it_out(lab):
    for us, name in enumerate(("lucky", "untested", "boastful", "tuned"), start=1):
        lab.time(name, us)
    lab.describe("untested", repeats="runs")
    lab.describe("boastful", repeats="runs")
    lab.repeat("lucky")
    lab.repeat("boastful", (99.0, 100.0))
    lab.repeat("tuned")
    assert labels(standing(lab).repeatable) == ["tuned"]


def test_accuracy_is_compared_only_on_shared_inputs(lab):
    lab.time("spared", 1)
    lab.time("tried", 2)
    lab.error("spared", 3.0)
    lab.error("tried", 1.0)
    lab.error("tried", math.inf, dataset="cancelling:1e12")
    assert labels(standing(lab).accurate) == ["tried"]


def test_one_easy_input_does_not_tie_with_many_hard_ones(lab):
    lab.time("spared", 1)
    lab.time("exact", 2)
    lab.error("spared", 0.0)
    for dataset in ("normal", "wide", "cancelling:1e12"):
        lab.error("exact", 0.0, dataset=dataset)
    assert labels(standing(lab).accurate) == ["exact"]


def priced(lab):
    for name, us in {"exact": 11, "cub": 10, "cub_reproducible": 22, "tuned": 9}.items():
        lab.time(name, us)
    lab.error("exact", 0.0)
    lab.error("tuned", 7.0)


def test_the_advice_leads_with_exact_and_gives_every_cost_and_error(lab):
    priced(lab)
    ((exact, fastest),) = (card.picks for card in advice(lab.study()))
    assert (exact.who, exact.call) == ("`exact`", "reducelab.sum(x)")
    assert "1.10\N{MULTIPLICATION SIGN} the time of `cub` and 0.50" in exact.detail
    assert "worst error 0" in exact.detail
    assert fastest.who == "`tuned`"
    assert "0.90" in fastest.detail and "worst error 7" in fastest.detail


def test_exact_is_not_called_right_once_it_has_been_wrong(lab):
    priced(lab)
    lab.error("exact", 1.0, dataset="wide")
    (card,) = advice(lab.study())
    assert "The right answer" not in [pick.need for pick in card.picks]


def test_a_variant_does_not_tie_with_itself_where_two_skews_give_one_input(lab):
    for skew in ("uniform", "zipf"):
        lab.time("a", 100, op="scatter", bins=1, skew=skew, index_dtype="int32")
    assert labels(standing(lab).fastest) == ["a"]


def test_a_tie_recommends_a_variant_whose_error_was_measured(lab):
    lab.time("unknown", 100)
    lab.time("known", 100.2)
    lab.error("known", 3.0)
    assert labels(standing(lab).fastest) == ["known", "unknown"]


def test_a_variant_that_varies_by_itself_is_not_said_to_agree_across_devices(lab):
    for device in ("one", "two"):
        lab.device(device)
        lab.error("lucky", 0.0)
        lab.error("steady", 0.0)
    lab.repeat("lucky", totals=(99.0, 100.0), n=8, question=5)
    assert across(lab.study()).bits_verdicts == [
        "Sum, the same bits on every input: `steady` on 2 devices. 1 variant differed."
    ]
