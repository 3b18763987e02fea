"""Comparing: real changes are found, and noise, luck and faults on purpose raise no alarm."""

import json

import numpy as np
import pytest

from reducelab.cli import main
from reducelab.tables.compare import compare_tables
from reducelab.tables.compare.statistics import significant
from running import reducelab

TUNED, ATOMIC = {"variant": "tuned", "n": 2**26}, {"variant": "atomic", "n": 2**26}


def compare(old, new, **options):
    return compare_tables(old.tables(), new.tables(), **options)


def alarms(old, new, **options):
    found = compare(old, new, **options).regressions
    return {(f.verdict, f.scope, f.cell.get("variant")) for f in found}


def verdicts(old, new, table="timings", **cell):
    found = compare(old, new).findings
    return [f.verdict for f in found if f.table == table and cell.items() <= f.cell.items()]


@pytest.mark.parametrize(("jitter", "run_noise"), [(0.01, 0.005), (0.001, 0.04), (0.3, 0.2)])
def test_unchanged_code_passes_however_noisy_the_machine(results, jitter, run_noise):
    runs = [results(seed, jitter=jitter, run_noise=run_noise) for seed in range(20)]
    assert [alarms(old, new) for old, new in zip(runs[::2], runs[1::2], strict=True)] == [
        set()
    ] * 10


def test_a_quiet_machine_gives_same_and_a_noisy_one_unclear(results):
    assert set(verdicts(results(1), results(2))) == {"same"}
    noisy = results(1, run_noise=0.1), results(2, run_noise=0.1)
    assert set(verdicts(*noisy)) == {"unclear"}
    assert "can hide a real change" in compare(*noisy).notes[-1]


def test_cells_that_were_not_measured_again_are_the_same_however_noisy(results):
    kept = [results(1, jitter=1.5) for _ in range(2)]
    assert set(verdicts(*kept)) == {"same"} and not compare(*kept).undecided
    assert compare(kept[0], results(2, jitter=1.5)).undecided


def test_one_cell_ten_percent_slower_is_the_only_regression(results):
    [found] = compare(results(1), results(2).scale(1.1, **TUNED)).regressions
    assert (found.verdict, found.cell["variant"], found.cell["n"]) == ("slower", "tuned", 2**26)
    assert found.ratio == pytest.approx(1.1, abs=0.03)


def test_faster_is_said_and_is_no_regression(results):
    old, new = results(1), results(2).scale(0.8, **TUNED)
    assert verdicts(old, new, **TUNED) == ["faster"]
    assert alarms(old, new) == set()


def test_a_sure_change_below_the_threshold_does_not_count(results):
    old, new = (results(seed, jitter=1e-4, run_noise=0) for seed in (1, 2))
    new.scale(1.03, variant="tuned")
    assert alarms(old, new) == set()
    assert ("slower", "variant", "tuned") in alarms(old, new, threshold=0.02)


def test_the_samples_decide_and_not_the_medians_alone(results):
    new = results(2).scale(1.1, **TUNED)
    [row] = new.find("timings", **TUNED)
    row["samples_us"] = [row["median_us"] * factor for factor in (0.7, 1, 1.4)]
    assert verdicts(results(1), new, **TUNED) == ["unclear"]


def test_a_variants_cells_together_show_what_noise_hides_in_each(results):
    sizes = range(1000, 41000, 1000)
    old, new = (results(seed, run_noise=0.04, sizes=sizes) for seed in (1, 2))
    assert alarms(old, new.scale(1.1, variant="tuned")) == {("slower", "variant", "tuned")}


def test_a_slowdown_of_everything_is_not_normalised_away(results):
    found = alarms(results(1), results(2).scale(1.1))
    assert {("slower", "device", None), ("slower", "cell", "cub")} <= found


def test_a_slowdown_of_every_edited_kernel_is_not_taken_for_noise(results):
    new = results(2)
    edited = {"tuned": 1.1, "two_pass": 1.3, "fixed_point": 1.5, "atomic": 1.7}
    for name, factor in edited.items():
        new.scale(factor, variant=name).edit("timings", {"variant": name}, source_hash="edited")
    assert {("slower", "cell", name) for name in edited} <= alarms(results(1), new)


@pytest.mark.parametrize("seed", range(5))
def test_eight_times_slower_never_passes_against_a_noisy_baseline(results, seed):
    new = results(9).scale(8, **TUNED)
    assert ("slower", "cell", "tuned") in alarms(results(seed, jitter=0.3, run_noise=0.2), new)
    hopeless = compare(results(seed, jitter=1.5, run_noise=0.8), new)
    assert any(TUNED.items() <= f.cell.items() for f in hopeless.regressions + hopeless.undecided)


@pytest.mark.parametrize("variants", [2, 3, 4, 6])
def test_half_of_a_few_cells_slowing_down_is_not_taken_for_noise(results, variants):
    names = ["tuned", "two_pass", "fixed_point", "atomic", "cub", "read_ceiling"][:variants]
    old, new = (results(seed, sizes=[2**26]) for seed in (1, 2))
    for run in (old, new):
        run.rows["timings"] = [row for row in run.rows["timings"] if row["variant"] in names]
    for name in names[::2]:
        new.scale(8, variant=name)
    assert alarms(old, new) == {("slower", "cell", name) for name in names[::2]}


def test_a_doubling_counts_even_with_three_samples_among_hundreds_of_cells(results):
    old, new = (results(seed, sizes=range(2**26, 2**26 + 50), run_noise=0.03) for seed in (1, 2))
    old.edit("timings", TUNED, samples_us=[99, 100, 101])
    new.edit("timings", TUNED, samples_us=[198, 200, 202])
    assert alarms(old, new) == {("slower", "cell", "tuned")}


def test_one_noisy_cell_on_a_quiet_device_leaves_the_comparison_undecided(results):
    old = results(1).edit("timings", TUNED, samples_us=[20, 100, 500])
    [found] = compare(old, results(2).scale(3, **TUNED)).undecided
    assert (found.verdict, found.cell["variant"], found.cell["n"]) == ("unclear", "tuned", 2**26)


def test_a_noisy_comparison_exits_3_until_less_is_asked_of_it(results, tmp_path, capsys):
    folders = [str(results(s, run_noise=0.08).write(tmp_path / str(s))) for s in (1, 2)]
    assert main(["compare", *folders]) == 3
    text = capsys.readouterr().out
    assert "Too noisy to decide" in text and "No regression" not in text
    assert main(["compare", *folders, "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["undecided"] > 0
    assert main(["compare", *folders, "--threshold", "100"]) == 0
    assert main(["compare", *folders, "--only", "values"]) == 0


def test_time_and_values_can_each_be_gated_alone(results, tmp_path):
    old = str(results(1).write(tmp_path / "old"))
    changes = {
        "bits": (results(2).edit("accuracy", TUNED, result_hash="other"), [0, 1]),
        "slow": (results(2).scale(2, **TUNED), [1, 0]),
        "crash": (results(2).edit("timings", TUNED, status="crash"), [1, 0]),
    }
    for name, (new, codes) in changes.items():
        folder = str(new.write(tmp_path / name))
        assert [main(["compare", old, folder, "--only", o]) for o in ("time", "values")] == codes


def test_more_cells_ask_for_more_evidence():
    assert significant(np.array([0.004, 0.5]), 0.01).tolist() == [True, False]
    assert not significant(np.array([0.004, 0.5, 0.5]), 0.01).any()


def test_a_driver_upgrade_on_another_card_of_the_model_is_compared_and_said(results):
    old, new = results(1), results(2, card="b", driver="580").scale(1.2, **TUNED)
    assert alarms(old, new) == {("slower", "cell", "tuned")}
    notes = " ".join(compare(old, new).notes)
    assert "cuda-a is compared with cuda-b, matched by model" in notes
    assert "driver 550 -> 580" in notes


def joined(first, second):
    for name, rows in second.rows.items():
        first.rows[name] += rows
    return first


def test_two_cards_of_one_model_are_each_held_to_their_own_past(results):
    old = joined(results(1), results(2, card="b").scale(1.5))
    new = joined(results(3), results(4, card="b").scale(1.5).scale(1.2, **TUNED))
    assert [f.device for f in compare(old, new).regressions] == ["cuda-b"]


def test_of_two_drivers_in_one_folder_the_latest_counts(results):
    history = joined(results(1).scale(2), results(2, driver="580"))
    assert set(verdicts(history, results(3, driver="580"))) == {"same"}


def test_another_model_is_not_a_stand_in(results):
    found = compare(results(1), results(2, "b", "NVIDIA H200"))
    assert {f.verdict for f in found.findings} == {"vanished", "new"}


def test_different_inputs_are_never_compared(results):
    new = results(2).scale(3, **TUNED).edit("timings", TUNED, input_hash="other")
    assert verdicts(results(1), new, **TUNED) == ["not-compared"]


@pytest.mark.parametrize(
    ("table", "where", "change", "verdict"),
    [
        ("accuracy", TUNED, {"ulp_error": 2.0, "result_hash": "other"}, "lost-accuracy"),
        ("accuracy", TUNED, {"ulp_error": float("nan")}, "lost-accuracy"),
        ("accuracy", TUNED, {"result_hash": "other"}, "changed-bits"),
        ("accuracy", ATOMIC, {"ulp_error": 1e5}, "lost-accuracy"),
        ("accuracy", ATOMIC, {"ulp_error": 8000.0}, None),
        ("determinism", TUNED, {"distinct_results": 2}, "lost-determinism"),
        ("determinism", TUNED, {"result_hash": "other"}, "changed-bits"),
        ("determinism", TUNED, {"result_hash": "other", "grid": 99}, None),
        ("determinism", {"variant": "fixed_point"}, {"result_hash": "", "grid": 9}, "changed-bits"),
        ("determinism", {"variant": "atomic"}, {"distinct_results": 5}, None),
        ("timings", TUNED, {"status": "crash", "reason": "SIGSEGV"}, "vanished"),
        ("accuracy", {"variant": "racy_thread"}, {"ulp_error": 1e9}, None),
        ("timings", {"variant": "racy_thread"}, {"status": "hang"}, None),
    ],
)
def test_a_changed_result_is_held_against_the_variants_claim(
    results, table, where, change, verdict
):
    expected = {(verdict, "cell", where["variant"])} if verdict else set()
    assert alarms(results(1), results(2).edit(table, where, **change)) == expected


@pytest.mark.parametrize("status", ["changes-input", "out-of-bounds"])
def test_a_kernel_that_begins_to_spoil_memory_is_named_with_the_cause(results, status):
    def spoiling(seed):
        return results(seed).edit("timings", TUNED, status=status, reason="x[7]", input_hash=None)

    [found] = compare(results(1), spoiling(2)).regressions
    assert found.verdict == status and found.message.endswith(": x[7]")
    assert verdicts(spoiling(1), spoiling(2), **TUNED) == []
    unknown = results(1).drop("timings", **TUNED)
    assert (verdicts(unknown, spoiling(2), **TUNED), alarms(unknown, spoiling(2))) == (
        [status],
        set(),
    )


def test_any_error_on_a_probe_counts_whatever_the_claim(results):
    old = results(1).edit("accuracy", ATOMIC, probe=True, ulp_error=0.0)
    new = results(2).edit("accuracy", ATOMIC, probe=True, ulp_error=1.0)
    assert alarms(old, new) == {("lost-accuracy", "cell", "atomic")}


def test_an_overflow_that_the_order_decides_is_luck(results):
    huge = {"true_value": 2.0**127, "condition": 3.0}
    old = results(1).edit("accuracy", ATOMIC, ulp_error=0.0, **huge)
    assert alarms(old, results(2).edit("accuracy", ATOMIC, ulp_error=np.inf, **huge)) == set()


def test_a_cell_without_a_row_has_vanished(results):
    assert alarms(results(1), results(2).drop("accuracy", **TUNED)) == {
        ("vanished", "cell", "tuned")
    }
    assert alarms(results(1).drop("accuracy", **TUNED), results(2)) == set()


@pytest.mark.parametrize(
    ("budget", "jitter", "verdict"),
    [("0.0002", 0.01, "over-budget"), ("0.1", 0.01, "vanished"), ("0.1", 0.3, "over-budget")],
)
def test_a_cell_may_come_and_go_near_its_budget_or_on_a_busy_device(
    results, budget, jitter, verdict
):
    reason = f"one run would take about 0.2 s at n = 67,108,864, and run_seconds is {budget}"
    old, new = results(1), results(2, jitter=jitter)
    old.rows["determinism"].append(old.find("determinism", **TUNED)[0] | {"shape": "other grid"})
    for table in ("timings", "determinism"):
        new.edit(table, TUNED, status="over-budget", reason=reason, input_hash=None)
    assert verdicts(old, new, **TUNED) == [verdict]
    assert verdicts(old, new, "determinism", **TUNED) == [verdict] * 2
    assert bool(alarms(old, new)) == (verdict == "vanished")


def test_the_command_exits_1_on_a_regression_and_names_it(results, tmp_path):
    results(1).write(tmp_path / "old"), results(2).write(tmp_path / "same")
    results(3).scale(1.1, **TUNED).write(tmp_path / "slow")
    passed = reducelab("compare", "old", "same/tables", cwd=tmp_path)
    assert (passed.returncode, passed.stdout.splitlines()[-1]) == (0, "No regression.")
    failed = reducelab("compare", "old", "slow", cwd=tmp_path)
    assert failed.returncode == 1
    assert "REGRESSION: slower (1)\n  cuda-a sum/tuned sm_90 float32 n=67108864" in failed.stdout


def test_json_and_all_give_every_cells_verdict(results, tmp_path, capsys):
    folders = [str(results(seed).write(tmp_path / str(seed))) for seed in (1, 2)]
    assert main(["compare", *folders, "--json"]) == 0
    assert [f["verdict"] for f in json.loads(capsys.readouterr().out)["findings"]] == ["same"] * 70
    assert main(["compare", *folders, "--all"]) == 0
    assert capsys.readouterr().out.count("[speed, timings]") == 70


def test_runs_with_no_input_in_common_cannot_pass(results, tmp_path, capsys):
    reseeded = results(2)
    for table in ("timings", "accuracy", "determinism"):
        reseeded.edit(table, {}, input_hash="other")
    old, new = results(1).write(tmp_path / "old"), reseeded.write(tmp_path / "new")
    assert main(["compare", str(old), str(new)]) == 2
    assert "no measured cell with the same input" in capsys.readouterr().err


def test_values_alone_do_not_pass_for_times_on_other_data(results, tmp_path, capsys):
    old = results(1).write(tmp_path / "old")
    new = results(2).scale(14).edit("timings", {}, input_hash="other").write(tmp_path / "new")
    assert main(["compare", str(old), str(new)]) == 2
    assert "no timed cell with the same input" in capsys.readouterr().err
    assert main(["compare", str(old), str(new), "--only", "values"]) == 0


def test_a_baseline_that_was_copied_into_another_is_refused(results, tmp_path, capsys):
    old = results(1).write(tmp_path / "old") / "tables"
    results(2).write(old)
    assert main(["compare", str(old), str(old.parent)]) == 2
    assert "Remove one set" in capsys.readouterr().err
