"""Torch's own ways: derivatives, transforms, and tensors with no memory of their own."""

import pytest

import reducelab
from api.arrays import needs_gpu, run_script

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def place(request):
    return request.param


def leaf(place, *shape, seed=0):
    values = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return values.to(place).requires_grad_()


def test_a_sum_in_a_loss_keeps_its_gradient(place):
    w = torch.ones(3, requires_grad=True, device=place)
    (reducelab.sum(w**2) + 0.1 * w.sum()).backward()
    assert w.grad.tolist() == [torch.tensor(2.1).item()] * 3


@pytest.mark.parametrize("op", ["sum", "dot", "dot with itself", "column", "scatter"])
def test_derivatives_match_finite_differences(place, op):
    index = torch.tensor([[2, 0, 2], [1, 2, 0]], dtype=torch.int32, device=place)
    function, inputs = {
        "sum": (lambda x: reducelab.sum(x.T[::2]), [leaf(place, 2, 3)]),
        "dot": (reducelab.dot, [leaf(place, 2, 3), leaf(place, 2, 3, seed=1)]),
        "dot with itself": (lambda x: reducelab.dot(x, x), [leaf(place, 4)]),
        "column": (reducelab.dot, [leaf(place, 4, 1), leaf(place, 4, seed=1)]),
        "scatter": (lambda x: reducelab.scatter_add(x, index, 4), [leaf(place, 2, 3)]),
    }[op]
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_a_gradient_has_the_inputs_dtype_and_survives_a_scaled_loss(place):
    x = torch.ones(4, dtype=torch.float16, device=place, requires_grad=True)
    y = torch.full((4,), 2.0**-10, dtype=torch.float16, device=place)
    (reducelab.dot(x, y, dtype=torch.float32) * 2**20).backward()
    assert (x.grad.dtype, x.grad.tolist()) == (torch.float16, [1024] * 4)


def test_only_the_second_factor_needs_a_gradient(place):
    x, y = leaf(place, 5).detach(), leaf(place, 5, seed=1)
    reducelab.dot(x, y).backward()
    assert torch.equal(y.grad, x)
    with torch.no_grad():
        assert not reducelab.sum(y).requires_grad


def test_a_transform_or_a_tracer_sees_the_call_or_is_refused(place):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = leaf(place, 5).detach()
    assert torch.equal(torch.func.grad(lambda v: reducelab.dot(v, v))(x), 2 * x)
    assert torch.func.jvp(reducelab.sum, (x,), (torch.ones_like(x),))[1] == 5
    with pytest.raises(RuntimeError, match="as a constant"):
        torch.jit.trace(lambda v: reducelab.sum(v), x)
    with pytest.raises(RuntimeError, match="as a constant"):
        make_fx(lambda v: reducelab.sum(v))(x)
    with pytest.raises(RuntimeError, match="vmap"):
        torch.vmap(reducelab.sum)(x.reshape(5, 1))


def test_a_compiled_function_gives_the_result_and_the_gradient(place):
    compiled = torch.compile(lambda v: reducelab.sum(v * v) + 1, backend="eager")
    for value in (1.0, 3.0):
        x = torch.full((4,), value, device=place, requires_grad=True)
        total = compiled(x)
        total.backward()
        assert (total.item(), x.grad.tolist()) == (4 * value**2 + 1, [2 * value] * 4)


def freed(x):
    view = x.clone()[2:]
    view.untyped_storage().resize_(0)
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda x: torch.masked.masked_tensor(x, x > 0),
        lambda x: torch.nested.nested_tensor([x, x[:2]]),
        lambda x: torch.nested.nested_tensor([x, x[:2]], layout=torch.jagged),
        lambda x: torch._subclasses.FakeTensorMode().from_tensor(x),
        lambda x: x.to_sparse(),
        lambda x: x.to("meta"),
        freed,
    ],
    ids=["masked", "nested", "jagged", "fake", "sparse", "meta", "freed"],
)
def test_a_tensor_with_no_memory_of_its_own_is_refused(place, make):
    x = torch.ones(1000, device=place)
    odd = make(x)
    with pytest.raises(TypeError):
        reducelab.sum(odd)
    with pytest.raises(TypeError):
        reducelab.dot(x[2:], odd)
    assert x.sum() == 1000


def test_a_dtensor_is_refused(place, tmp_path):
    script = f"""
import torch, torch.distributed as dist, reducelab
from torch.distributed.tensor import DTensor, DeviceMesh, Shard
store = dist.FileStore({str(tmp_path / "store")!r}, 1)
dist.init_process_group("gloo", store=store, rank=0, world_size=1)
x = DTensor.from_local(torch.ones(8, device={place!r}), DeviceMesh({place!r}, [0]), [Shard(0)])
try:
    reducelab.sum(x)
except TypeError as error:
    print("DTensor has no memory" in str(error), reducelab.sum(x.to_local()).item())
"""
    assert run_script(script, GLOO_SOCKET_IFNAME="lo").splitlines()[-1] == "True 8.0"


def test_implied_signs_and_zeros_and_plain_subclasses_are_read_rightly(place):
    class Tagged(torch.Tensor):
        pass

    x = torch.arange(4.0, device=place)
    assert reducelab.sum(torch.complex(x, x).conj().imag) == -6
    assert reducelab.sum(torch._efficientzerotensor(4, device=place)) == 0
    assert reducelab.sum(x.as_subclass(Tagged)) == reducelab.sum(torch.nn.Parameter(x)) == 6
    assert reducelab.sum(x[1].expand(3, 5)) == 15
