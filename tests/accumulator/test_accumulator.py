"""`Accumulator` as its users meet it, in one process."""

import base64
import copy
import doctest
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest

import reducelab
from accumulator.test_adding import quick
from api.arrays import back, needs_gpu, needs_torch, run_script, to_cupy, to_opencl, to_torch, wide
from exact import rational
from exact.support import assert_same_bits
from reducelab import Accumulator

ON_GPU = [
    pytest.param(to_cupy, marks=needs_gpu, id="cupy"),
    pytest.param(lambda x: to_torch(x, "cuda"), marks=[needs_gpu, needs_torch], id="torch-cuda"),
]
LIBRARIES = [np.asarray, to_opencl, pytest.param(to_torch, marks=needs_torch), *ON_GPU]


@pytest.mark.parametrize("chunks", [1, 2, 4])
def test_the_split_does_not_matter(chunks):
    parts = np.split(np.array([1e16, 1, 1, -1e16]), chunks)
    assert sum(Accumulator("float64").add(part) for part in parts).result() == 2


@pytest.mark.parametrize("dtype", quick("float32", "float64"))
def test_chunks_merges_pickles_and_integers_all_give_the_bits_of_one_sum(dtype):
    x = rational.mixed(np.random.default_rng(0), dtype, 60, 90).T
    parts = [Accumulator(dtype, 60).add(part) for part in np.split(x, [0, 1, 30, 37])]
    running = Accumulator(dtype, 60)
    for row in x:
        running.add(row)
    ways = [
        running,
        sum(pickle.loads(pickle.dumps(part)) for part in parts[::-1]),
        Accumulator.from_integers(sum(part.to_integers() for part in parts), dtype, 60),
    ]
    for total in ways:
        assert total.terms == 90
        assert_same_bits(total.result(), rational.along([x], 0, dtype))
        assert_same_bits(total.result(np.float64), rational.along([x], 0, "float64"))
        assert_same_bits(total.mean(), rational.along([x], 0, dtype, mean=True))


@pytest.mark.parametrize("send", LIBRARIES)
@pytest.mark.parametrize("shape", [(), (5,)])
def test_each_library_adds_merges_and_pickles(send, shape):
    x = wide(60_000).astype(np.float32).reshape(-1, *shape)
    total = Accumulator(send(x).dtype, shape).add(send(x[:7]))
    total += Accumulator("float32", shape).add(x[7:100])  # from the host
    total = total + Accumulator("float32", shape).add(send(x[100:200]))
    total.add(send(x[199:])[1:])
    if send is not to_opencl:
        assert type(total.result()) is type(reducelab.sum(send(x), 0))
    for each in (total, pickle.loads(pickle.dumps(total))):
        assert_same_bits(np.asarray(back(each.result())), np.asarray(reducelab.sum(x, 0)))
        assert_same_bits(np.asarray(back(each.mean())), np.asarray(reducelab.mean(x, 0)))
    total.add(-x)
    assert not total.result().any()


@pytest.mark.parametrize("send", LIBRARIES)
def test_cells_are_read_from_each_library_and_have_no_count_unless_told(send):
    cells = np.zeros((11, 2), np.int64)
    cells[1], cells[2] = [2**63 - 1, -(2**63)], [-(2**31), 2**31 + 1]
    total = Accumulator.from_cells(send(cells), "float32")
    assert back(total.result()).tolist() == [-(2.0**-149), 2.0**-117]
    assert (total + Accumulator("float32", 2).add([1, 1])).terms is None
    with pytest.raises(ValueError, match="not counted"):
        total.mean()
    assert back(Accumulator.from_cells(send(cells), "float32", 4).mean())[1] == 2.0**-119


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("jax"), reason="needs JAX")
def test_a_jax_array_and_a_series_are_chunks():
    script = """if 1:
        import jax.numpy, pandas, reducelab
        total = reducelab.Accumulator("float32").add(jax.numpy.array([2.0**40, 1]))
        print(total.add(pandas.Series([1, -2.0**40], dtype="float32")).result())"""
    assert run_script(script, JAX_PLATFORMS="cpu") == "2.0"


@pytest.mark.slow
@needs_torch
@pytest.mark.filterwarnings("error:Dynamo")
def test_a_compiled_function_adds_at_each_call():
    import torch

    total = Accumulator("bfloat16")
    step = torch.compile(lambda x: total.add(x * 2).result(torch.float32) + 1, backend="eager")
    x = torch.ones(300, dtype=torch.bfloat16, requires_grad=True)
    assert [step(x).item() for _ in range(3)] == [601, 1201, 1801]


@pytest.mark.parametrize("documented", [Accumulator, reducelab.get_include])
def test_the_docstrings_examples(documented):
    found, runner = doctest.DocTestFinder().find(documented, module=False), doctest.DocTestRunner()
    for test in found:
        runner.run(test)
    assert runner.tries and not runner.failures


def test_an_empty_total_is_zero_and_its_mean_is_nan():
    assert_same_bits(Accumulator("float32", 2).result(), np.zeros(2, np.float32))
    assert np.isnan(Accumulator("float32").add(np.empty(0, np.float32)).mean())
    assert Accumulator("float32", (0, 2)).add(np.ones((3, 0, 2), np.float32)).result().size == 0


def test_a_sum_or_a_copy_shares_nothing_with_its_parts():
    first = Accumulator("float64").add(1)
    for other in (first + Accumulator("float64"), Accumulator("float64") + first, copy.copy(first)):
        assert other.add(2).result() == 3
    first += first
    assert first.result() == 2


@needs_torch
def test_a_trace_cannot_keep_a_chunks_value():
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    for transform in (make_fx, torch.vmap, torch.func.grad):
        with pytest.raises(TypeError, match="in a trace"):
            transform(lambda x: Accumulator("float32").add(x).result())(torch.ones(3))


def test_a_fork_waits_for_another_threads_chunk():
    script = """if 1:
        import os, signal, threading, numpy, reducelab
        x = numpy.ones(2**18)
        total = reducelab.Accumulator("float64").add(x)
        total.result()
        def keep_adding():
            while True:
                total.add(x)
        threading.Thread(target=keep_adding).start()
        for _ in range(5):
            if not os.fork():
                signal.alarm(10)
                os._exit(int(total.add(x).result() != total.terms))
            print(os.wait()[1], end="", flush=True)
        os._exit(0)"""
    assert run_script(script) == "00000"


def test_threads_may_share_one():
    total, x = Accumulator("float64"), wide(200_000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.add, np.split(x, 200)))
    assert (total.result(), total.terms) == (reducelab.sum(x), x.size)


@pytest.mark.parametrize("dtype", quick("float32", "float64"))
@pytest.mark.parametrize("sign", [1, -1])
def test_it_holds_2_to_the_62_of_the_largest_term_and_refuses_more(dtype, sign):
    largest = sign * rational.FLOAT_FORMATS[dtype].largest
    total, back_again = Accumulator(dtype).add(largest), Accumulator(dtype).add(-largest)
    for _ in range(40):
        total += total
    assert total.mean() == largest
    for _ in range(21):
        total += total
    for _ in range(61):
        back_again += back_again
    assert (total + back_again).result() == 0
    total += total
    assert total.result("float64") == largest * 2.0**62
    state = total.to_integers()
    for more in (
        lambda: total + Accumulator(dtype).add(1),
        lambda: total.add(1),
        lambda: Accumulator.from_integers(5 * state, dtype),
    ):
        with pytest.raises(OverflowError, match=r"2\^62"):
            more()
    with pytest.raises(OverflowError, match=r"2\^40"):
        total.mean()
    assert np.array_equal(total.to_integers(), state)


def test_2_to_the_30_states_can_be_added_as_integers():
    x = np.array([[np.inf, -np.inf, np.nan, -(2.0**-100) / 3]], np.float32)
    state = Accumulator("float32", 4).add(x).to_integers()
    assert_same_bits(Accumulator.from_integers(state << 30, "float32", 4).mean(), x[0])
    with pytest.raises(OverflowError, match=r"2\^30"):
        Accumulator.from_integers(state << 31, "float32", 4)


def test_a_stored_pickle_still_loads_and_a_later_format_is_refused():
    stored = zlib.decompress(
        base64.b64decode(
            "eNprYE4uSk0pTU7NSUzickxOLs0tzUksyS/iKmTQbCxkrC1k0ohgZ2BgKEstKs7Mzytk9maMYAXyU0oqC1IL"
            "WcByaTn5iSWGZoWsYJnijESgDJs3U2shewQHUCAzryQ1Hai9kMM5g5EBAjT0/deBaCYG/IARzmr4hyz+HwqQ"
            "FKCAQs7SJD0AYVErmA=="
        )
    )
    total = pickle.loads(stored)
    assert (total.result().tolist(), total.terms) == ([-1.5, np.inf], 2)
    with pytest.raises(ValueError, match="format 2"):
        pickle.loads(stored.replace(b"K\x01X\x05", b"K\x02X\x05"))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda a: Accumulator("int32"), TypeError, "must be one of"),
        (lambda a: Accumulator(None), TypeError, "not None"),
        (lambda a: Accumulator("float32", -1), ValueError, "negative"),
        (lambda a: a.add(np.ones(2)), TypeError, "this chunk is float64"),
        (lambda a: a.add([0.1, 1]), TypeError, "would round"),
        (lambda a: a.add([2**60 + 1, 1]), TypeError, "would round"),
        (lambda a: a.add(np.ones((2, 3), np.float32)), ValueError, r"sums to \(3,\)"),
        (lambda a: a.add(1), ValueError, r"sums to \(\)"),
        (lambda a: a.add(np.ma.ones(2, np.float32)), TypeError, "masked"),
        (lambda a: a.add(a), TypeError, r"a \+ b"),
        (lambda a: a + Accumulator("bfloat16", 2), ValueError, "differ"),
        (lambda a: np.ones(2) + a, TypeError, "Accumulator|array"),
        (
            lambda a: a.from_integers(a.to_integers(), "bfloat16", 2),
            ValueError,
            "accumulators differ",
        ),
        (lambda a: a.from_integers(a.to_integers() * 1.0, "float32", 2), ValueError, "int64"),
        (lambda a: a.from_cells(np.zeros((2, 11), np.int64), "float32"), ValueError, "first axis"),
        (lambda a: a.from_cells(np.full(11, 2**62), "float32"), OverflowError, r"2\^62"),
        (lambda a: a.all_reduce("world"), TypeError, "group must be"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, error, message):
    total = Accumulator("float32", 2).add([1, 2])
    with pytest.raises(error, match=message):
        mistake(total)
    assert (total.result().tolist(), total.terms) == ([1, 2], 1)


def test_a_file_larger_than_the_memory_allowed_streams_through(tmp_path):
    """In chunks, and mapped whole in the other byte order, which the kernel cannot read."""
    path, limit = tmp_path / "terms", 2**26
    with path.open("wb") as file:
        np.array([1e16, 1], ">f8").tofile(file)
        file.seek(3 * limit)
        np.array([1, -1e16], ">f8").tofile(file)
    script = f"""if 1:
        import resource, numpy, psutil, reducelab
        total = reducelab.Accumulator("float64").add(0)
        total.result()
        allowed = psutil.Process().memory_info().data + {limit}
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, allowed))
        with open({str(path)!r}, "rb") as file:
            while (chunk := numpy.fromfile(file, ">f8", 2**20)).size:
                total.add(chunk)
        print(total.result(), total.add(numpy.memmap({str(path)!r}, ">f8", "r")).result())"""
    assert run_script(script, OMP_NUM_THREADS="2") == "2.0 4.0"


@needs_gpu
@needs_torch
def test_a_graph_adds_at_each_replay_and_so_has_no_count():
    import torch

    x = torch.ones(100_000, device="cuda", dtype=torch.bfloat16)
    total, graph = Accumulator(x.dtype).add(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total.add(x)
        with pytest.raises(RuntimeError, match="before the capture"):
            Accumulator(x.dtype).add(x)
    with pytest.raises(RuntimeError, match="on that GPU"):
        total.add(1)
    for _ in range(3):
        graph.replay()
    assert (total.result(torch.float32).item(), total.terms) == (400_000, None)


@pytest.mark.parametrize("send", ON_GPU)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_large_chunks_on_a_gpu_give_the_bits_of_sum(send, dtype):
    x = send(np.random.default_rng(0).standard_normal((2**12 + 1, 2**11 + 4)).astype(dtype))
    for view, axis in ((x, (0, 1)), (x, 0), (x, 1), (x[:, 1:4], 0), (x[:2], 0)):
        wanted = reducelab.sum(view, axis, dtype="float64")
        total = Accumulator(dtype, tuple(wanted.shape)).add(view, axis).add(view, axis)
        assert_same_bits(np.asarray(back(total.result("float64"))), np.asarray(2 * back(wanted)))
