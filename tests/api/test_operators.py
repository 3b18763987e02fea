"""Torch's operators: derivatives, the compiler, vmap, autocast and meta tensors."""

import warnings

import pytest

import reducelab
from api.arrays import HARD, needs_gpu, run_script

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_gpu)]),
]


def random(place, *shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator).to(place)


def cases(place):
    """Each function of its float inputs, and those inputs."""
    index = torch.tensor([2, 0, 2], device=place)
    spread, segments = torch.stack([index, index.flip(0)], 1), reducelab.Segments(index, 4)
    x, y = random(place, 3, 2), random(place, 3, 2, seed=1)
    return {
        "sum": (lambda x: reducelab.sum(x.T[::2]), [x]),
        "axis": (lambda x: reducelab.sum(x, 0, keepdims=True), [x]),
        "mean": (lambda x: reducelab.mean(x, -1, dtype="float64"), [x]),
        "dot": (lambda x, y: reducelab.dot(x, y), [x, y]),
        "square": (lambda x: reducelab.dot(x, x, axis=1), [x]),
        "column": (lambda x, y: reducelab.dot(x, y), [x[:, :1], y[:, 0]]),
        "broadcast": (lambda x, y: reducelab.dot(x, y, axis=1), [x, y[0]]),
        "outer": (lambda x, y: reducelab.dot(x, y, axis=1), [x[:, :1], y[0]]),
        "scatter": (lambda x: reducelab.scatter_add(x, spread, 4), [x]),
        "rows": (lambda x: reducelab.segment_sum(x, index, 4), [x]),
        "segments": (lambda x: reducelab.segment_sum(x, segments), [x]),
        "complex": (lambda z: reducelab.mean(z.conj(), 0), [torch.complex(x, y)]),
    }


REAL = "sum axis mean dot square column broadcast outer scatter rows segments".split()  # noqa: SIM905


def leaves(inputs):
    return [each.clone().requires_grad_() for each in inputs]


@pytest.mark.parametrize("case", [*REAL, "complex"])
def test_derivatives_match_finite_differences(place, case):
    function, inputs = cases(place)[case]
    assert torch.autograd.gradcheck(function, leaves(inputs), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, leaves(inputs), check_fwd_over_rev=True)


@pytest.mark.parametrize("case", REAL)
def test_transforms_stack(place, case):
    function, (x, *others) = cases(place)[case]

    def loss(x):
        return (function(x, *others) ** 3).sum()

    wanted = torch.autograd.functional.hessian(loss, x)
    func = torch.func
    for outer, inner in [
        (func.jacfwd, func.jacrev),
        (func.jacrev, func.grad),
        (func.jacrev, func.jacfwd),
        (func.jacfwd, func.jacfwd),
    ]:
        torch.testing.assert_close(outer(inner(loss))(x), wanted)


@pytest.mark.parametrize("case", ["mean", "square", "outer", "segments"])
def test_forward_mode_nests_through_what_comes_before_and_after(place, case):
    function, (x, *others) = cases(place)[case]
    ahead, back = torch.func.jacfwd, torch.func.jacrev

    def loss(x):
        return (function(x**3, *others) ** 2).sum()

    wanted = back(back(back(loss)))(x)
    for inner in (ahead, back):
        torch.testing.assert_close(ahead(ahead(inner(loss)))(x), wanted)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_forward_mode_compiles(place, backend):
    ad, x = torch.autograd.forward_ad, torch.tensor([1.0, 2], device=place)

    def loss(x):
        return reducelab.sum(x**3) + reducelab.dot(x, x)

    def with_duals(x):
        with ad.dual_level():
            return ad.unpack_dual(loss(ad.make_dual(x, x))).tangent

    for tangent in (with_duals, lambda x: torch.func.jvp(loss, (x,), (x,))[1]):
        assert torch.compile(tangent, fullgraph=True, backend=backend)(x) == 37


def test_a_constant_factor_adds_nothing_to_a_tangent(place):
    x, v = torch.tensor([[torch.inf, 1], [1, 2]], device=place)
    for function in (lambda x: reducelab.dot(x, v), lambda x: reducelab.dot(v, x)):
        assert torch.func.jvp(function, (x,), (torch.ones_like(x),))[1] == 3


def test_a_narrow_mean_has_a_wide_gradient(place):
    x = random(place, 3).requires_grad_()
    reducelab.mean(x, dtype=torch.float16).backward()
    assert x.grad.tolist() == [1 / 3] * 3


@pytest.mark.parametrize("case", [*REAL, "complex"])
def test_vmap_gives_each_samples_own_bits(place, case):
    function, inputs = cases(place)[case]
    for k, each in enumerate(inputs):
        samples = [each * scale for scale in (1, -0.3, 7)]

        def of(sample, k=k):
            return function(*inputs[:k], sample, *inputs[k + 1 :])

        with warnings.catch_warnings(action="error", category=UserWarning):
            batched = torch.vmap(of, in_dims=-1)(torch.stack(samples, -1))
        assert torch.equal(batched, torch.stack([of(sample) for sample in samples]))


def test_vmap_over_an_index_keeps_each_sample_to_its_own_bins(place):
    x, index = random(place, 3), torch.tensor([[0, 1, 1], [1, 0, 0]], device=place)
    for function in (
        lambda i: reducelab.scatter_add(x, i, 2),
        lambda i: reducelab.segment_sum(x, reducelab.Segments(i, 2)),
    ):
        assert torch.equal(torch.vmap(function)(index), torch.stack([*map(function, index)]))
        with pytest.raises(IndexError, match=r"from 0 to 1$"):
            torch.vmap(function)(torch.tensor([[0, 2, 1], [1, 0, 0]], device=place))


def test_what_a_backward_pass_adds_is_exact(place):
    hard, exact = torch.tensor(HARD, device=place), 1 + 2.0**-20
    w = torch.ones(1, device=place, requires_grad=True)
    reducelab.dot(hard, w, axis=0).backward()
    assert w.grad.item() == exact
    x, index = torch.ones(4, device=place, requires_grad=True), torch.zeros_like(hard).long()
    for total in (
        reducelab.sum(x),
        reducelab.dot(x, x.detach()),
        reducelab.scatter_add(x, index, 1),
        reducelab.segment_sum(x, reducelab.Segments(index, 1)),
    ):
        seed = torch.ones_like(total, requires_grad=True)
        (first,) = torch.autograd.grad(total, x, seed, create_graph=True)
        assert torch.autograd.grad(first, seed, hard)[0].item() == exact


def test_autocast_widens_the_result_and_promotes_factors(place):
    x = torch.ones(300, dtype=torch.bfloat16, device=place, requires_grad=True)
    index = torch.zeros(300, dtype=torch.int32, device=place)
    with torch.autocast(place, torch.bfloat16):
        totals = reducelab.sum(x), torch.ops.reducelab.sum(x), reducelab.dot(x, x.float())
        totals += reducelab.segment_sum(x, index, 1), torch.ops.reducelab.dot(x.float(), x)
        assert reducelab.sum(x, dtype=torch.bfloat16).dtype == torch.bfloat16
    assert {(total.dtype, total.item()) for total in totals} == {(torch.float32, 300)}
    totals[0].backward()
    assert (x.grad.dtype, x.grad[0]) == (torch.bfloat16, 1)


def test_meta_tensors_have_shapes_and_errors_but_no_values(place):
    for (function, inputs), (real, values) in zip(
        cases("meta").values(), cases(place).values(), strict=True
    ):
        got, wanted = function(*inputs), real(*values)
        assert (got.is_meta, got.shape, got.dtype) == (True, wanted.shape, wanted.dtype)
    x = torch.ones(3, device="meta")
    with pytest.raises(IndexError, match="axis 1 is out of bounds"):
        reducelab.sum(x, 1)
    with pytest.raises(ValueError, match="different devices"):
        reducelab.dot(torch.ones(3, device=place), x)


def test_tracers_record_the_call(place):
    from torch.fx import symbolic_trace
    from torch.fx.experimental.proxy_tensor import make_fx

    def function(v):
        return reducelab.sum(v, 1)

    x = random(place, 3, 2)
    for traced in (torch.jit.trace(function, x), make_fx(function)(x), symbolic_trace(function)):
        assert torch.equal(traced(2 * x), 2 * function(x))


def test_every_function_compiles_whole_for_any_length(place):
    from torch._dynamo.testing import CompileCounterWithBackend

    def loss(x, index, segments):
        rows = reducelab.segment_sum(x, index, x.shape[0] - 1) + reducelab.sum(
            index, dtype="float64"
        )
        rows = rows + reducelab.segment_sum(x, reducelab.Segments(index, x.shape[0] - 1))
        column = reducelab.scatter_add(x[:, 0], index, 5)
        fixed = reducelab.segment_sum(x[:3], segments)
        scores = reducelab.dot(rows, reducelab.mean(fixed, [0]), axis=-1)
        return reducelab.sum(scores) * reducelab.dot(column, column)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(loss, fullgraph=True, dynamic=True, backend=counter)
    segments = reducelab.Segments(torch.tensor([1, 0, 1], device=place), 7)
    for rows in (9, 14):
        x, index = random(place, rows, 4).requires_grad_(), torch.arange(rows, device=place) % 5
        with warnings.catch_warnings(action="error", category=UserWarning):
            got, wanted = compiled(x, index, segments), loss(x, index, segments)
        assert torch.equal(got, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in (got, wanted)))
    assert counter.frame_count == 1
    with pytest.raises(IndexError, match="out of range"):
        compiled(x, index + 1, segments)


@pytest.mark.slow
def test_a_length_that_depends_on_the_data_compiles(place):
    def loss(x, index):
        rows, kept = x[x[:, 0] > 0], index[x[:, 0] > 0]
        return reducelab.dot(rows, rows) + reducelab.sum(reducelab.segment_sum(rows, kept, 3))

    x, index = random(place, 9, 2).requires_grad_(), torch.arange(9, device=place) % 3
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        got = torch.compile(loss, fullgraph=True, backend="aot_eager")(x, index)
    assert torch.equal(*(torch.autograd.grad(each, x)[0] for each in (got, loss(x, index))))


@pytest.mark.slow
def test_a_compiled_function_steps_outside_its_graph_for_other_arrays(place):
    compiled = torch.compile(lambda x: x + float(reducelab.sum(HARD)), backend="eager")
    assert compiled(torch.zeros(1, device=place)).item() == 1 + 2.0**-20


@pytest.mark.slow
@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_keeps_the_index_but_not_its_grouping(place, strict):
    x, segments = random(place, 3, 2), reducelab.Segments(torch.tensor([2, 0, 2], device=place), 4)

    class Model(torch.nn.Module):
        def forward(self, x):
            return reducelab.segment_sum(x, segments)

    program = torch.export.export(Model(), (x,), strict=strict)
    assert "reducelab.segment_sum" in str(program.graph)
    assert torch.equal(program.module()(2 * x), 2 * Model()(x))
    with pytest.raises(ValueError, match="made for other sizes"):
        torch.ops.reducelab.grouped_sum(x, segments.index, segments._grouping, 4000)


@pytest.mark.slow
def test_opcheck(place):
    import reducelab.api.torch

    ops, index = torch.ops.reducelab, torch.tensor([2, 0, 2], device=place)
    x, y = leaves([random(place, 3, 2), random(place, 2)])
    for op, *args in [
        (ops.sum, x),
        (ops.sum, index.to(torch.uint8)),
        (ops.mean, x, [0], True, torch.float32),
        (ops.dot, x, y, [1]),
        (ops.scatter_add, *leaves([random(place, 3)]), index, 4),
        (ops.segment_sum, x, index, 4),
        (ops.grouped_sum, x, index, reducelab.Segments(index, 4)._grouping, 4),
    ]:
        assert set(torch.library.opcheck(op, args).values()) == {"SUCCESS"}


@pytest.mark.slow
def test_the_first_call_of_a_process_may_be_compiled_by_inductor(place):
    script = f"""
import warnings, torch, reducelab
warnings.simplefilter("error", UserWarning)
warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # torch's own first one is
@torch.compile(fullgraph=True, mode="reduce-overhead" if {place!r} == "cuda" else None)
def loss(x, index):
    return reducelab.sum(reducelab.segment_sum(x.T, index, 3), dtype="float64")
index = torch.tensor([0, 0, 0, 0], device={place!r})
for scale in (1, 2, 4, 8):
    x = (torch.tensor([{HARD.tolist()}] * 2, device={place!r}) * scale).requires_grad_()
    total = loss(x, index)
    total.backward()
    print(total.item() / scale, x.grad.sum().item())
"""
    assert run_script(script).splitlines() == [f"{2 + 2.0**-19} 8.0"] * 4
