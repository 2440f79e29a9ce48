"""Known faults of Python kernel languages. Operands come from arrays, so nothing folds."""

import itertools
import math

import numpy as np
import pytest

from pywgsl import (
    Array,
    Array2D,
    CompileError,
    atomic_add,
    checked,
    f32,
    i32,
    kernel,
    threads,
    u32,
    unroll,
)

from ..support import floats, ints


def results(function, *inputs, dtype=i32, size=4):
    """Run `function(*inputs)` in one thread, and give the numbers that it returns."""

    @kernel
    def run(out: Array[dtype], *arrays: Array[inputs[0].dtype.type]):
        for _ in threads(1):
            for k, value in enumerate(function(*arrays)):
                out[k] = value

    out = np.zeros(size, dtype)
    run(out, *inputs)
    return out.tolist()


def agrees(function, *values):
    """Check that `function(x)` returns on the GPU what it returns in CPython."""
    expected = list(function(list(values)))
    assert results(function, ints(*values), size=len(expected)) == expected
    with checked():
        assert results(function, ints(*values), size=len(expected)) == expected


def test_division_rounds_down():
    @kernel
    def divide(pairs: Array2D[i32], out: Array2D[i32]):
        for i in threads(len(pairs)):
            a, b = pairs[i, 0], pairs[i, 1]
            for k, value in enumerate((a // b, a % b, a // 4, a % 4, a // -3, a % -3)):
                out[i, k] = value

    edges = [0, 1, -1, 2, -2, 7, -7, 2**31 - 1, -(2**31), 2**30 + 1]
    pairs = [(a, b) for a, b in itertools.product(edges, edges) if b and a // b < 2**31]
    out = np.zeros((len(pairs), 6), i32)
    divide(np.array(pairs, i32), out)
    assert out.tolist() == [[a // b, a % b, a // 4, a % 4, a // -3, a % -3] for a, b in pairs]


def test_float_remainder():
    both = results(
        lambda x: (x[0] % x[1], x[0] // x[1], -x[0] % -x[1]), floats(-7.5, 2), dtype=f32, size=3
    )
    assert both == [0.5, -4, -0.5]


def test_negative_indices():
    agrees(lambda x: (x[x[3] - 2], x[-1], x[-len(x)], (5, 6, 7)[x[3] - 1]), 10, 20, 30, 0)


def test_range_is_read_once():
    def count(x):
        n, rounds = x[0], 0
        for _ in range(n):
            n += 1
            rounds += 1
        return rounds, n

    agrees(count, 3)


def test_assigning_the_loop_variable_does_not_steer_the_loop():
    def total(x):
        total = 0
        for k in range(x[0]):
            total += k
            k += 10
        return (total,)

    agrees(total, 4)


@pytest.mark.parametrize("n", [3, 0])
def test_the_loop_variable_afterwards(n):
    def last(x):
        k = -1
        for k in range(x[0]):  # noqa: B007
            pass
        for j in range(3):  # noqa: B007
            pass
        return k, j

    agrees(last, n)


@pytest.mark.parametrize(
    "bounds",
    [
        (0, 2**31 - 1, 2**30),
        (5, -(2**31), -(2**30)),
        (-(2**31), 2**31 - 1, 2**31 - 1),
        (9, 0, -4),
        (3, 3, 1),
    ],
)
def test_ranges_near_the_ends_of_int(bounds):
    def walk(x):
        rounds = last = 0
        for k in range(x[0], x[1], x[2]):
            rounds, last = rounds + 1, k
        return rounds, last

    agrees(walk, *bounds)


@pytest.mark.parametrize("c", [0, 1])
def test_a_name_bound_in_both_arms(c):
    def pick(x):
        if x[0]:  # noqa: SIM108
            v = 1
        else:
            v = 2
        return (v,)

    agrees(pick, c)


def test_a_name_that_may_be_unbound():
    def one_arm(x):
        if x[0]:
            v = 1
        return (v,)

    def in_a_loop(x):
        for k in range(x[0]):
            v = k
        return (v,)

    for function in (one_arm, in_a_loop):
        with pytest.raises(CompileError, match="`v` might have no value"):
            results(function, ints(1))


def test_and_or_and_conditionals_are_lazy():
    def guarded(x):
        i, a, b = x[0], x[1], x[2]
        return i < len(x) and x[i] > 0, i >= len(x) or x[i] > 0, a // b if b != 0 else 0

    agrees(guarded, 3, 7, 0)


def test_the_middle_of_a_chain_runs_once():
    counter = ints(0)
    assert results(lambda c: (0 <= atomic_add(c, 0, 1) < 5,), counter, size=1) == [1]
    assert counter[0] == 1


def test_the_index_of_an_augmented_assignment_runs_once():
    def take(x):
        x[0] += 1
        return x[0]

    def update(x):
        x[take(x)] += 5
        return x[0] + take(x) * x[0], x[1], x[2]

    agrees(update, 0, 10, 20)


def test_swaps():
    def swap(x):
        x[0], x[1] = x[1], x[0]
        a, b = x[0], x[2]
        for _ in range(x[3]):
            a, b = b, a + b
        i = 0
        i, x[i] = 2, 99
        return x[0], x[1], x[2], a, b

    agrees(swap, 10, 20, 30, 5)


def test_a_helper_assigns_only_its_own_parameter():
    def bump(v):
        v += 1
        return v

    def call(x):
        v = x[0]
        return bump(v), v

    agrees(call, 5)


@pytest.mark.parametrize("wanted", [20, 5])
def test_else_break_and_continue_in_both_kinds_of_loop(wanted):
    def search(x):
        found = ()
        for indices in (range(3), unroll(range(3))):
            for k in indices:
                if x[k] == 10:
                    continue
                if x[k] == x[3]:
                    at = k
                    break
            else:
                at = -1
            found += (at,)
        return found

    agrees(search, 10, 20, 30, wanted)


def test_many_exits_from_an_unrolled_loop():
    def first_above(x):
        seen = 0
        for k in unroll(range(200)):
            if k * k > x[0]:
                break
            seen += 1
        return (seen,)

    agrees(first_above, 1000)


@pytest.mark.parametrize("value", [0, 1, 2, 5, -1])
def test_match(value):
    def classify(x):
        match x[0]:
            case 0:
                a = 10
            case 1 | 2:
                a = 20
            case other if other > 3:
                a = other
            case _:
                a = -5
        match (x[0], "fast", None):
            case (_, "slow", _):
                b = 1
            case (1, "fast", None):
                b = 2
            case (first, _, _):
                b = first
        return a, b

    agrees(classify, value)


def test_closures_bind_late():
    def late(x):
        offset = x[0]

        def shifted(v):
            return v + offset

        def twice(function):
            return lambda v: function(function(v))

        before = shifted(1)
        offset = x[1]
        getters = [lambda: k for k in (1, 2)]  # noqa: B023
        return before, shifted(1), twice(shifted)(1), getters[0]()

    agrees(late, 10, 200)


def test_generators_are_lazy():
    def interleave(x):
        for value in (x[k] for k in (0, 1, 2)):
            x[2] += value
        return x[2], any(x[k] > 0 for k in (0, 99))

    agrees(interleave, 1, 2, 3)


def test_loops_over_arrays():
    def walk(x):
        total = 0
        for k, (a, b) in enumerate(zip(x, reversed(x), strict=False), 1):
            total = 3 * total + k * a - b
        return (total,)

    agrees(walk, 4, 8, 15, 16)


def test_a_call_on_constants_is_a_constant():
    def next_power_of_two(n):
        power = 1
        while power < n:
            power *= 2
        return power

    agrees(lambda x: [x[0] + k for k in range(next_power_of_two(5))], 7)


def test_wide_literals():
    def hashed(x):
        h = 0
        for k in range(len(x)):
            h = (h * 31 ^ x[k]) * 0x9E3779B9
        return h, -x[0], x[0] | (1 if x[1] else 2)

    h = 0
    for word in (0xFFFFFFF0, 7):
        h = (h * 31 ^ word) * 0x9E3779B9 % 2**32
    assert results(hashed, np.array([0xFFFFFFF0, 7], u32), dtype=u32, size=3) == [h, 16, 0xFFFFFFF1]
    agrees(lambda x: (-2147483648, x[0] + -2147483648, max(x[0], -2147483648)), 5)


def test_an_int_that_meets_floats_in_a_loop_becomes_a_float():
    def mean(x):
        total = count = 0
        for row in range(2):
            for k in range(len(x)):
                total += x[k] * row
                count += 1
        return total / count, x[count - 5]

    assert results(mean, floats(0.5, 1.25, 2), dtype=f32, size=2) == [pytest.approx(0.625), 1.25]


def test_names_that_wgsl_reserves():
    def awkward(x):
        target, filter, ref, loop, select, __x, λ = (x[0] + k for k in range(7))
        min = np.minimum(target, filter)
        params = id = f32 = array = max(min, ref)
        return target, filter, ref, loop, select, __x, λ, min, params + id + f32 + array

    agrees(awkward, 3)


def test_constants_fold_as_in_python():
    def constants(x):
        return 2**40 // 2**38, 7 // -2, -7 % 3, round(2.5), int(-3.9), math.floor(-3.1), x[0] + True

    agrees(constants, 1)


def test_the_prologue_computes_as_python_does():
    def steps(n):
        count = 0
        while n != 1:
            n, count = 3 * n + 1 if n % 2 else n // 2, count + 1
        return count

    @kernel
    def run(out: Array[i32], n: int, scale: float):
        if n == 0:
            return
        values = steps(n), -n // 4, int(scale * n), n > 5, int(u32(n) * 0x9E3779B9 >> 24)
        for i in threads(len(out)):
            out[i] = values[i]

    out = np.zeros(5, i32)
    run(out, 0, 0.5)
    assert not out.any()
    run(out, 27, 0.5)
    assert out.tolist() == [111, -7, 13, 1, 27 * 0x9E3779B9 % 2**32 >> 24]


def test_a_counted_loop_that_could_also_end_on_equality():
    def count(x):
        s = 0
        while s < 3:
            s += 1
            x[0] += 1
            if x[1]:
                break
            if s == 0:
                break
        return (x[0],)

    agrees(count, 0, 0)


def test_a_negation_inside_nested_min_and_max():
    def extremes(x):
        a, b, c = x[0], x[1], x[2]
        return max(a, -b, c), min(a, -c, b), max(a, b * -1, c), max(a, 0 - b, c), max(a, ~b + 1, c)

    agrees(extremes, 0, -3, 2)


def test_a_repeated_expression_is_computed_after_its_parts():
    @kernel
    def repeats(out: Array[f32], w: int):
        for i in threads(len(out)):
            out[i] = (i * w * 2 + 1) / 2 + (i * w * 2 + 1) / 4

    repeats(out := np.zeros(3, f32), 3)
    assert out.tolist() == [0.75, 5.25, 9.75]
