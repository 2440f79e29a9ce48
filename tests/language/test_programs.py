"""Kernels with several loops, arrays of their own, reductions and results."""

import dataclasses
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
import torch

from pywgsl import (
    Array,
    Array2D,
    Const,
    DeviceArray,
    asarray,
    ascontiguousarray,
    elementwise,
    empty,
    empty_like,
    f16,
    f32,
    full,
    full_like,
    i32,
    kernel,
    local_id,
    mat2x2f,
    pieces,
    threads,
    u8,
    u32,
    vec2f,
    vec3f,
    workgroups,
    zeros,
    zeros_like,
)

same = np.testing.assert_array_equal
close = np.testing.assert_allclose
pytestmark = pytest.mark.usefixtures("everywhere")


def ramp(*shape, dtype=np.float32):
    return np.arange(math.prod(shape)).astype(dtype).reshape(shape)


@kernel
def total_of(x):
    total = 0.0
    for i in threads(len(x)):
        total += x[i]
    return total


@kernel
def normalised(x: Array[f32]):
    """Divide by the length."""
    squares = 0.0
    for i in threads(len(x)):
        squares += x[i] * x[i]
    scale = 1 / math.sqrt(squares)
    out = empty_like(x)
    for i in threads(len(x)):
        out[i] = x[i] * scale
    return out


@pytest.mark.parametrize("count", [0, 1, 63, 257, 1000])
def test_a_sum(count):
    assert total_of(ramp(count)) == count * (count - 1) // 2


def test_a_later_loop_uses_a_sum():
    close(normalised(np.float32([3, 4])), [0.6, 0.8], rtol=1e-6)


def test_each_kind_of_reduction():
    @kernel
    def everything(x: Array[i32]):
        total, left, product, mask, some, odd = 5, 100, 2, -1, 0, 0
        least, most, positive, found, mean = 1000, -1000, True, False, 0
        for i in threads(len(x)):
            total += x[i]
            left -= x[i]
            if x[i] < 4:
                product *= x[i]
            mask &= x[i] | 8
            some |= x[i]
            odd ^= x[i]
            least = min(least, x[i])
            most = max(x[i], most)
            positive &= x[i] > 0
            found |= x[i] == 7
            mean += x[i] / len(x)
        return total, left, product, mask, some, odd, least, most, positive, found, mean

    assert everything(np.int32([3, 7, -2, 8])) == (
        21,
        84,
        -12,
        8,
        -1,
        3 ^ 7 ^ -2 ^ 8,
        -2,
        8,
        False,
        True,
        4.0,
    )


def test_vectors_and_matrices_reduce():
    @kernel
    def moments(points: Array[vec2f]):
        centre, low, spread = vec2f(0, 0), vec2f(math.inf), mat2x2f(0, 0, 0, 0)
        for i in threads(len(points)):
            p = points[i]
            centre += p
            low = min(low, p)
            spread += mat2x2f(p * p.x, p * p.y)
        return centre, low, spread

    points = ramp(70, 2) - 9
    for found, wanted in zip(
        moments(points), (points.sum(0), points.min(0), points.T @ points), strict=True
    ):
        same(found, wanted)


def test_an_empty_reduction_keeps_its_start():
    @kernel
    def largest(x: Array[f32]):
        best = -math.inf
        for i in threads(len(x)):
            best = max(best, x[i])
        return best

    assert largest(ramp(0)) == -math.inf
    assert largest(-ramp(9) - 2) == -2


def test_reductions_in_inner_loops_with_continue_and_in_workgroups():
    @kernel
    def sums(x: Array2D[i32]):
        even = every = 0
        for y in threads(len(x)):
            if y % 2:
                continue
            for value in x[y]:
                even += value
        for y in workgroups(len(x), size=8):
            for k in range(local_id(), x.shape[1], 8):
                every += x[y, k]
        return even, every

    x = ramp(5, 19, dtype=np.int32)
    assert sums(x) == (x[::2].sum(), x.sum())


@pytest.mark.parametrize("steps", range(4))
def test_swapped_arrays(steps):
    @kernel
    def count_up(a: Array[f32], b: Array[f32], steps: int):
        for _ in range(steps):
            for i in threads(len(a)):
                b[i] = a[i] + 1
            a, b = b, a
        return a

    a, b = ramp(3), np.zeros(3, np.float32)
    result = count_up(a, b, steps)
    assert result is (b if steps % 2 else a)
    same(result, ramp(3) + steps)


@pytest.mark.parametrize("make", [np.array, torch.tensor, asarray])
def test_results_alias_as_in_python(make):
    @kernel
    def aliases(x: Array[f32]):
        out = zeros_like(x)
        return x[::2], out, out

    x = make(ramp(5))
    view, first, second = aliases(x)
    assert type(view) is type(first) is type(x) and first is second
    view[1] = 9.0
    assert x.tolist() == [0, 1, 9, 3, 4]


def test_a_failure_in_the_middle_writes_nothing_back():
    @kernel
    def fails(x: Array[f32]):
        for i in threads(len(x)):
            x[i] = 7
        assert x[0] < 5, "too large"
        for i in threads(len(x)):
            x[i] = 8

    with pytest.raises(AssertionError, match="too large"):
        fails(x := ramp(3))
    same(x, ramp(3))


def test_the_kind_of_a_result():
    @kernel
    def make(n: int):
        return full(n, 2.5), n * 2, "done", None

    made, *rest = make(3)
    assert (
        isinstance(made, DeviceArray) and made.tolist() == [2.5] * 3 and rest == [6, "done", None]
    )
    for x in (ramp(3), torch.arange(3.0), asarray(ramp(3))):
        total = total_of(x)
        assert type(total) is type(x) and total.shape == () and float(total) == 3


class Range(NamedTuple):
    low: float
    high: float


@dataclasses.dataclass(frozen=True)
class Summary:
    range: Range
    copy: Array[f32]


def test_records_as_results():
    @kernel
    def summary(x: Array[f32]):
        low, high, copy = math.inf, -math.inf, empty_like(x)
        for i in threads(len(x)):
            low = min(low, x[i])
            high = max(high, x[i])
            copy[i] = x[i]
        return Summary(Range(low, high), copy)

    found = summary(ramp(4))
    assert found.range == Range(0, 3)
    same(found.copy, ramp(4))


def test_new_arrays():
    @kernel
    def make(x: Array2D[i32], points: Array[vec3f]):
        return (
            zeros((2, len(x)), u8),
            full(3, True),
            full_like(x, 7),
            zeros_like(x, f16),
            full_like(points, vec3f(1, 2, 3)),
            full((), 3, u32),
        )

    wanted = (
        np.zeros((2, 3), np.uint8),
        np.ones(3, bool),
        np.full((3, 2), 7, np.int32),
        np.zeros((3, 2), np.float16),
        np.float32([[1, 2, 3]] * 2),
        np.array(3, np.uint32),
    )
    for found, each in zip(make(ramp(3, 2, dtype=np.int32), ramp(2, 3)), wanted, strict=True):
        same(found, each, strict=True)


def test_views_and_assignment_as_in_numpy():
    def edit(x, k):
        x[0] = -1
        x[1:, ::2] = x[:-1, ::2]
        x[..., k] = x[:, 0]
        x.T[1, k:] = 5
        x.reshape(-1)[::-5] = k
        x[2:] = x[1]
        x[1, -1] = x[0, 0] + x[3, 2]
        return x[None, 1:3, k], x.transpose(1, 0)[::-1]

    x, y = ramp(4, 6), ramp(4, 6)
    for found, wanted in zip(kernel(edit)(x, 2), edit(y, 2), strict=True):
        same(found, wanted, strict=True)
    same(x, y)


@pytest.mark.parametrize(
    ("n", "error", "text"),
    [
        (-1, ValueError, "negative"),
        (5, ValueError, "broadcast"),
        (3, IndexError, "index 3 is out of range"),
    ],
)
def test_mistakes_with_arrays_are_raised(n, error, text):
    @kernel
    def edit(x: Array[f32], n: int):
        y = empty(n)
        y[...] = x
        x[n] = 1.0

    with pytest.raises(error, match=text):
        edit(ramp(3), n)


def test_a_copy_sees_the_element_that_was_just_written():
    @kernel
    def edit(x: Array2D[f32]):
        x[0, 1] = 9
        x[...] = x.T
        x[1, 1] = 7
        return ascontiguousarray(x.T).reshape(-1)

    same(edit(ramp(2, 2)), [0, 9, 2, 7])


@pytest.mark.parametrize("step", [1, 2, -1])
def test_ascontiguousarray_copies_where_numpy_does(step):
    @kernel
    def cleared(x):
        ascontiguousarray(x)[...] = 0

    cleared((x := ramp(4))[::step])
    same(x, ramp(4) * (step != 1))


def test_an_update_reads_its_element_before_the_right_side_writes_it():
    def taken(a, k):
        value, a[k] = a[k], 0
        return value / 2

    @kernel
    def update(a: Array[f32], order: Array[i32]):
        for i in threads(2):
            a[order[i]] += taken(a, order[i])

    update(a := np.float32([4, 8]), np.int32([1, 0]))
    same(a, [6, 12])


def test_a_row_that_is_never_used_need_not_exist():
    @kernel
    def first(x: Array2D[f32]):
        row = x[0]
        for i in threads(len(row) if len(x) else 0):
            row[i] = 1
        return len(row)

    assert first(ramp(0, 2)) == 2


def test_host_code_checks_a_literal_index():
    @kernel
    def write(x: Array2D[f32]):
        x[0, 3] = 9

    @kernel
    def read(x: Array2D[f32]):
        return x[0, 3]

    for program in (write, read):
        with pytest.raises(IndexError, match="index 3 is out of range"):
            program(ramp(3, 3))


def test_a_term_is_converted_before_it_is_subtracted():
    @kernel
    def left(x):
        number, matrix = 10.0, mat2x2f(0, 0, 0, 0)
        for i in threads(len(x)):
            number -= x[i]
            number += 1
            matrix -= mat2x2f(1, 2, 3, 4)
        return number, matrix

    number, matrix = left(np.uint32([1, 2]))
    assert (number, matrix.tolist()) == (9, [[-2, -4], [-6, -8]])
    assert left(np.int32([-(2**31)]))[0] == 2**31


def smooth(x):
    if len(x) < 3:
        return x
    out = zeros_like(x)
    for i in threads(range(1, len(x) - 1)):
        out[i] = x[i - 1] + x[i + 1]
    return out


@elementwise
def shifted(x, by):
    return x + by


@kernel
def scale(x: Array[f32], by: f32, negate: Const[bool] = False):
    for i in threads(len(x)):
        x[i] *= -by if negate else by


@pytest.mark.parametrize(("count", "wanted"), [(2, [-1, -2]), (5, [-8, -12, -16, -12, -8])])
def test_helpers_kernels_and_elementwise_functions_are_called(count, wanted):
    @kernel
    def outer(x: Array[f32]):
        for _ in range(2):
            x = smooth(x)
        y = shifted(x, total_of(x[:4]) if len(x) < 3 else 8.0)
        scale(y, 1, negate=True)
        return y

    same(outer(ramp(count)), wanted)


def test_threads_over_ranges():
    @kernel
    def mark(out: Array2D[i32], first: int):
        for y, x in threads(range(first, len(out) - 1), range(4, 0, -2)):
            out[y, x] = 10 * y + x

    mark(out := np.zeros((4, 5), np.int32), 1)
    assert sorted(out[out > 0]) == [12, 14, 22, 24] and out[2, 4] == 24
    mark(out, 7)


@pytest.mark.parametrize("count", [0, 3, 300])
def test_the_device_counts_a_loop(count):
    @kernel
    def first(x: Array[f32], count: Array[i32]):
        total = 0.0
        for i in threads(count[0]):
            x[i] = -x[i]
            total += x[i]
        for i in threads(count[0] // 2):
            x[i] = 1
        return total

    x = ramp(400)
    assert first(x, np.int32([count])) == -sum(range(count))
    same(x, [1 if i < count // 2 else -i if i < count else i for i in range(400)])


def test_the_host_branches_on_sizes_by_and_prints_a_device_value(capsys):
    @kernel
    def halve(x: Array[f32]):
        rounds = 0
        while total_of(x) > 2:
            scale(x, 0.5)
            rounds += 1
        print("left", total_of(x))
        return rounds, zeros(int(x[-1] * 4))

    rounds, made = halve(ramp(4))
    assert (rounds, made.shape, capsys.readouterr().out) == (2, (3,), "left 1.5\n")


def test_a_value_that_is_the_hosts_on_one_path():
    @kernel
    def recurrence(x: Array[f32], steps: int):
        previous, current = 1.0, 2.0
        for k in range(steps):
            previous, current = current, previous + x[k]
        return previous, current

    assert [recurrence(ramp(4), steps) for steps in (0, 1, 4)] == [(1, 2), (2, 1), (3, 6)]


def test_a_result_is_the_next_calls_number():
    x = asarray(ramp(3))
    scale(x, total_of(x))
    assert x.tolist() == [0, 3, 6]
    for dtype in (i32, f16, u8):
        scale(x, full((), 2, dtype))
    assert x.tolist() == [0, 24, 48]


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32, np.float16, np.uint8])
def test_no_update_is_lost(dtype):
    @kernel
    def count(x: Array[i32], bins):
        for i in threads(len(x)):
            bins[x[i]] += 3
            bins[x[i]] -= 2

    count(np.int32([0, 1, 0] * 20), bins := np.ones(3, dtype))
    same(bins, [41, 21, 1])


def test_updates_of_bits_bools_and_vectors():
    @kernel
    def gather(bits: Array[u32], seen: Array[bool], forces: Array[vec3f]):
        for i in threads(30):
            bits[0] |= u32(1) << i
            bits[1] &= ~(u32(1) << i)
            bits[2] ^= u32(i)
            seen[i % 3] |= i == 4
            forces[i % 2] += vec3f(1, 2, i)
            forces[2] += vec3f(0, 1, 0)

    bits, seen, forces = (
        np.uint32([0, 2**32 - 1, 0]),
        np.zeros(3, bool),
        np.zeros((3, 3), np.float32),
    )
    gather(bits, seen, forces)
    same(bits, [2**30 - 1, 3 << 30, 1])
    same(seen, [False, True, False])
    same(forces, [[15, 30, 210], [15, 30, 225], [0, 30, 0]])


def test_updates_of_overlapping_arguments():
    @kernel
    def both(a: Array[i32], b: Array[i32]):
        for i in threads(len(a)):
            a[i] += 1
            b[i] += 10

    x = asarray(np.zeros(201, np.int32))
    both(x[1:], x[:-1])
    assert x.tolist() == [10, *[11] * 199, 1]


class Rod:
    def __init__(self, heat):
        self.heat, self.spare = asarray(heat), zeros_like(heat)

    def mean(self, i):
        return (self.heat[i - 1] + self.heat[i + 1]) / 2

    @kernel
    def diffuse(self):
        for i in threads(range(1, len(self.heat) - 1)):
            self.spare[i] = self.mean(i)
        self.heat[1:-1] = self.spare[1:-1]


def test_arrays_through_self():
    short, long = Rod(np.float32([0, 4, 2])), Rod(np.float32([0, 8, 0, 4]))
    for rod in (short, long, long):
        rod.diffuse()
    assert (short.heat.tolist(), long.heat.tolist()) == ([0, 1, 2], [0, 3, 2, 4])
    short.heat = asarray(np.float32([4, 0, 6]))
    short.diffuse()
    assert short.heat.tolist() == [4, 5, 6]


def test_an_object_whose_call_is_a_kernel():
    class Layer:
        def __init__(self, weight):
            self.weights = full(2, weight)

        @kernel
        def __call__(self, x):
            for i in threads(len(x)):
                x[i] *= self.weights[i]
            return x

    layers = Layer(2.0), Layer(3.0)

    @kernel
    def model(x):
        for layer in layers:
            x = layer(x)
        return x

    assert model(ramp(2) + 1).tolist() == [6, 12]


def test_an_array_in_a_closure_is_read_at_each_call():
    @kernel
    def last():
        return table[-1] * 2

    for table in (asarray(ramp(3)), asarray(ramp(5)), asarray(ramp(7, dtype=np.int32))):
        assert (found := last()).item() == 2 * (len(table) - 1) and found.dtype == table.dtype


def test_a_program_is_pickled():
    close(pickle.loads(pickle.dumps(normalised))(np.float32([0, 2])), [0, 1])


@kernel
def repeated(x: Array[f32], scale: float, times: Const[int], signs: Const[tuple[int, bool]]):
    out, total = empty_like(x), 0.0
    for i in threads(len(x)):
        out[i] = sum(x[i] * scale for _ in range(times)) * signs[0] + signs[1]
        total += out[i]
    return out, total if times % 2 else -1.0, times


@kernel
def power_into(x: Array[f32], out: Array[f32], exponent: Const[int]):
    for i in threads(len(x)):
        out[i] = math.prod(x[i] for _ in range(exponent))


def test_a_host_value_as_a_const():
    @kernel
    def run(x, out, count: int):
        grand = 0.0
        for k in range(1, count):
            y, total, times = repeated(x, x[1], k, (-k, k > 1))
            grand += total + y[0] + times
        power_into(x, out, int(x[2]))
        return grand

    x, out = np.float32([1, 2, 3]), np.zeros(3, f32)
    x.setflags(write=False)
    assert run(x, out, 4) == (-12 - 2 + 1) + (-1 - 7 + 2) + (-105 - 17 + 3)
    same(out, x**3)
    with pytest.raises(ValueError, match="writes `out`, which is read-only"):
        run(x.copy(), x, 0)
    assert (
        "power_into(x, out), which has shaders of its own"
        in run.specialize(x=Array[f32], out=Array[f32]).wgsl
    )


def test_a_result_that_depends_on_such_a_const_is_refused():
    @kernel
    def several(count: Const[int]):
        return (zeros(1),) * count

    with pytest.raises(TypeError, match="depends on a `Const`"):
        kernel(lambda n: several(n))(2)


def test_strides_limits_and_pieces():
    @kernel
    def run(x, sums):
        count = 0
        for part, into in pieces((x, "n"), (sums, "n")):
            count += 1
            for row in threads(len(part)):
                into[row] = part[row, 1]
        order = (1, 0) if x.strides[0] < x.strides[1] else (0, 1)
        limit = x.device.limits["max-storage-buffer-binding-size"]
        return count, x.strides, x.offset, x.contiguous, x.transpose(order).shape, limit

    x, sums = asarray(ramp(3, 4)).T[1:], zeros(3)
    limit = x.device.limits["max-storage-buffer-binding-size"]
    assert run(x, sums) == (1, (4, 16), 4, False, (3, 3), limit)
    assert sums.tolist() == [5, 6, 7]


def test_a_helper_that_always_raises():
    def length_of(x):
        if x.ndim != 1:
            raise ValueError(f"one axis, not {x.shape}")
        return len(x)

    with pytest.raises(ValueError, match=r"one axis, not \(2, 3\)"):
        kernel(lambda x: zeros(length_of(x)))(ramp(2, 3))


def test_the_shader_shows_a_host_loop_around_its_one_launch(module):
    halve = module("""
        @kernel
        def halve(x: Array[f32], steps: int):
            for _ in range(steps):
                for i in threads(len(x)):
                    x[i] /= 2
    """).halve
    assert "//     for _ in range(steps):\n//         halve(x)" in halve.wgsl
