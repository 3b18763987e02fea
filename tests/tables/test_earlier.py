"""A sweep's new tables never cost a measurement that the old ones held."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from reducelab.errors import MachineError
from reducelab.tables.earlier import replace_tables
from reducelab.tables.store import read_tables


@pytest.fixture
def run(results):
    return lambda seed, sizes=(1024, 4096): results(seed, sizes=sizes)


def names(folder):
    return sorted(file.name for file in folder.iterdir())


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("version", [None, 1, 2])
def test_nothing_is_kept_when_nothing_would_be_lost(run, tmp_path, version):
    if version:
        run(1).drop("timings", n=4096).write(tmp_path, version)
    assert replace_tables(run(1).tables(), tmp_path / "tables") is None
    assert read_tables(tmp_path / "tables") == run(1).tables()
    assert names(tmp_path) == ["tables"]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("change", ["measured again", "one row fewer", "another input"])
def test_tables_that_hold_more_are_kept_whole(run, tmp_path, version, change):
    before = contents(run(1).write(tmp_path, version) / "tables")
    new = {
        "measured again": run(2),
        "one row fewer": run(1).drop("determinism", variant="cub", n=1024),
        "another input": run(1).edit("accuracy", {"n": 1024}, input_hash="other"),
    }[change].tables()
    kept = replace_tables(new, tmp_path / "tables")
    assert [kept] == list(tmp_path.glob("earlier/20*Z/tables"))
    assert contents(kept) == before
    assert read_tables(tmp_path / "tables") == new


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"torn")])
def test_damaged_tables_are_kept(run, tmp_path, harm):
    folder = run(1).write(tmp_path) / "tables"
    harm(folder / "devices.parquet")
    before = contents(folder)
    assert contents(replace_tables(run(1).tables(), folder)) == before


def test_going_back_and_forth_keeps_each_set_once(run, tmp_path):
    kept = [replace_tables(run(seed).tables(), tmp_path / "tables") for seed in (1, 2, 1, 2, 1)]
    assert kept[1:3] == kept[3:] == sorted(tmp_path.glob("earlier/*/tables"))


def test_a_link_stays_a_link_and_the_users_own_files_stay_in_place(run, tmp_path):
    real = run(1).write(tmp_path / "scratch") / "tables"
    (real / "notes.txt").write_text("mine")
    (tmp_path / "tables").symlink_to(real)
    for seed in (1, 2):
        replace_tables(run(seed).tables(), tmp_path / "tables")
        assert (tmp_path / "tables" / "notes.txt").read_text() == "mine"
        assert read_tables(real) == run(seed).tables()


@pytest.mark.parametrize("seed", [1, 2])
def test_a_kill_or_a_full_disk_at_any_step_leaves_whole_tables(run, tmp_path, monkeypatch, seed):
    old, new = run(1).drop("timings", n=4096), run(seed).tables()
    for step in itertools.count():
        root, killed = old.write(tmp_path / f"full{step}"), tmp_path / f"killed{step}"
        calls = itertools.count()

        def failing(real, calls=calls, step=step, root=root, killed=killed):
            def call(*paths):
                if next(calls) == step:
                    shutil.copytree(root, killed)  # as a kill at this moment would leave it
                    raise OSError(errno.ENOSPC, "No space left on device")
                real(*paths)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                replace_tables(new, root / "tables")
                break
            except MachineError as error:
                assert "No space left" in str(error)
        assert read_tables(root / "tables") in (old.tables(), new)
        for left in (root, killed):
            found = [read_tables(folder) for folder in left.glob("**/tables")]
            assert old.tables() in found
            assert all(tables in (old.tables(), new) for tables in found)
        replace_tables(new, killed / "tables")
        assert read_tables(killed / "tables") == new
        assert set(names(killed)) <= {"earlier", "tables"}
    assert step >= 9
