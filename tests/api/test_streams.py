"""CUDA streams, graphs and threads: the order of the work, and the life of its memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reducelab
from api.arrays import HARD, back, long_wait, needs_gpu, needs_torch, run_script, to_cupy

pytestmark = [needs_gpu, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def test_cupy_calls_queue_on_the_callers_streams_and_do_not_wait():
    import cupy

    x = cupy.zeros(2**20)
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(3)]
    copies = [x.copy() for _ in streams]
    for stream in streams:
        with stream:
            x.fill(1), reducelab.sum(x), reducelab.dot(x, x)
    cupy.cuda.Device().synchronize()
    results, held = [], []
    for k, (stream, mine) in enumerate(zip(streams, copies, strict=True)):
        held.append(long_wait(stream.ptr))
        with stream:
            mine.fill(k + 1)
            results.append((reducelab.sum(mine), reducelab.dot(mine, mine)))
        assert not stream.done
    cupy.cuda.Device().synchronize()
    assert [(float(a), float(b)) for a, b in results] == [
        (k * 2**20, k * k * 2**20) for k in (1, 2, 3)
    ]


@needs_torch
def test_torch_calls_queue_on_the_callers_stream_with_no_copy():
    import torch

    x, stream = torch.zeros(2**12, 2**12, dtype=torch.bfloat16, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        reducelab.sum(x.fill_(0), dtype=torch.float32)
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        _held = long_wait(stream.cuda_stream)
        result = reducelab.sum(x.fill_(1).T, dtype=torch.float32)
        assert not stream.query()
        assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 2**20
        assert result.item() == 2**24


def on_new_stream(work):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        return work()


def on_external_stream(work):
    import cupy
    from cupy.cuda import runtime

    pointer = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
    with cupy.cuda.ExternalStream(pointer):
        result = work()
    runtime.streamDestroy(pointer)
    return result


def on_a_new_threads_own_stream(work):
    import cupy

    def in_thread():
        with cupy.cuda.Stream.ptds:
            return work()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(in_thread).result()


def on_torchs_external_stream(work):
    import torch
    from cupy.cuda import runtime

    pointer = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
    with torch.cuda.stream(torch.cuda.ExternalStream(pointer)):
        result = work()
    runtime.streamDestroy(pointer)
    return result


def on_torchs_stream(work):
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        return work()


@pytest.mark.parametrize(
    "briefly",
    [
        on_new_stream,
        on_external_stream,
        on_a_new_threads_own_stream,
        pytest.param(on_torchs_external_stream, marks=needs_torch),
        pytest.param(on_torchs_stream, marks=needs_torch),
    ],
)
def test_scratch_copies_and_results_outlive_a_short_lived_stream(briefly):
    import cupy

    big = cupy.ones(2**28, "f4")
    big[1::2] = 3
    if "torch" in briefly.__name__:
        import torch

        big = torch.from_dlpack(big)
    views = [big, big[::2], big[1::2], big[:10]]
    cupy.cuda.Device().synchronize()
    kept = []
    for k in range(300):
        briefly(lambda: reducelab.sum(big) is None)  # its result is dropped, and written later
        kept.append(briefly(lambda k=k: reducelab.sum(views[k % 4])))
    cupy.cuda.Device().synchronize()
    assert [float(each) for each in kept] == [2**29, 2**27, 3 * 2**27, 20] * 75


def test_a_temporary_input_outlives_a_short_lived_stream():
    import cupy

    big = cupy.ones(2**26, "f4")
    cupy.cuda.Device().synchronize()
    kept = [on_new_stream(lambda k=k: reducelab.sum(big * k)) for k in range(40)]
    cupy.cuda.Device().synchronize()
    assert [float(each) for each in kept] == [k * 2**26 for k in range(40)]


def test_what_is_held_for_a_stream_is_let_go():
    import cupy

    x, pool = cupy.ones(1000), cupy.get_default_memory_pool()
    with cupy.cuda.Stream() as stream:
        for _ in range(1000):
            reducelab.sum(x[::2])
        stream.synchronize()
        reducelab.sum(x), stream.synchronize()
        before = pool.used_bytes()
        for _ in range(1000):
            reducelab.sum(x[::2])
            stream.synchronize()
    assert pool.used_bytes() <= before


def test_a_cupy_graph_keeps_its_memory_until_it_is_destroyed():
    import cupy

    x, stream = cupy.ones(2**24 + 17, "f4"), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()

    def capture():
        stream.begin_capture()
        total = reducelab.sum(x)
        reducelab.dot(x[::2], x[::2], dtype="float16")  # dropped; and perhaps compiled just now
        return total, stream.end_capture()

    with stream:
        total, graph = capture()
        others = [cupy.full(n, 7, "i4") for n in (1, 320, 2**23 + 9) for _ in range(8)]
        for value in (2, 4):
            x.fill(value), graph.launch(stream), stream.synchronize()
            assert float(total) == float(np.float32(value * x.size))
        assert all(bool((other == 7).all()) for other in others)
        before = cupy.get_default_memory_pool().used_bytes()
        for _ in range(200):
            capture()
        assert cupy.get_default_memory_pool().used_bytes() - before < 20 * 1024


@needs_torch
@pytest.mark.parametrize("n", [5000, 4001])
def test_a_torch_graph_captures_any_length_and_view(n):
    import torch

    x, graph = torch.ones(5000, device="cuda"), torch.cuda.CUDAGraph()
    reducelab.sum(x), torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        totals = reducelab.sum(x[:n]), reducelab.dot(x[:n:2], x[:n:2])
    others = [torch.full((size,), 7, device="cuda") for size in (1, 160, 1250) for _ in range(8)]
    x.fill_(2), graph.replay(), graph.replay()
    assert [float(total) for total in totals] == [2 * n, 4 * ((n + 1) // 2)]
    assert all(bool((other == 7).all()) for other in others)


@needs_torch
def test_the_first_call_of_a_process_may_be_in_a_graph():
    script = """
import torch, reducelab
x, graph = torch.ones(5000, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    total = reducelab.sum(x)
x.fill_(3), graph.replay()
print(total.item())
"""
    assert run_script(script) == "15000.0"


def test_a_cupy_graph_captures_scatters():
    import cupy

    x, index = cupy.ones((8, 2)), cupy.arange(8)
    with cupy.cuda.Stream() as stream:
        segments = reducelab.Segments(index % 2, 2)
        stream.begin_capture()
        totals = reducelab.scatter_add(x[:, 0], index, 8), reducelab.segment_sum(x, segments)
        graph = stream.end_capture()
        del segments
        index.fill(3), x.fill(2), graph.launch(stream)
        assert [total.tolist() for total in totals] == [[0, 0, 0, 16, 0, 0, 0, 0], [[8, 8]] * 2]


@needs_torch
def test_a_torch_graph_captures_a_training_step():
    import torch

    x = torch.ones(3000, 4, device="cuda", requires_grad=True)
    index, graph = torch.zeros(3000, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()

    def step():
        rows = reducelab.segment_sum(x, index, 5) + reducelab.segment_sum(x, segments)
        rows = rows + reducelab.segment_sum(x, reducelab.Segments(index, 5))
        loss = reducelab.dot(rows, rows) + reducelab.sum(reducelab.scatter_add(x[:, 0], index, 5))
        return loss.detach(), *torch.autograd.grad(loss, x), reducelab.sum(index)

    segments = reducelab.Segments(index, 5)
    on_torchs_stream(step), torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        results = step()
    index.random_(5), x.data.normal_(), graph.replay(), graph.replay()
    assert all(map(torch.equal, results, step()))


@needs_torch
@pytest.mark.parametrize("call", ["scatter_add(x, index, 8)", "Segments(index, 8)"])
def test_a_bad_index_in_a_graph_stops_the_device(call):
    script = f"""
import os, torch, reducelab
os.dup2(1, 2)
x, index, graph = torch.ones(8).cuda(), torch.arange(8).cuda(), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = reducelab.{call}
graph.replay(), index.fill_(8), torch.cuda.synchronize()
print("good", flush=True)
try:
    graph.replay(), torch.cuda.synchronize()
except RuntimeError as error:
    print(error, flush=True)
os._exit(0)
"""
    printed = run_script(script).partition("good")[2]
    assert "reducelab: an index is out of range" in printed
    assert "device-side assert" in printed


def test_threads_share_a_stream_and_its_scratch():
    import cupy

    def work(k):
        x, index = cupy.full((20_000 + k, 3), k, "f4"), cupy.zeros(20_000 + k, "i4")
        calls = [lambda: reducelab.sum(x, 0)[0], lambda: reducelab.segment_sum(x, index, 2)[0, 0]]
        totals = [call() for _ in range(100) for call in calls]
        return {float(total) for total in totals} == {k * (20_000 + k)}

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 9)))


def test_a_gpu_with_no_stream_ordered_allocator(monkeypatch):
    import cupy

    monkeypatch.setattr("reducelab.backends.cuda.lifetimes._pool", lambda ordinal: None)
    x = cupy.arange(10.0)
    assert [float(on_new_stream(lambda: reducelab.sum(x[::2]))) for _ in range(5)] == [20] * 5


def test_a_call_leaves_a_thread_with_no_context_without_one():
    import cupy

    x = cupy.ones(5)

    def work():
        totals = reducelab.sum(x), reducelab.sum(np.ones(5), device=0)
        return totals, cupy.cuda.driver.ctxGetCurrent()

    with ThreadPoolExecutor(1) as pool:
        totals, context = pool.submit(work).result()
    assert ([float(total) for total in totals], context) == ([5, 5], 0)


def test_a_device_array_may_name_its_own_device():
    x = to_cupy(HARD)
    for device in (x.device, 0, "cuda:0"):
        assert back(reducelab.sum(x, device=device)) == np.float32(1 + 2.0**-20)


@pytest.mark.parametrize("first", ["reducelab.sum(x)", "x.sum()"])
def test_a_gpu_call_after_a_fork_is_refused(first):
    script = f"""
import os, cupy, numpy, reducelab
x = cupy.ones(3)
float({first})
if os.fork() == 0:
    for array, device in ((x, None), (numpy.ones(3), "cuda:0")):
        try:
            reducelab.sum(array, device=device)
        except RuntimeError as error:
            print("forked" in str(error), flush=True)
    print(reducelab.sum(numpy.ones(3)), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_script(script).split() == ["True", "True", "3.0"]
