"""Exported programs in Node with Dawn, against NumPy and PyTorch."""
# ruff: noqa: E501  (lines of JavaScript)

import textwrap

import numpy as np
import pytest
import torch

from pywgsl import CompileError, checked, export, grad, value_and_grad

from . import node
from .samples import POWER, RANDOM, UNIT, close, floats


@pytest.mark.parametrize("optimize", [True, False])
def test_any_length(module, web, optimize):
    export(web, module(UNIT).unit, optimize=optimize)
    arrays = [floats(n) for n in (0, 1, 255, 257, 70_001)]
    for x, found in zip(arrays, node.results(web, *[("unit", x) for x in arrays]), strict=True):
        close(found, x / np.linalg.norm(x))
    assert ("threads_apart" in (web / "shaders.js").read_text()) == optimize


def test_device_values_loops_and_results(module, web):
    found = module("""
        class Summary(NamedTuple):
            rounds: int
            kept: Any

        @kernel
        def shrink(x: Array[f32], bound: float):
            rounds, largest = 0, math.inf
            while largest > bound:
                largest, x = 0.0, x * 0.5
                for i in threads(len(x)):
                    largest = max(largest, x[i])
                rounds += 1
            count = zeros(1, i32)
            for i in threads(len(x)):
                count[0] += x[i] > 0
            marks = zeros(len(x), u8)
            for i in threads(count[0]):
                marks[i] = 1
            print("rounds", rounds)
            return Summary(rounds, (marks, largest)), "done", None, 2.5
    """)
    export(web, found.shrink)
    (found,) = node.results(web, ("shrink", np.float32([3, -1, 8]), 1))
    (marks, largest) = found[0]["kept"]
    assert (found[0]["rounds"], marks.tolist(), found[1:]) == (3, [1, 1, 0], ["done", None, 2.5])
    assert (largest.shape, largest) == ((), 1)


def test_kinds_of_arguments(module, web):
    found = module("""
        class Particle(NamedTuple):
            position: vec3f
            kind: i32

        class Options(NamedTuple):
            shift: vec3f
            flip: bool

        @kernel
        def move(
            particles: Array[Particle], turns: Array[mat2x2f], options: Options, big: i64,
            z: complex, bias: Array[f16] | None = None, scale: float = 2.0, size: Const[int] = 64,
        ):
            longs, zs = empty(len(particles), i64), empty(len(particles), complex)
            for i in threads(len(particles), size=size):
                extra = 0.0 if bias is None else bias[i]
                particles[i].position += options.shift * (-scale if options.flip else scale) + extra
                longs[i], zs[i] = big + particles[i].kind, z * turns[i][0, 1]
            return particles["position"], longs, zs
    """)
    export(web, found.move)
    body = """
    const particles = () => gpu.array(new Float32Array([1, 2, 3, 0, 4, 5, 6, 0]), [2], "Particle");
    const rest = [args[0], { shift: [1, 0, 0], flip: true }, 2n ** 40n, { real: 1, imag: 2 }];
    return [
      await kernels.move(particles(), ...rest),
      await kernels.move(particles(), ...rest, args[1], 1, 64),
      await failure(() => kernels.move(particles(), ...rest, null, 1, 32)),
    ];"""
    turns = np.arange(8, dtype="f4").reshape(2, 2, 2)
    first, second, wrong = node.run(web, body, turns, np.float16([10, 20]))
    assert [each.tolist() for each in first] == [
        [[-1, 2, 3], [2, 5, 6]],
        [2**40] * 2,
        [1 + 2j, 5 + 10j],
    ]
    assert second[0].tolist() == [[10, 12, 13], [23, 25, 26]]
    assert wrong == "TypeError: `size` of `move` must be 64, not 32"
    assert "16 bytes: position: vec3f at 0, kind: i32 at 12" in (web / "index.d.ts").read_text()


def test_arrays_that_share_memory(module, web):
    found = module("""
        @kernel
        def chain(a: Array[i32], b: Array[i32], c: Array[i32]):
            for i in threads(len(a)):
                a[i] += 1
                c[i] += b[i] * 10

        @kernel
        def shift(x: Array[u8]):
            x[1:] = x[:-1]
            x[::2] += x[::-2]
    """)
    export(web, found.chain, found.shift)
    body = """
    const found = [];
    for (const picks of [[0, 1, 2], [0, 0, 2], [0, 1, 0], [0, 0, 0]]) {
      const arrays = [1, 2, 3].map((k) => gpu.array(new Int32Array([k, k])));
      await kernels.chain(...picks.map((k) => arrays[k]));
      found.push(await Promise.all(arrays.map(async (each) => (await each.read())[1])));
    }
    await kernels.shift(args[0]);
    return [found, args[0]];"""
    sums, shifted = node.run(web, body, x := np.arange(7, dtype="u1"))
    assert sums == [[2, 2, 23], [2, 2, 23], [22, 2, 3], [22, 2, 3]]
    found.shift.__wrapped__(x)
    assert shifted.tolist() == x.tolist()


def test_atomics_tables_and_a_buffer_of_ones_own(module, web):
    found = module("""
        SQUARES = np.arange(5000, dtype=i32) ** 2
        SQUARES.setflags(write=False)

        @kernel
        def histogram(x: Array[i32], bins: Array[i32]):
            for i in threads(len(x)):
                bins[SQUARES[x[i]] % len(bins)] += 1
    """)
    export(web, found.histogram)
    x = RANDOM.integers(0, 5000, 3001, np.int32)
    body = """
    const [small, large] = [7, 3000].map((n) => gpu.zeros([n], "int32"));
    const buffer = device.createBuffer({ size: 20, usage: 140 });
    for (const bins of [small, large, gpu.fromBuffer(buffer, [5], "int32")]) await kernels.histogram(args[0], bins);
    const stage = device.createBuffer({ size: 20, usage: 9 });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, stage, 0, 20);
    device.queue.submit([encoder.finish()]);
    await stage.mapAsync(1);
    return [small, large, [...new Int32Array(stage.getMappedRange())], gpu.stats().pipelines];"""
    *counts, pipelines = node.run(web, body, x)
    for bins, n in zip(counts, (7, 3000, 5), strict=True):
        np.testing.assert_array_equal(bins, np.bincount(x**2 % n, minlength=n))
    assert pipelines == 2


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("return power(x, min(len(x), 3))", 3),
        ("assert 0 <= n <= 3\nreturn power(x, n)", 1),
        ("return power(x, pick(n + 1))", 3),
        ("return power(x, (n - 1) % 2)", 0),
        ("return power(x, (4, 3, 5)[n])", 3),
        ("if exporting():\n    return power(x, 4)\nreturn power(x, n)", 4),
    ],
)
def test_each_variant_is_there(module, web, body, wanted):
    chosen, x = module(POWER + textwrap.indent(body, "    ")).chosen, np.float32([1, 2, 3, 4])
    export(web, chosen)
    ((total, exponent),) = node.results(web, ("chosen", x, 1))
    assert (total, exponent) == ((x**wanted).sum() if wanted else -1, wanted)
    assert chosen(x, 1)[1] == (1 if "exporting" in body else wanted)


def test_a_variant_that_refuses_itself_raises_when_it_is_reached(module, web):
    export(web, module(POWER + "    return power(x, min(len(x), 3))").chosen)
    (found,) = node.outcomes(web, ("chosen", floats(2), 0))
    assert (found["error"], found["message"]) == ("AssertionError", "no squares")


@pytest.mark.parametrize(
    ("body", "cause", "line"),
    [
        ("return power(x, n)", "more than 64 values", "return power(x, n)"),
        ("for i in threads(n):\n    print(i)", "`print` in a parallel loop", "print(i)"),
        ("return twice(n)", "the call of `twice` on the host", "twice(n)"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_its_line(module, web, body, cause, line):
    head = '@wgsl_function("return 2 * n;")\ndef twice(n: int) -> int:\n    return 2 * n\n'
    with pytest.raises(CompileError, match=cause) as caught:
        export(web, module(head + POWER + textwrap.indent(body, "    ")).chosen)
    assert line in caught.value.locations[0].text and not web.exists()


def test_state(module, web):
    found = module("""
        class Model:
            def __init__(self):
                self.weight = asarray(np.arange(6, dtype=f32).reshape(2, 3))
                self.turned, self.calls = self.weight.T, zeros((), i32)
                self.points = asarray(np.ones((4, 2), f32)).view(vec2f)[::2, 0]

            @kernel
            def step(self, x: Array[f32]):
                self.calls[()] += 1
                for i in threads(len(x)):
                    self.weight[0, i] += x[i] * self.points[1].y

            @kernel
            def column(self):
                return self.turned[:, 0] + 0
    """)
    model = found.Model()
    export(web, model.step, model.column)
    body = """
    for (const _ of [1, 2]) await kernels.step(args[0]);
    const before = await kernels.column();
    gpu.state.weight.write([9, 9, 9, 0, 0, 0]);
    return [before, await kernels.column(), gpu.state.calls, Object.keys(gpu.state).sort()];"""
    before, after, calls, names = node.run(web, body, np.float32([1, 2, 3]))
    assert (before.tolist(), after.tolist(), calls) == ([2, 5, 8], [9, 9, 9], 2)
    from safetensors.numpy import load_file

    stored = load_file(web / "weights.safetensors")
    assert sorted(stored) == names == ["calls", "points", "weight"]
    assert stored["weight"].tolist() == model.weight.tolist() and stored["points"].shape == (2, 2)


def test_a_gradient_that_gathers(module, web):
    found = module("""
        def steps(x: Array[f32]) -> float:
            total = 0.0
            for i in threads(len(x) - 1):
                total += (x[i + 1] - x[i]) ** 2 / 2
            return total
    """)
    export(web, grad(found.steps))
    calls = [("steps_grad", floats(n)) for n in (300, 7, 1)]
    for (_, x), slopes in zip(calls, node.results(web, *calls), strict=True):
        close(slopes, -np.diff(np.diff(x), prepend=0, append=0))


def test_gradients(module, web):
    found = module("""
        @kernel
        def miss(x: Array[f32], steps: int) -> float:
            a, b = x * 1, empty_like(x)
            for _ in range(steps):
                for i in threads(len(x)):
                    b[i] = a[i] / (1 + a[i] ** 2) + 0.5 * a[i - 1]
                a, b = b, a
            total = 0.0
            for i in threads(len(x)):
                total += a[i] ** 2
            return total
    """)
    export(web, value_and_grad(found.miss))
    calls = [("miss_value_and_grad", floats(n), steps) for n, steps in ((5, 0), (300, 30))]
    for (_, x, steps), (value, slopes) in zip(calls, node.results(web, *calls), strict=True):
        a = start = torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for _ in range(steps):
            a = a / (1 + a**2) + 0.5 * a.roll(1)
        (loss := (a**2).sum()).backward()
        close(value, loss.item(), 1e-4), close(slopes, start.grad, 1e-3)


@pytest.mark.slow
def test_array_functions(module, web):
    found = module("""
        import pywgsl.array as xp

        def layer(x: Array2D[f32], w: Array2D[f32]):
            scores = x @ w.T
            weights = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
            return weights / xp.sum(weights, axis=1, keepdims=True)

        def loss(x: Array2D[f32], w: Array2D[f32]):
            return xp.sum(layer(x, w)[:, 0])

        def ordered(x: Array[f32]):
            return xp.sort(x[x > 0]), xp.cumulative_sum(xp.astype(x > 0, xp.int32)), xp.argmax(x)

        @elementwise
        def hypot(a, b):
            return math.hypot(a, b)
    """)
    export(web, found.layer, found.ordered, found.hypot, slopes=grad(found.loss, 1))
    pairs, vectors = (
        [(floats(3, 5), floats(2, 5)), (floats(70, 33), floats(65, 33))],
        [floats(5), floats(5000)],
    )
    calls = [(name, *pair) for pair in pairs for name in ("layer", "slopes")]
    results = iter(
        node.results(
            web, *calls, *[("ordered", x) for x in vectors], ("hypot", *[floats(1) * 0 + 3] * 2)
        )
    )
    for pair in pairs:
        x, w = (torch.tensor(each, requires_grad=True) for each in pair)
        (wanted := (x @ w.T).softmax(1))[:, 0].sum().backward()
        close(next(results), wanted.detach(), 1e-4), close(next(results), w.grad, 1e-3)
    for x in vectors:
        for own, wanted in zip(
            next(results), (np.sort(x[x > 0]), np.cumsum(x > 0), x.argmax()), strict=True
        ):
            np.testing.assert_array_equal(own, wanted)
    close(next(results), [18**0.5])


def test_an_error_on_the_device_rejects_the_next_read(module, web):
    found = module("""
        @kernel
        def check(x: Array[f32], big: i64):
            for i in threads(len(x)):
                if x[i] < 0:
                    raise IndexError(f"x[{i}] is {x[i]}, or {x[i]:.2f}; {big} {i > 0}")
    """)
    export(web, found.check)
    body = "await kernels.check(args[0], -(2 ** 40)); return [await failure(() => args[0].read()), args[0]];"
    error, after = node.run(web, body, x := np.float32([1, -0.1]))
    assert error == f"IndexError: x[1] is -0.1, or -0.10; {-(2**40)} True" and (after == x).all()


def test_corners_of_the_written_code(module, web):
    found = module("""
        @kernel
        def result(x: Array[f32], a_long_first_name: Const[bool], a_long_second_name: Const[bool], a_long_third_name: Const[bool], and_one_more: Const[bool]):
            return x + (a_long_first_name + and_one_more)

        def chooses(x: Array[f32], k: int, seed: u64 = 0x9E3779B97F4A7C15):
            if k > 1:
                scratch = zeros(k)
            return result(x, k > 0, k > 0, k > 0, k > 1), seed

        @kernel
        def fill(n: int, value: Const[float], kind: Const[Any]):
            return full(n, value, kind)

        def head(x: Array[u8]):
            return x[:1]

        TOTAL = zeros(1)

        def add(x: Array[f32]):
            x += TOTAL + 1
    """)
    fills = [
        found.fill.specialize(value=x, kind=y)
        for x in (np.inf, -np.inf)
        for y in (np.float32, np.float16)
    ]
    export(web, found.chooses, found.head, found.add, fill=fills)
    body = """
    const [x, bytes] = args;
    (await kernels.head(bytes)).write([9]);
    const found = [await kernels.chooses(x, 2), await kernels.fill(1, -Infinity, "float16")];
    const other = await load({ device }), y = other.zeros([1]);
    const [, read] = await Promise.all([other.kernels.add(y), y.read(), other.destroy()]);
    return [...found, bytes, read];"""
    (sums, seed), filled, kept, read = node.run(web, body, np.float32([1]), np.uint8([1, 2, 3]))
    assert (sums.tolist(), seed, kept.tolist(), read) == ([3], 0x9E3779B97F4A7C15, [1, 2, 3], [1])
    assert (filled.dtype, filled.tolist()) == (np.float16, [-np.inf])


def test_an_export_under_checked_finds_faults(module, web):
    found = module("""
        @kernel
        def take(x: Array2D[f32], k: Array[i32]):
            for i in threads(len(k)):
                assert k[i] != 1, f"not {k[i]}"
                x[i, k[i]] = 6 // k[i]
    """)
    with checked():
        export(web, found.take)
    calls = [("take", np.zeros((2, 3), "f4"), np.int32([2, k])) for k in (1, 0, 5, -1)]
    *bad, good = node.outcomes(web, *calls)
    for call, own in zip(calls, bad, strict=False):
        with pytest.raises(Exception) as caught, checked():
            found.take(*call[1:])
        assert (own["error"], own["message"]) == (caught.typename, str(caught.value))
    assert good["given"][0].tolist() == [[0, 0, 3], [0, 0, -6]]
