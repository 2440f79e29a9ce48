"""Kernels under autograd, `torch.func`, `torch.compile` and autocast."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import torch

from pywgsl import (
    Array,
    Array2D,
    Const,
    asarray,
    elementwise,
    empty,
    empty_like,
    f32,
    grad,
    i32,
    kernel,
    synchronize,
    threads,
    vec2f,
)

LOOSE = {"eps": 1e-2, "atol": 2e-3, "rtol": 1e-2}
pytestmark = pytest.mark.filterwarnings("ignore:Input #.* requires gradient")


@kernel
def unit(x: Array[f32], scale: float = 1.0) -> Array[f32]:
    total = 0.0
    for i in threads(len(x)):
        total += x[i] * x[i]
    out = empty_like(x)
    for i in threads(len(x)):
        out[i] = scale * x[i] / math.sqrt(total)
    return out


def unit_in_torch(x, scale=1.0):
    return scale * x / x.norm()


@kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]):
    for i in threads(len(y)):
        y[i] += a * x[i]


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


@pytest.mark.slow
def test_gradcheck_and_gradgradcheck():
    inputs = leaf(0.5, -1.0, 2.0), torch.tensor(1.5, requires_grad=True)
    assert type(unit(*inputs).grad_fn).__name__.startswith("Kernel")
    assert torch.autograd.gradcheck(unit, inputs, check_forward_ad=True, **LOOSE)
    assert torch.autograd.gradgradcheck(unit, inputs, check_fwd_over_rev=True, **LOOSE)


def test_a_third_derivative():
    def third(function):
        value = function(x := leaf(0.5, -1.0, 2.0))[0]
        for k in range(3):
            value = torch.autograd.grad(value, x, create_graph=True)[0][k]
        return value

    torch.testing.assert_close(third(unit), third(unit_in_torch))


class Spring(NamedTuple):
    rest: float
    stiffness: Array[f32]


class Found(NamedTuple):
    energy: float
    lengths: Array[f32]
    stretched: Array[i32]
    count: int


@kernel
def springs(ends: Array[vec2f], spring: Spring, *, power: Const[int], shift: Array[f32]):
    energy, lengths, stretched = 0.0, empty(len(ends)), empty(len(ends), i32)
    for i in threads(len(ends)):
        lengths[i] = size = np.linalg.norm(ends[i]) + shift[0]
        stretched[i] = size > spring.rest
        energy += spring.stiffness[i] * (size - spring.rest) ** power
    return Found(energy, lengths, stretched, len(ends))


def test_records_keywords_and_results_of_all_kinds():
    inputs = ends, stiffness, shift = leaf([3.0, 4.0], [0.0, 1.0]), leaf(2.0, 3.0), leaf(0.5)
    found = springs(ends, Spring(2.0, stiffness), power=2, shift=shift)
    assert found.count == 2 and found.stretched.tolist() == [1, 0]
    assert not found.stretched.requires_grad
    lengths = ends.norm(dim=1) + shift
    wanted = torch.autograd.grad((stiffness * (lengths - 2) ** 2).sum() + lengths[1], inputs)
    torch.testing.assert_close(torch.autograd.grad(found.energy + found.lengths[1], inputs), wanted)


def test_torch_func():
    x, t = torch.tensor([0.5, -1.0, 2.0]), torch.tensor([1.0, 2.0, 3.0])
    for transform in (
        lambda f: torch.func.grad(lambda x: f(x)[0])(x),
        lambda f: torch.func.jvp(f, (x,), (t,)),
        lambda f: torch.func.jacrev(f)(x),
        lambda f: torch.func.vmap(f)(torch.stack([x, t])),
        lambda f: torch.func.hessian(lambda x: f(x)[0])(x),
    ):
        torch.testing.assert_close(transform(unit), transform(unit_in_torch))


def test_torch_compile():
    def loss(function, x, y):
        saxpy(2.0, x.detach(), y)
        return (function(x * 2, 3.0) * y).sum()

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    for length in (3, 5):
        x, y = torch.linspace(1, 2, length).requires_grad_(), torch.ones(length)
        found = compiled(unit, x, y)
        torch.testing.assert_close(y, 1 + 2 * x)
        wanted = (unit_in_torch(x * 2, 3.0) * y).sum()
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in (found, wanted)))


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_a_gradient_is_made_outside_a_whole_graph():
    @kernel
    def tripled(x: Array[f32]):
        return 3 * x.sum()

    def inside(x):
        return grad(tripled)(x + 1)

    with pytest.raises(Exception, match="pywgsl makes a kernel here"):
        torch.compile(inside, fullgraph=True, backend="eager")(torch.ones(2))
    torch.compiler.reset()
    assert torch.compile(inside, backend="eager")(torch.ones(2)).tolist() == [3, 3]
    slope = grad(tripled)
    whole = torch.compile(lambda x: slope(x + 1), fullgraph=True, backend="eager")
    assert whole(torch.ones(2)).tolist() == [3, 3]
    torch.compiler.reset()


def test_torch_compile_refuses_a_kernel_that_waits():
    @kernel
    def positives(x: Array[f32]):
        count = 0
        for i in threads(len(x)):
            count += x[i] > 0
        return x[:count]

    with pytest.raises(Exception, match="waits for a value from the device"):
        torch.compile(lambda x: positives(x), fullgraph=True, backend="eager")(torch.ones(3))
    around_it = torch.compile(lambda x: 2 * positives(x - 1), backend="eager")
    assert around_it(torch.tensor([3.0, 2.0, 0.0])).tolist() == [4, 2]


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_torch_compile_stays_out_of_the_compiler_and_of_transfers():
    @kernel
    def bump(x: Array[f32]):
        for i in threads(len(x)):
            x[i] += 1

    def mixed(x):
        resident, out = asarray(x + 1), torch.empty(len(x))
        bump(resident)
        bump(out.copy_(resident[::-1].torch()))
        return 2 * out

    frames = torch._dynamo.utils.counters["frames"]
    before, compiled = frames["total"], torch.compile(mixed, backend="eager")
    for x in map(torch.randn, (3, 4, 2**19)):
        torch.testing.assert_close(compiled(x), 2 * (x.flip(0) + 3))
    assert 0 < frames["total"] - before < 500  # the compiler alone would be over a thousand
    torch.compiler.reset()


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_prints_and_errors_arrive_under_torch_compile(capsys):
    @kernel
    def say(x: Array[f32]):
        for i in threads(len(x)):
            print(x[i])
            if x[i] < 0:
                raise ValueError(f"{x[i]} is negative")

    def said(x):
        resident = asarray(x)
        for _ in range(3):
            say(resident)
        synchronize()
        return x + 1

    compiled = torch.compile(said, backend="eager")
    compiled(torch.tensor([1.5]))
    assert capsys.readouterr().out == "1.5\n" * 3
    with pytest.raises(ValueError, match=r"-2\.5 is negative"):
        compiled(torch.tensor([-2.5]))
    torch.compiler.reset()


def test_autocast():
    layer, x = torch.nn.Linear(3, 3), torch.ones(3)

    def gradient(function):
        with torch.autocast("cpu", torch.bfloat16):
            out = function(layer(x))
        assert out.dtype == torch.float32
        return torch.autograd.grad(out[0], layer.weight)

    torch.testing.assert_close(gradient(unit), gradient(lambda y: unit_in_torch(y.float())))
    with pytest.raises(TypeError, match="must hold f32"):
        unit(layer(x).bfloat16())


def test_a_written_tensor_stays_detached_and_warns_once():
    @kernel
    def accumulate(x: Array[f32], y: Array[f32]):
        total = 0.0
        for i in threads(len(x)):
            y[i] *= x[i]
            total += y[i]
        return total

    x, y = leaf(2.0, 3.0), torch.tensor([5.0, 7.0])
    with pytest.warns(RuntimeWarning, match="writes a tensor in place") as caught:
        total = accumulate(x, y)
    assert caught[0].filename == __file__ and y.tolist() == [10, 21] and not y.requires_grad
    assert torch.autograd.grad(total, x)[0].tolist() == [5, 7]
    with warnings.catch_warnings(action="error"):
        accumulate(x, y)
        with torch.no_grad():
            saxpy(1.0, x, y)
    with pytest.warns(RuntimeWarning, match="`saxpy` writes a tensor in place"):
        saxpy(1.0, x, y)
    assert y.tolist() == [24, 69]
    with pytest.raises(ValueError, match="requires grad"):
        accumulate(y, x)


def test_an_input_or_a_captured_array_changes_before_the_backward_pass():
    weight = asarray([2.0])

    @kernel
    def weighted(x: Array2D[f32]):
        return x[0, 0] * x[0, 0] * weight[0], x.T

    x = leaf([3.0, 1.0])
    value, turned = weighted(x)
    weight[...] = 9
    assert torch.autograd.grad(value + turned[1, 0], x)[0].tolist() == [[12, 1]]
    value, _ = weighted(changed := x * 1)
    changed += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        value.backward()


def test_an_elementwise_function():
    @elementwise
    def swish(x, beta):
        return x / (1 + math.exp(-beta * x))

    inputs = x, beta = leaf([0.5, -1.0], [2.0, 0.0]), leaf(1.0, 2.0)
    outs = swish(x, beta), x * torch.sigmoid(beta * x)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), inputs) for each in outs))
    torch.testing.assert_close(
        torch.compile(lambda x: swish(x, 1.0), fullgraph=True, backend="eager")(x), x * x.sigmoid()
    )
