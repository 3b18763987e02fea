"""Torch's own ways: the types of gradients, and tensors with no memory of their own."""

import pytest

import reducelab
from api.arrays import needs_gpu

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
        lambda x: x.to_sparse(),
        freed,
    ],
    ids=["masked", "nested", "jagged", "sparse", "freed"],
)
def test_a_tensor_with_no_memory_of_its_own_is_refused(place, make):
    x = torch.ones(1000, device=place)
    odd = make(x)
    with pytest.raises(TypeError):
        reducelab.sum(odd)
    with pytest.raises(TypeError):
        reducelab.dot(x[2:], odd)
    assert x.sum() == 1000


def test_a_misaligned_tensor_on_the_host():
    memory = bytearray(b"." + torch.arange(600.0).numpy().tobytes())
    x = torch.frombuffer(memory, dtype=torch.float32, offset=1)
    assert reducelab.sum(x.view(2, 300), 1).tolist() == [44_850, 134_850]


def test_implied_signs_and_zeros_and_plain_subclasses_are_read_rightly(place):
    class Tagged(torch.Tensor):
        pass

    x = torch.arange(4.0, device=place)
    assert reducelab.sum(torch.complex(x, x).conj().imag) == -6
    assert reducelab.sum(torch._efficientzerotensor(4, device=place)) == 0
    assert reducelab.sum(x.as_subclass(Tagged)) == reducelab.sum(torch.nn.Parameter(x)) == 6
    assert reducelab.sum(x[1].expand(3, 5)) == 15
