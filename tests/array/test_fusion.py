"""Array functions inside kernels: their meaning, and how few launches they take."""

import textwrap

import numpy as np
import pytest

import pywgsl
from pywgsl import CompileError, asarray, record
from pywgsl.runtime.commands import Allocated, Capture

from .. import tint
from .support import assert_matches, sample

SOFTMAX = """
    weights = xp.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
"""
LAYER_NORM = """
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred**2, axis=-1, keepdims=True) + 1e-5) * w
"""
CASES = {
    "a chain": (1, "return 0.5 * x * (1 + xp.tanh(0.8 * (x + 0.04 * x**3)))"),
    "softmax": (1, SOFTMAX),
    "layer norm": (1, LAYER_NORM),
    "columns": (1, "return (x - x.mean(0)) / x.std(0)"),
    "the same rows": (1, "return x.sum(1), x.max(1), (x * x).min(1)"),
    "views": (1, "return ((x * y + w).T[::2] + 1).sum()"),
    "a reshape": (1, "return xp.reshape(x * y, (-1,)) * 2"),
    "a slice of what knows its place": (1, "return xp.tril(x)[1:, ::-3] * 2"),
    "in place": (1, "x += y * w\nreturn x"),
    "an overlap": (2, "x[1:] += x[:-1] * 2\nreturn x"),
    "its own mean": (2, "x -= x.mean()\nreturn x"),
    "an operand that changes": (3, "t = x * 2\nx[...] = 1\nreturn t + x"),
    "into a loop": (
        1,
        """
        t, total = x * 2 + y, xp.sum(w)
        out = empty_like(x)
        for i, j in threads(x.shape):
            out[i, j] = (t[i, j] + t[i, j - 1]) * total
        return out
        """,
    ),
    "from a loop": (
        1,
        """
        out = empty_like(x)
        for i, j in threads(x.shape):
            out[i, j] = x[i, j - 1] * i
        return (out * w).sum(1)
        """,
    ),
    "a host loop": (3, "for _ in range(3):\n    x = x / 2 + y\n    x = x - x.mean(0)\nreturn x"),
    "a view that outlives a `break`": (
        7,
        """
        k = 0
        while True:
            total = xp.sum(x)[None]
            if k == 2:
                break
            x += xp.max(x)
            k += 1
        return total
        """,
    ),
    "a loop that reads its own result": (
        2,
        """
        out = zeros(x.shape)
        for i, j in threads(x.shape):
            out[i, j] = max(out[i, j], x[i, j])
        return out * 2
        """,
    ),
    "no elements at all": (1, "return xp.ones((0, 2), dtype=f32).T + 1, x + 1"),
    "an elementwise function": (1, "return softsign(x * y) + w"),
    "halves are still rounded": (1, "return (x.astype(f16) * 3).astype(f32) - y"),
}


def compiled(module, body, parameters="x, y, w"):
    """The kernel, and the same function on NumPy's arrays."""
    head = (
        f"import pywgsl.array as xp\nsoftsign = lambda v: v / (1 + abs(v))\ndef f({parameters}):\n"
    )
    own, oracle = (
        module(head + textwrap.indent(textwrap.dedent(body).strip(), "    ")) for _ in range(2)
    )
    own.softsign = pywgsl.elementwise(own.softsign)
    oracle.xp, oracle.empty_like, oracle.zeros = np, np.empty_like, lambda n: np.zeros(n, "f4")
    return pywgsl.kernel(own.f), oracle.f


def operands(*shapes):
    return [sample(shape, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("name", CASES)
def test_launches(name, module):
    count, body = CASES[name]
    (kernel, oracle), host = compiled(module, body), operands((6, 70), (6, 70), (70,))
    arrays = list(map(asarray, host))
    with record() as recording:
        found = kernel(*arrays)
    assert_matches(found, oracle(*host), atol=1e-5)
    assert len(recording.launches) == count
    tint.assert_accepts(*(each.wgsl for each in recording.launches))


def test_a_temporary_that_is_cut_at_a_device_value(module):
    kernel, oracle = compiled(
        module, "t = x * 2\nreturn t[xp.argmax(x) :] + 1, t[: xp.argmin(x)]", "x"
    )
    assert_matches(kernel(asarray(x := np.float32([3, -1, 5, 2, -4, 1]))), oracle(x))


@pytest.mark.parametrize("shapes", [[(2, 1), (5,)], [(0, 3), (3,)], [(2, 40), (1,)]])
def test_one_program_serves_every_broadcast(everywhere, module, shapes):
    kernel, oracle = compiled(module, LAYER_NORM, "x, w")
    host = operands(*shapes)
    assert_matches(kernel(*map(asarray, host)), oracle(*host), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "names"),
    [((3, 70_000), ["f"] * 3), ((1500, 701), ["f_in_registers"]), ((30_000, 5), ["f"])],
)
def test_rows_of_any_length(module, shape, names):
    (kernel, oracle), x = compiled(module, SOFTMAX, "x"), sample(shape)
    with record() as recording:
        assert_matches(kernel(asarray(x)), oracle(x), atol=0)
    assert [each.name for each in recording.launches] == names


def test_temporaries_take_no_memory(module):
    (kernel, _), x = compiled(module, LAYER_NORM, "x, w"), asarray(sample((50, 60)))
    with Capture() as capture:
        kernel(x, x[0])
    sizes = [x.memories[0].size for x in capture.commands if isinstance(x, Allocated)]
    assert sum(size >= x.nbytes for size in sizes) == 1


@pytest.mark.parametrize("view", ["x", "x[::-1]", "x.T"])
def test_arguments_that_overlap(everywhere, module, view):
    kernel, oracle = compiled(module, "x[...] = y * 2 - y.sum(0) + x")
    for run, x in ((oracle, host := sample((20, 20))), (kernel, on := asarray(host))):
        run(x, eval(view), None)
    assert_matches(on, host, atol=1e-5)


@pytest.mark.parametrize("body", ["return xp.concat(xs)", "return math.prod(xs[:12])"])
def test_many_arrays_stay_within_a_browsers_limits(module, body):
    (kernel, oracle), host = compiled(module, body, "*xs"), operands(*[(5,)] * 32)
    with record() as recording:
        assert_matches(kernel(*map(asarray, host)), oracle(*host))
    assert max(each.wgsl.count("var<storage") for each in recording.launches) <= 8


def test_indices_methods_and_sums_as_numbers(module):
    kernel, oracle = compiled(
        module,
        """
        x[x < -1] = 0
        y[[2, 0], 1:] += x[xp.argsort(w[:2]), :-1]
        best, total = xp.argmax(w), 0.0
        if y.max() > 0 and not xp.any(x == 7):
            total += x.sum() + math.sqrt(abs(y).mean()) + w[best] + w[:1].item()
        copy = x.mT.copy()
        copy.fill(total)
        return copy, y[y > x], xp.asarray([[1.0, total], [2.0, 3.0]]) @ y[:2]
        """,
    )
    host = operands((4, 5), (4, 5), (5,))
    assert_matches(kernel(*map(asarray, host)), oracle(*host), atol=1e-5)


def test_scalars_in_a_loop_and_host_arrays(module):
    kernel, oracle = compiled(
        module,
        """
        for i in threads(len(w)):
            w[i] = xp.where(w[i] > 0, xp.exp(w[i]), xp.abs(w[i]))
        return w @ w
        """,
        "w",
    )
    found = kernel(w := sample(4))
    assert (
        isinstance(found, np.ndarray) and found == pytest.approx(oracle(sample(4))) and w.min() > 0
    )


def test_mistakes_show_the_authors_line(module):
    x = asarray(sample((2, 3)))
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2,\) cannot be broadcast") as caught:
        compiled(module, "return x * 2 + y")[0](x, x[:, 0], None)
    assert "return x * 2 + y" in caught.value.__notes__[0]
    for body, message in (
        ("return x.sum(2)", "axis 2 is out of bounds"),
        ("return x.sum(len(x))", "known at compile time"),
        ("return xp.sum(1.0)", "must be an array"),
        ("x[x > 0][0] = 1", "makes a copy"),
        ("for i in threads(2): x[i, 0] = xp.sum(x[i])", "inside a parallel loop"),
    ):
        with pytest.raises(CompileError, match=message) as caught:
            compiled(module, body)[0](x, None, None)
        assert [each.text for each in caught.value.locations] == [body]
