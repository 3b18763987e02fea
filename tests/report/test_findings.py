"""Claims, faults, fits, simulations and architectures, on tables with known answers."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import yaml

from reducelab.report.drawing import drawn
from reducelab.report.figures import ERROR, MOST_LINES, SIZE, Figure
from reducelab.report.findings import Findings
from reducelab.report.sections import (
    across,
    architectures,
    batches,
    claims,
    explorer,
    front,
    gaps,
    questions,
    reproduce,
)
from reducelab.report.sections.growth import FASTER, UNCLEAR, WITHIN, fit
from reducelab.report.sections.simulation import parting
from report.lab import texts

ASKED = {"question": 2, "dataset": "ones"}


def broken(lab):
    return {line[1] for line in claims.view(lab.findings())["broken"].rows}


def test_each_claim_fails_on_its_own_evidence(lab):
    lab.repeat("exact")
    assert broken(lab) == set()
    lab.repeat("exact", shape="other block", result_hash="other")
    assert broken(lab) == {"repeats across launches"}
    lab.device("other")
    lab.error("exact", 1.0)
    assert broken(lab) >= {"repeats across devices", "is correctly rounded"}
    assert "repeats run to run" not in broken(lab)
    lab.repeat("exact", (99.0, 100.0), question=1, job="asked")
    assert "repeats run to run" in broken(lab)


def test_devices_are_compared_only_on_the_same_input(lab):
    lab.error("exact", 0.0)
    lab.device("other")
    lab.error("exact", 0.0, input_hash="another seed", result_hash="other")
    assert lab.findings().met.empty


def test_backends_are_compared_only_on_one_card(lab):
    lab.time("tuned", 10)
    lab.device("elsewhere", "opencl")
    lab.time("tuned", 50)
    assert not across.view(lab.findings())
    lab.device("same", "opencl", hardware="gpu")
    lab.time("tuned", 12)
    (pair,) = across.view(lab.findings())["backends"]
    assert (pair.median_us, pair.median_us_cl) == (10, 12)


def test_a_fault_is_told_from_its_first_size_with_its_cure(lab):
    for n, totals in {32: (32.0,), 1000: (250.0, 500.0), 4096: (4096.0,)}.items():
        lab.repeat("racy", totals, true=n, n=n, **ASKED)
    lab.time("racy", 5, sound=False, n=4096, **ASKED)
    lab.time("atomic", 10, n=4096, **ASKED)
    (story,) = lab.findings().faults[2]
    for fact in (
        "right up to n = 32",
        "first wrong at n = 1,000",
        "was 75% off",
        "again at n = 4,096",
    ):
        assert fact in story.tell()
    assert "2.00" in story.cure_cost


def test_a_race_that_did_not_show_is_not_said_to_have(lab):
    lab.repeat("racy", n=100, **ASKED)
    ((sentence,),) = (each.sentences for each in questions.race(lab.findings(), 2)["happened"])
    assert "did not show" in sentence and "wrong" not in sentence


def test_a_race_that_showed_only_in_the_accuracy_run_counts(lab):
    lab.repeat("racy", n=100, **ASKED)
    lab.error("racy", 50.0, n=100, **ASKED)
    (story,) = lab.findings().faults[None]
    assert story.worst.loss == 0.5


def test_rounding_is_not_blamed_on_a_fault(lab):
    lab.repeat("racy", (99.0,), question=2, dataset="normal")
    lab.repeat("racy", (2.0**24,), true=2.0**25, n=2**25, **ASKED)
    assert lab.findings().faults[None] == []


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        ([2, 4, 8, 16, 32, 64, 128], FASTER),
        ([0, 1, 0, 2, 1, 3, 0], WITHIN),
        ([0] * 7, WITHIN),
        ([40, 0, 1, 90, 0, 2, 1], UNCLEAR),
        ([0, 0, 0, 0, 0, 0, math.inf], UNCLEAR),
    ],
)
def test_growth_is_held_against_log_n(errors, verdict):
    found = fit([(4.0 ** (k + 4), error) for k, error in enumerate(errors)])
    assert found.verdict == verdict
    if verdict == FASTER:
        assert found.exponent == pytest.approx(0.5)


def test_too_few_sizes_give_no_fit():
    assert fit([(256, 1), (1024, 2), (4096, 4)]) is None


def wander(seed):
    """A series so correlated that a plain standard error would be four times too small."""
    steps, series = np.random.default_rng(seed).normal(size=2000), [0.0]
    for step in steps:
        series.append(0.9 * series[-1] + step)
    return np.array(series)


def test_runs_of_one_correlated_process_agree_and_changed_ones_do_not():
    assert all(parting(wander(seed), wander(seed + 100)).agree for seed in range(20))
    assert not parting(wander(1), wander(2) + 3).agree
    assert not parting(wander(1), wander(2) * 3).agree


def test_runs_part_at_their_first_difference():
    assert parting([1, 2, 3, 4], [1, 2, 3, 4]).step is None
    found = parting([1, 2, 3, 4], [1, 2, 3.5, 4])
    assert (found.step, found.late_gap, found.agree) == (3, 0, None)


def test_a_tested_architecture_beats_an_untestable_one_and_names_its_toolkit(lab):
    newer = {"toolkit": "NVRTC 13.0"}
    lab.compiled("sm_20", "unsupported", basis="documentation", toolkit="documentation")
    lab.compiled("sm_50", "not-testable", **newer)
    lab.compiled("sm_60", "not-testable", **newer)
    lab.compiled("sm_60", "ok", global_atomic="loop")
    lab.compiled("sm_100", "ok", global_atomic="native", **newer)
    found = architectures.view(lab.findings())
    ((_, fermi, maxwell, pascal, blackwell),) = found["atomics"].rows
    assert fermi.note == "documentation"
    assert f"{maxwell.text} {maxwell.note}".startswith("not testable with this toolkit")
    assert ("loop" in pascal.text, pascal.note) == (True, "NVRTC 12.9")
    assert "native" in blackwell.text
    assert "sm_60, the oldest target tested" in found["findings"][0]


def test_lost_devices_raise_an_alarm_and_absent_ones_do_not(lab):
    lab.device("cpu", "opencl", kind="cpu")
    lab.time("a", 1)
    for status in ("absent", "skipped", "unusable", "missing"):
        lab.device(status, status=status, reason=f"why {status}")
    *alarms, cpu = front.view(lab.findings())["notices"]
    assert [(n.detail, n.alarm) for n in alarms] == [("why unusable", True), ("why missing", True)]
    assert "CPU" in cpu.headline


@pytest.mark.parametrize("errors", [[0, 5e-324, 1, 1.7e308, math.inf], [0, 0], [0, 3, 123456]])
def test_an_error_axis_holds_zero_and_infinity_and_no_title_covers_a_tick(errors):
    data = pd.DataFrame({"facet": "f", "line": "a", "x": 2 ** np.arange(len(errors)), "y": errors})
    with drawn(Figure("lines", "", "", data, SIZE, ERROR)) as canvas:
        canvas.draw_without_rendering()
        (axes,) = canvas.axes
        assert (axes.get_xscale(), axes.get_yscale()) == ("log", "symlog")
        spots = np.vstack(
            [line.get_transform().transform(line.get_xydata()) for line in axes.lines]
        )
        assert sum(axes.bbox.padded(1).contains(*spot) for spot in spots) == len(errors)
        for axis in (axes.xaxis, axes.yaxis):
            boxes = [text.get_window_extent() for text in (axis.label, *axis.get_ticklabels())]
            assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def first_panel(lab):
    return explorer.view(lab.findings())["panels"][0]


def test_no_chart_is_a_tangle_and_no_variant_is_left_out(lab):
    for k in range(23):
        lab.describe(f"v{k}", family=f"family {k % 3}")
        for n in (2**12, 2**16, 2**20):
            lab.time(f"v{k}", 1 + k, n=n)
    (figure,) = first_panel(lab)["figures"]
    lines = figure.data.groupby("facet").line.nunique()
    assert max(lines) <= MOST_LINES and sum(lines) == 23


def test_a_size_measured_twice_is_one_point_from_one_job(lab):
    for name, n in itertools.product("ab", (2**12, 2**16, 2**20)):
        lab.time(name, 10, n=n)
    lab.time("a", 99, job="again", input_hash="another seed")
    (figure,) = first_panel(lab)["figures"]
    first, second = figure.data.groupby("line").y.agg(list)
    assert first == second and len(first) == 3


def test_a_measured_source_that_the_tables_lack_is_announced_and_not_ranked(lab):
    lab.time("a", 1)
    tables = lab.tables()
    found = Findings(tables | {"variants": tables["variants"].slice(0, 0)})
    (notice,) = front.view(found)["notices"]
    assert "sum a" in notice.detail and not found.rankings


def test_with_no_compiler_an_atomic_is_not_said_to_be_missing(lab):
    lab.compiled("sm_20", "unsupported", basis="documentation", toolkit="documentation")
    lab.compiled("sm_90", "not-testable")
    (finding,) = architectures.view(lab.findings())["findings"]
    assert finding.endswith("was not compiled here.")
    lab.compiled("sm_50", "unsupported")
    assert "none of the targets tested" in architectures.view(lab.findings())["findings"][0]


def test_two_machines_never_share_a_label_and_an_absent_gpu_comes_last(lab):
    lab.rows["devices"].clear()
    lab.device("none", status="absent", device_name="A GPU")
    xeon = {"kind": "cpu", "device_name": "Xeon"}
    for device, backend in (("a", "opencl"), ("b", "host"), ("a", "host")):
        lab.device(f"{device} {backend}", backend, hardware=device, **xeon)
        lab.time("serial", 1)
    lab.device("b opencl", "opencl", hardware="b", status="skipped", **xeon)
    assert [line[0] for line in reproduce.view(lab.findings())["devices"].rows] == [
        "Xeon CPU via OpenCL",
        "Xeon CPU #2 via host C",
        "Xeon CPU via host C",
        "Xeon CPU #2 via OpenCL",
        "A GPU via CUDA",
    ]


def test_a_count_of_inputs_is_the_devices_own(lab):
    for device, sizes in {"a": [1], "b": [1, 2, 3], "c": [1, 2, 3]}.items():
        lab.device(device)
        for n in sizes:
            lab.repeat("exact", n=n)
    panels = explorer.view(lab.findings())["panels"]
    counts = [each["determinism"].rows[0][4].text for each in panels]
    assert counts == [f"= no difference in {k}" for k in ("1 input", "3 inputs", "3 inputs")]


def test_question_1_draws_each_variants_totals_about_the_true_one(lab):
    lab.repeat("atomic", (96.0, 103.0), question=1)
    lab.repeat("tuned", (99.0,), question=1)
    bars = questions.changing_total(lab.findings())["figure"].data
    assert bars[["line", "low", "high", "text"]].to_numpy().tolist() == [
        ["atomic", -4, 3, "2 totals in 20 runs"],
        ["tuned", -1, -1, "1 total in 20 runs"],
    ]


def test_batch_invariance_is_told_for_each_way_of_placing_a_row(lab):
    assert batches.view(lab.findings()) == {}
    shaped = {"op": "axis_sum", "input_shape": "1024,1024", "axis": 1}
    lab.time("exact", 12, **shaped)
    lab.time("torch", 10, **shaped)
    for batch, changed in {"alone": 3, "larger": 0}.items():
        lab.repeat("exact", batch=batch, varying_cells=changed, **shaped)
    found = lab.findings()
    content = batches.view(found)
    (line,) = content["invariance"].rows
    assert texts(line[2:]) == ["≠ in 3 of 20 rows", "= no difference in 20 rows", "\N{EN DASH}"]
    assert content["figure"].data.x.tolist() == [1.2]
    assert [line[1] for line in claims.view(found)["broken"].rows] == ["is batch invariant"]


def test_the_config_to_reproduce_a_run_leaves_out_its_authors_files():
    given = {"experiments": [{"name": "a"}], "data": ["w.npy"], "indices": ["t.npy"]}
    sweep = reproduce._sweep([], "", yaml.safe_dump(given | {"only": ["a", "your-indices"]}))
    assert yaml.safe_load(sweep.config) == given | {"data": [], "indices": [], "only": ["a"]}
    assert sweep.files == {"data": ["w.npy"], "indices": ["t.npy"]}
    assert not reproduce._sweep([], "", yaml.safe_dump(given | {"only": ["your-data"]})).files


def test_cells_kept_out_by_different_limits_are_told_apart(lab):
    for variant, limit in {"a": 2**20, "b": 2**22}.items():
        reason = f"cpu_max_n keeps a CPU to n = {limit:,}"
        lab.add("timings", variant, n=2**23, status="over-budget", reason=reason)
    reasons = [line[-1][-9:] for line in gaps.view(lab.findings())["table"].rows]
    assert reasons == ["1,048,576", "4,194,304"]
