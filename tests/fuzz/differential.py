"""Compares CPython with the GPU on one generated program."""

import re

import astor
import numpy as np

import pywgsl

from ..support import load_module
from .forms import in_form
from .oracle import expected, inputs
from .programs import generate


def source_of(seed):
    # astor's own line wrapping can break an expression where Python does not allow it.
    return astor.to_source(generate(seed), pretty_source="".join)


def check(seed, devices, folder):
    """Returns how many threads were compared, and the portable WGSL."""
    source = source_of(seed)
    arrays, scalars = inputs(seed)
    rows, wanted = expected(source, arrays, scalars)
    if not rows:
        return 0, None
    function = load_module(folder / f"fuzzed_{seed}.py", source).fuzzed
    kernel = pywgsl.kernel(function)
    try:
        wgsl = kernel.wgsl
    except pywgsl.CompileError as error:
        if "would also change" not in error.cause:
            raise
        return 0, None
    for form, device in (*(("tuned", each) for each in devices), ("plain", devices[0])):
        given = [array.copy() for array in arrays]
        try:
            with pywgsl.use_device(device), in_form(form):
                (kernel if form == "tuned" else pywgsl.kernel(function))(*given, *scalars)
        except OverflowError as error:
            # The simulator reports an overflow even in a thread that is not compared.
            if int(re.search(r", thread (\d+)", error.__notes__[0])[1]) in rows:
                raise
            continue
        for actual, values in zip(given[3:], wanted, strict=True):
            np.testing.assert_array_equal(actual[rows], values, f"{form} {seed} on {device}")
    return len(rows), wgsl
