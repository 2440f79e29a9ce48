"""The other fuzzers' programs, exported and run in Node: mostly those with much host code."""

import numpy as np

import pywgsl

from ..export import node
from ..support import load_module
from . import arrays, differential, oracle, whole

RANKS = [None, pywgsl.Array, pywgsl.Array2D]


def _fuzzer(seed):
    kind = seed % 4
    return (whole, whole, arrays, differential)[
        kind
    ], seed // 4 * 2 + kind if kind < 2 else seed // 4


def source_of(seed):
    fuzzer, own = _fuzzer(seed)
    return fuzzer.source_of(own)


def _whole(seed):
    source, given, scalars = whole.case(seed)
    exec(source, scope := dict(whole.ON_NUMPY))
    result = scope["fuzzed"](*(after := given.copy()), *scalars)
    return [([*given, *scalars], slice(None), [*after], result)]


def _arrays(seed):
    lines, names, cases = arrays.program(seed)
    found = []
    for case in cases:  # JavaScript has no views to pass
        given, after = ([x.copy() for x in case(lambda x: x)] for _ in range(2))
        found.append(
            (
                [*given, 2.0],
                slice(None),
                after,
                arrays.evaluated(lines, names, after, arrays.numpys_scope()),
            )
        )
    return found


def _threads(seed):
    given, scalars = oracle.inputs(seed)
    rows, wanted = oracle.expected(differential.source_of(seed), given, scalars)
    return [([*given, *scalars], rows, [None] * 3 + list(wanted), ())] if rows else []


def check(seed, devices, folder):
    """Returns how many elements were compared."""
    fuzzer, own = _fuzzer(seed)
    cases = {whole: _whole, arrays: _arrays, differential: _threads}[fuzzer](own)
    if not cases:
        return 0, None
    head = "" if fuzzer is differential else "from pywgsl import *\nimport pywgsl.array as xp\n"
    kernel = pywgsl.kernel(
        load_module(folder / f"exported_{seed}.py", head + source_of(seed)).fuzzed
    )
    if fuzzer is not differential:
        kinds = (RANKS[x.ndim][x.dtype.type] if np.ndim(x) else type(x) for x in cases[0][0])
        kernel = kernel.specialize(**dict(zip("abcstu", kinds, strict=False)))
    try:
        pywgsl.export(web := folder / f"web_{seed}", kernel)
    except pywgsl.CompileError as error:
        if "would also change" not in error.cause:
            raise
        return 0, None
    compared, found = 0, node.outcomes(web, *[("fuzzed", *each[0]) for each in cases])
    for (_, rows, after, result), own in zip(cases, found, strict=True):
        assert "error" not in own, own
        pairs = [(x[rows], y) for x, y in zip(own["given"], after, strict=False) if y is not None]
        for actual, wanted in [*pairs, *zip(own["result"] or (), result, strict=True)]:
            np.testing.assert_array_equal(actual, wanted, f"seed {seed}")
            compared += np.size(actual)
    return compared, None
