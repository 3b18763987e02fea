"""Whole programs, run against the stand-in runtime. One program has a part for each test."""

import socket
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from reducelab.backends.cuda import toolkit
from reducelab.diagnose.recording import build_program, can_confine, record, running
from reducelab.diagnose.simulator import Launch, engine, simulate
from reducelab.errors import CompileError, Unavailable

pytestmark = pytest.mark.skipif(not toolkit.nvccs(), reason="there is no nvcc")
confining = pytest.mark.skipif("not can_confine()", reason="this machine has no Landlock")


@pytest.fixture(scope="module")
def program():
    with build_program(Path(__file__).parent / "program.cu") as built:
        yield built


@pytest.fixture
def run(program):
    return lambda *words, **options: record(program, words, confined=can_confine(), **options)


def kinds(recording):
    return [[fault.kind for fault in each.observation.faults] for each in recording.launches]


def test_stages_are_recorded_with_their_data_and_can_be_replayed(run):
    recording = run("stages", "1000")
    assert (recording.complete, recording.output, kinds(recording)) == (True, "1498500\n", [[], []])
    first, second = recording.launches
    assert (first.launch.grid, first.launch.block) == ((8, 1, 1), (128, 1, 1))
    x, n, partials = first.launch.args
    assert (x.data.view(np.float32)[-1], n, partials.unset.all()) == (
        999,
        np.int32(1000).tobytes(),
        True,
    )
    assert second.launch.args[0].name == partials.name

    copies = {each.name: each.copy() for each in first.launch.buffers}
    args = (copies[x.name], n, copies[partials.name])
    again = Launch(
        first.launch.module, first.launch.kernel, (8,), (128,), args, 0, (*copies.values(),)
    )
    assert simulate(again).faults == ()
    assert (copies[partials.name].data == first.after[partials.name].data).all()


@pytest.mark.parametrize("memory", ["device", "managed"])
def test_a_missing_clear_is_seen(run, memory):
    assert kinds(run("clear", memory, "no")) == [["uninitialised"]]
    cleared = run("clear", memory, "yes")
    assert (kinds(cleared), cleared.output) == ([[]], "64 65\n")


def test_repeats_are_run_but_not_kept(run):
    recording = run("repeat")
    assert [each.repeats for each in recording.launches] == [99, 99]
    assert recording.output == "6401 64\n"


def test_calls_that_the_toolkit_has_removed_still_work(run):
    assert run("old").output == "33\n"


def test_calls_on_a_stream_do_what_the_plain_ones_do(run):
    recording = run("stream")
    assert (recording.output, kinds(recording)) == ("64 1 0\n", [[]])


def test_calls_that_a_gpu_refuses_are_refused(run):
    recording = run("refused")
    assert (recording.output, recording.launches) == ("9 0 1\n", ())
    assert ["a block of 2048" in recording.refusals[0], "cudaMemcpy" in recording.refusals[1]] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("part", "ending"),
    [
        ("lacking", "calls cudaGraphCreate, which the simulator lacks"),
        ("huge", "allocates 8,589,934,596 bytes"),
        ("abort", "was killed: Aborted"),
        ("hang", "a launch did not finish"),
        ("nothing", "exited with code 3"),
    ],
)
def test_an_early_end_has_its_cause(run, part, ending):
    recording = run(part)
    assert ending in recording.ending
    assert not recording.complete


def test_the_deadline_ends_the_program_and_its_children(run):
    recording = run("sleep", seconds=0.5)
    assert "time was up" in recording.ending
    children = [each for each in psutil.process_iter() if each.pid == int(recording.output)]
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, 1)[1])


def test_building_the_engine_takes_none_of_the_programs_time(run, monkeypatch):
    clock, compile_cpp = time.monotonic, engine.compile_cpp

    def for_an_hour(*arguments):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
        return compile_cpp(*arguments)

    monkeypatch.setattr(engine, "compile_cpp", for_an_hour)
    engine.library.cache_clear()
    assert run("old").complete


@confining
def test_it_reads_the_current_folder_and_writes_only_in_its_own(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input").write_text("42")
    before = (tmp_path / "input").stat()
    assert run("files", str(tmp_path / "new")).output == "read 42, wrote 1; outside: 0 0 0 0 0\n"
    assert [each.name for each in tmp_path.iterdir()] == ["input"]
    assert (tmp_path / "input").stat().st_ctime_ns == before.st_ctime_ns


@confining
def test_it_has_no_network_unless_it_is_unconfined(program):
    with socket.create_server(("127.0.0.1", 0)) as server:
        words = ("connect", str(server.getsockname()[1]))
        assert record(program, words).output == "0\n"
        assert record(program, words, confined=False).output == "1\n"


def test_it_is_not_run_where_it_cannot_be_confined(program, monkeypatch):
    monkeypatch.setattr(running, "can_confine", lambda: False)
    with pytest.raises(Unavailable, match="cannot confine"):
        record(program)


def test_a_program_that_does_not_compile_gives_the_message(tmp_path):
    (tmp_path / "bad.cu").write_text('#include "absent.h"')
    with pytest.raises(CompileError, match=r"absent\.h"), build_program(tmp_path / "bad.cu"):
        pass
