"""Random kernels of array functions and loops, against NumPy, and their gradients against PyTorch.

Each statement is tried on all the inputs as it is drawn. Values stay small whole numbers, so that
results are exact in any order. One compiled kernel meets several shapes, lengths of 1 that
broadcast, and arguments that overlap.
"""

import random
import re
import textwrap
import warnings

import array_api_compat.torch
import numpy as np
import torch

import pywgsl

from ..support import load_module

VIEWS = (
    "{0}.T | {0}[::-1] | {0}[1:] | {0}[..., :-1] | {0}[None] | {0}[:, None] | {0}[..., ::2] | "
    "{0}[:1] | {0}[0, ...] | xp.reshape({0}, (-1,)) | xp.reshape({0}, {1}.shape) | "
    "xp.broadcast_to({0}, {1}.shape) | xp.moveaxis({0}, 0, -1)"
)
MAPS = (
    "{0} + {1} | {0} - {1} | {0} * {1} | {0} * s | 2 - {0} | xp.abs({0}) | xp.maximum({0}, {1}) | "
    "xp.where({0} > {1}, {2}, {0}) | {0} * {0} | xp.tril({0}) | xp.roll({0}, 1, axis=-1) | "
    "{0} + xp.arange({1}.shape[-1], dtype={0}.dtype) | xp.ones_like({0}) | shifted({0})"
)
FOLDS = (
    "xp.sum({0}, axis={axis}, keepdims={keep}) | xp.max({0}, axis={axis}, keepdims={keep}) | "
    "{1} - xp.min({0}, axis={axis}, keepdims=True) | {0} * xp.sum({0}, axis={axis}, keepdims=True)"
)
OTHERS = "xp.concat([{0}, {1}]) | {0} @ {1}.T | xp.take({0}, xp.argmax({1}, axis=0), axis=0)"
CASTS = (
    "xp.astype(xp.astype(xp.astype({0}, xp.int32) * 37, xp.int8), xp.float32) | "
    "xp.astype(xp.astype({0} * 99, xp.float16), xp.float32) | "
    "xp.astype(xp.argmin({0}, axis=-1), xp.float32) | total_of({0}) * {1}"
)
WRITES = "{0}[...] = {1} | {0} += {1} | {0}[1:] -= {0}[:-1] | {0}[{1} > 0] = s | add_to({0}, {1})"
HELPERS = """
def shifted(x):
    out = empty_like(x)
    for point in threads(x.shape):
        out[point] = x[(*point[:-1], point[-1] - 1)] + point[0]
    return out

def total_of(x):
    total = 0.0
    for point in threads(x.shape):
        total += x[point]
    return total

def add_to(x, y):
    other = y + 1
    assert other.shape == x.shape
    for point in threads(x.shape):
        x[point] += other[point]
"""
SHAPES = [(5, 7), (5, 7), (7,)], [(3, 70), (1, 70), (1,)], [(4, 1), (4, 4), (4,)]


def inputs(seed):
    """Each is a function from a way to upload to the arguments."""
    numbers = np.random.default_rng(seed)
    cases = [[numbers.integers(-3, 4, shape).astype("f4") for shape in own] for own in SHAPES]
    base = numbers.integers(-3, 4, (6, 6)).astype("f4")
    apart = [lambda put, own=own: [put(x.copy()) for x in own] for own in cases]
    return [*apart, lambda put: [x := put(base.copy()), x.T if seed % 2 else x, x[1]]]


def _is_fine(scope, names):
    values = [np.asarray(scope[name]) for name in names]
    return all(
        x.dtype == "f4" and 0 < x.size < 3000 and x.ndim < 5 and abs(x).sum() < 6e4 for x in values
    )


def numpys_scope(xp=np, empty_like=np.empty_like):
    exec(
        HELPERS, scope := {"xp": xp, "empty_like": empty_like, "threads": pywgsl.threads, "s": 2.0}
    )
    return scope


def _runs(lines, names, cases):
    for case in cases:
        scope = numpys_scope() | dict(zip("abc", case(lambda x: x), strict=True))
        try:
            with warnings.catch_warnings(action="error"):
                for line in lines:
                    exec(line, scope)
                    # NumPy's scalars cannot be written, and arrays of rank 0 can.
                    scope |= {x: np.asarray(scope[x]) for x in names if x in scope}
                    if not _is_fine(scope, [x for x in names if x in scope]):
                        return False
        except Exception:
            return False
    return True


def program(seed):
    """Its lines, its results, and the inputs on which it runs."""
    draw, names, lines = random.Random(seed), ["a", "b", "c"], []
    cases = draw.sample(inputs(seed), 3)
    kinds = [VIEWS] * 2 + [MAPS] * 4 + [FOLDS] * 3 + [OTHERS]
    kinds += [] if is_differentiated(seed) else [CASTS, WRITES, WRITES]
    for _ in range(200):
        kind, recent = draw.choice(kinds), names + names[-2:] * 3
        axis, keep = draw.choice([0, -1, -1, None, (0, 1)]), draw.random() < 0.5
        text = draw.choice(kind.split(" | ")).format(
            *draw.choices(recent, k=3), axis=axis, keep=keep
        )
        name = draw.choice([f"t{len(lines)}"] * 4 + names[3:][-1:])
        line = text if kind is WRITES else f"{name} = {text}"
        if kind is MAPS and name in names and "arange" not in text:
            line = f"for _ in range(2):\n    {line}\n    {name} = {name} + 1"
        # Whether these copy is left open, so nothing may be written after one.
        if kind is WRITES and any("reshape" in each for each in lines):
            continue
        new = [*dict.fromkeys([*names, *[name] * (kind is not WRITES)])]
        if _runs([*lines, line], new, cases) and _has_ranks(lines, line, name, cases[0]):
            lines, names = [*lines, line], new
        if len(lines) >= 4 + seed % 7:
            break
    return lines, [names[-1], *draw.sample(names, draw.choice([0, 0, 1, 2]))], cases


def _has_ranks(lines, line, name, case):
    """NumPy lets some functions take too few axes. In a kernel a name has one rank in a loop."""
    before, after = (
        dict(
            zip(
                names,
                map(np.ndim, evaluated(own, names, case(lambda x: x), numpys_scope())),
                strict=True,
            )
        )
        for own in (lines, [*lines, line])
        for names in [re.findall(r"\b(?:[abc]|t\d+)\b", " ".join(["a b c", *own]))]
    )
    least = 2 if "tril" in line else bool(re.search(r"axis=(?!None)|take", line))
    operands = re.findall(r"\b(?:[abc]|t\d+)\b", line.partition(" = ")[2])
    is_steady = not line.startswith("for") or before[name] == after[name]
    return is_steady and all(before[each] >= least for each in operands)


def is_differentiated(seed):
    return seed % 4 == 3


def source_of(seed):
    lines, results, _ = program(seed)
    body = "\n".join([*lines, f"return {', '.join(results)},"])
    return f"{HELPERS}\ndef fuzzed(a, b, c, s):\n{textwrap.indent(body, '    ')}\n"


def evaluated(lines, results, arrays, scope):
    scope |= dict(zip("abc", arrays, strict=True))
    for line in lines:
        exec(line, scope)
        scope |= {k: np.asarray(x) for k, x in scope.items() if isinstance(x, np.generic)}
    return [scope[name] for name in results]


def _check_gradients(kernel, lines, results, arrays):
    """PyTorch has no negative steps, and is slow to follow a loop."""
    tensors = [torch.tensor(x, requires_grad=True) for x in arrays]
    scope = {"xp": array_api_compat.torch, "s": 2.0}
    scope["shifted"] = lambda x: x.roll(1, -1) + torch.arange(len(x)).view(-1, *[1] * (x.ndim - 1))
    lines = [x.replace("[::-1]", ".flip(0)") for x in lines]
    try:
        with warnings.catch_warnings(action="ignore"):
            wanted = evaluated(lines, results, tensors, scope)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
        return
    if loss := [x.sum() for x in wanted if x.requires_grad]:
        gradients = torch.autograd.grad(sum(loss), tensors, materialize_grads=True)
        found, pullback = pywgsl.vjp(kernel, *map(pywgsl.asarray, arrays), 2.0)
        ones = tuple(pywgsl.full(x.shape, 1.0) for x in found)
        for own, expected in zip(pullback(ones), gradients, strict=False):
            np.testing.assert_allclose(
                own.numpy(), expected, 1e-4, 1e-5 * float(abs(expected).max()) + 1e-3
            )


def check(seed, devices, folder):
    """Returns how many elements were compared, and the WGSL."""
    (lines, results, cases), compared = program(seed), 0
    source = f"from pywgsl import *\nimport pywgsl.array as xp\n{source_of(seed)}"
    kernel = pywgsl.kernel(load_module(folder / f"fuzzed_{seed}.py", source).fuzzed)
    for number, case in enumerate(cases):
        wanted = evaluated(lines, results, before := case(lambda x: x), numpys_scope())
        for device in (x for x in devices if x != "sim" or not number):
            with pywgsl.use_device(device):
                found = kernel(*(arrays := case(pywgsl.asarray)), 2.0)
            for actual, values in zip((*found, *arrays), (*wanted, *before), strict=True):
                np.testing.assert_array_equal(
                    actual.numpy(), values, f"{device}, {number}", strict=True
                )
                compared += actual.size
        if is_differentiated(seed):
            with pywgsl.use_device(devices[0]):
                _check_gradients(kernel, lines, results, [x.copy() for x in before])
    ranks = {"a": pywgsl.Array2D[float], "b": pywgsl.Array2D[float], "c": pywgsl.Array[float]}
    return compared, kernel.specialize(**ranks, s=float).wgsl
