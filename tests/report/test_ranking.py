"""Who is ranked, who wins, and which times may be divided."""

import math

import pytest

from reducelab.report.frames import rows
from reducelab.report.sections import across, cost, explorer, front
from reducelab.report.timings import ratio
from report.lab import texts


def standing(lab):
    (only,) = lab.findings().rankings.values()
    return only


def labels(timed):
    return [row.label for row in timed]


def panel(lab):
    return explorer.view(lab.findings())["panels"][0]


def test_overlapping_samples_tie_and_separate_ones_do_not(lab):
    lab.time("a", 100, spread=0.05)
    lab.time("b", 108, spread=0.05)
    lab.time("c", 110, spread=0.01)
    assert labels(standing(lab).fastest) == ["a", "b"]
    places = [row[1].text for row in panel(lab)["ranking"].rows]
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
    found = lab.findings()
    ours, theirs = rows(found.timings)
    with pytest.raises(ValueError, match="may not span"):
        ratio(ours, theirs)
    assert ours.baseline is None and front.headline(found)[0] is None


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
    assert standing(lab).first.baseline.variant == timed[0]


def test_each_size_is_charted_against_its_own_fastest_library(lab):
    for n, times in {2**16: (5, 10, 5), 2**20: (8, 8, 8), 2**24: (90, 100, 120)}.items():
        for name, us in zip(("tuned", "cub", "cub_atomic"), times, strict=True):
            lab.time(name, us, n=n)
    (figure,) = (each for each in panel(lab)["figures"] if "the fastest library" in each.title)
    lines = figure.data.groupby("line").y.agg(list)
    assert (lines["tuned"], lines["cub"]) == ([1, 1, 0.9], [2, 1, 1])


def test_repeatable_needs_a_claim_and_runs_that_bear_it_out(lab):
    for us, name in enumerate(("lucky", "untested", "boastful", "tuned"), start=1):
        lab.time(name, us)
    lab.describe("untested", repeats="runs")
    lab.describe("boastful", repeats="runs")
    lab.repeat("lucky")
    lab.repeat("boastful", (99.0, 100.0))
    lab.repeat("tuned")
    assert labels(standing(lab).repeatable) == ["tuned"]


def test_a_kernel_that_was_never_run_twice_is_not_said_to_vary(lab):
    lab.time("exact", 1)
    assert standing(lab).picks()[1].detail == "Repeatability was not measured."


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
    ((exact, fastest),) = (card.picks for card in front.view(lab.findings())["cards"])
    assert (exact.who, exact.call) == ("[`exact`](#kernel-sum-exact)", "reducelab.sum(x)")
    right, who, quick = texts([exact.detail, fastest.who, fastest.detail])
    assert "1.10\N{MULTIPLICATION SIGN} the time of cub and 0.50" in right
    assert "worst error 0" in right
    assert who == "tuned" and "0.90" in quick and "worst error 7" in quick


def test_the_advice_for_a_cpu_gives_the_cost_on_a_numpy_array_too(lab):
    lab.rows["devices"].clear()
    for backend, us in {"opencl": 30, "host": 7}.items():
        lab.device(backend, backend, kind="cpu", hardware="chip", device_name="Chip")
        lab.time("numpy", 10)
        lab.time("exact", us)
        lab.error("exact", 0.0)
    (card,) = front.view(lab.findings())["cards"]
    (detail,) = texts([card.picks[0].detail])
    assert detail.startswith("3.00") and "the call runs in C instead: 0.70" in detail


def test_exact_is_not_called_right_once_it_has_been_wrong(lab):
    priced(lab)
    lab.error("exact", 1.0, dataset="wide")
    (card,) = front.view(lab.findings())["cards"]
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
    assert texts(across.view(lab.findings())["verdicts"]) == [
        "Sum, the same bits on every input: steady on 2 devices. 1 variant differed."
    ]


def test_a_ranking_gives_errors_over_the_same_inputs(lab):
    for us, name in enumerate(("spared", "a", "b", "more"), start=1):
        lab.time(name, us)
        lab.error(name, 0.0)
        for dataset in ("wide", "uniform") * (name != "spared"):
            lab.error(name, 3.0, dataset=dataset)
    lab.error("more", 500.0, n=2**24)
    shown = panel(lab)
    assert shown["ranking"].headers[6] == "Worst ULP on 3 ordinary inputs"
    errors = [line[6] for line in shown["ranking"].rows]
    assert [each.order for each in errors] == [None, 3, 3, 3]
    assert errors[0].note == "0 on 1 of them"
    assert "its rivals had other inputs" in shown["picks"][0].detail


def test_a_time_in_doubt_is_marked_and_so_is_its_ratio(lab):
    lab.time("a", 5, stable=False)
    lab.time("b", 7, throttled="power")
    lab.time("cub", 10)
    shown = panel(lab)
    marks = [(line[2].text[-1], line[4].text[-1]) for line in shown["ranking"].rows]
    assert marks == [("†", "†"), ("‡", "‡"), ("s", "\N{MULTIPLICATION SIGN}")]
    assert shown["picks"][0].detail.count("†") == 2


def test_the_cost_is_given_at_its_worst_beside_its_best(lab):
    for n, us in {2**10: 30, 2**16: 9, 2**24: 11}.items():
        lab.time("exact", us, n=n)
        lab.time("cub", 10, n=n)
    content = cost.view(lab.findings())
    ((_, *ratios, inputs),) = content["extremes"].rows
    assert [each.order for each in (*ratios, inputs)] == [1.1, 0.9, 3, 3]
    assert content["figure"].data.y.tolist() == [3, 0.9, 1.1]


def test_the_headline_and_the_cost_table_span_the_same_kernels_best_and_worst(lab):
    for name in ("exact", "exact_atomic"):
        lab.describe(name, exact=True)
    for n, us in {2**16: 30, 2**20: 12, 2**24: 9}.items():
        for name, each in {"exact": us, "exact_atomic": 100, "cub": 10}.items():
            lab.time(name, each, n=n)
    for name, us in {"exact": 1, "cub": 10}.items():
        lab.time(name, us, n=2**20, job="again")  # an input counts once, at its worst
    found = lab.findings()
    (bar,) = rows(front.headline(found)[0].data)
    assert (bar.line, bar.low, bar.x, bar.high) == ("sum, 3 inputs", 0.9, 1.2, 3)
    (line,) = cost.view(found)["extremes"].rows
    assert [each.order for each in line[1:]] == [0.9, 0.9, 3, 3]


def test_a_much_larger_input_is_ranked_before_a_round_one(lab):
    for n in (2**20, 2**24, 2**24 + 5):
        lab.time("a", 10, n=n)
    assert standing(lab).first.n == 2**24
    lab.time("a", 10, n=10**8)
    assert standing(lab).first.n == 10**8
