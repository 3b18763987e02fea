"""Comparing, merging and replacing the results of searches."""

import json

import pytest

from reducelab.tables.compare import compare_tables, text
from reducelab.tables.earlier import replace_tables
from reducelab.tables.merge import merge_tables

TABLES = ("timings", "accuracy", "determinism")


def setting(block):
    return json.dumps({"BLOCK": block})


@pytest.fixture
def tuned(results):
    def run(seed, winners, tried=(32, 64)):
        """`winners` gives each one's time as a factor. Every setting has bits of its own."""
        made = results(seed)
        for table in TABLES:
            plain = made.find(table, variant="tuned")
            made.drop(table, variant="tuned")
            for row in plain:
                for block in winners:
                    own = row | {"parameters": setting(block)}
                    if table != "timings":
                        own["result_hash"] = str(block)
                    made.rows[table].append(own)
                    if table == "accuracy":
                        probe = {"probe": True, "ulp_error": 0.0, "result_hash": "right"}
                        made.rows[table].append(own | probe | {"dataset": "probe:edges"})
                for block in tried:
                    search = {"experiment": "speed.search", "job": f"search{seed}"}
                    made.rows[table].append(row | search | {"parameters": setting(block)})
        for block, factor in winners.items():
            made.scale(factor, parameters=setting(block), experiment="speed")
        return made

    return run


def compare(old, new):
    return compare_tables(old.tables(), new.tables())


def alarms(old, new):
    return {(f.verdict, f.cell["variant"]) for f in compare(old, new).regressions}


@pytest.mark.parametrize("winners", [{512: 1}, {128: 1}, {256: 1}, {64: 3, 128: 2, 512: 1}])
def test_other_winners_and_other_settings_tried_are_no_regression(tuned, winners):
    new = tuned(2, winners, tried=(8, 32)).scale(9, experiment="speed.search")
    new.edit("accuracy", {"experiment": "speed.search"}, status="out-of-bounds")
    found = compare(tuned(1, {128: 1, 256: 1.5}), new)
    assert list(text.lines(found, every_cell=True))[-1] == "No regression."
    assert found.compared["timings"] == 70


def test_starting_or_ceasing_to_search_is_no_regression(tuned, results):
    assert not alarms(results(1), tuned(2, {128: 1}))
    untuned = results(2)
    probes = tuned(1, {128: 1}).find("accuracy", probe=True)
    untuned.rows["accuracy"] += [row | {"parameters": None} for row in probes]
    assert not alarms(tuned(1, {128: 1}), untuned)


def test_the_fastest_time_is_held_against_the_earlier_fastest(tuned):
    found = compare(tuned(1, {128: 1, 256: 2}), tuned(2, {256: 2, 512: 1.3})).regressions
    assert {(f.verdict, f.scope) for f in found} == {("slower", "cell"), ("slower", "variant")}
    assert found[-1].message.endswith("BLOCK=128 -> BLOCK=512")


def test_values_are_compared_under_equal_settings(tuned):
    new = tuned(2, {128: 1, 512: 1})
    new.edit("accuracy", {"parameters": setting(512), "probe": False}, ulp_error=1e6)
    assert not alarms(tuned(1, {128: 1, 256: 1}), new)
    new.edit("determinism", {"parameters": setting(128)}, result_hash="other")
    assert alarms(tuned(1, {128: 1, 256: 1}), new) == {("changed-bits", "tuned")}


def test_a_new_winner_that_fails_a_probe_is_a_regression(tuned):
    new = tuned(2, {512: 1}).edit("accuracy", {"probe": True}, ulp_error=1.0)
    assert alarms(tuned(1, {128: 1}), new) == {("lost-accuracy", "tuned")}


@pytest.mark.parametrize("table", TABLES)
def test_losing_the_winner_of_one_input_is_a_regression(tuned, table):
    new = tuned(2, {512: 1}).drop(table, variant="tuned", experiment="speed", n=2**20)
    assert alarms(tuned(1, {128: 1}), new) == {("vanished", "tuned")}


@pytest.mark.parametrize(("status", "verdict"), [("wrong", "lost-accuracy"), ("crash", "vanished")])
def test_a_kernel_with_no_sound_setting_left_is_named_with_the_cause(tuned, status, verdict):
    new = tuned(2, {}).edit("timings", {"experiment": "speed.search"}, status=status, reason="why")
    found = compare(tuned(1, {128: 1}), new).regressions
    assert {(f.verdict, f.message) for f in found} == {
        (verdict, f"no setting passes; {status}: why")
    }


def test_merging_and_replacing_keep_every_setting(tuned, tmp_path):
    one, other = tuned(1, {128: 1}), tuned(1, {128: 1}, tried=(32, 16))
    folders = [
        each.write(tmp_path / name) / "tables" for name, each in {"a": one, "b": other}.items()
    ]
    counts = merge_tables([*folders, folders[0]], tmp_path / "all")
    assert counts["timings"] == len(one.rows["timings"]) + 10
    assert replace_tables(one.tables(), folders[0]) is None
    assert replace_tables(other.tables(), folders[0]).is_dir()
