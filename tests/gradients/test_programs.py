"""Whole programs, against dual numbers in CPython."""

import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pywgsl

from .compare import compare

_TEXTS = re.split(
    r"^# (\w+): (.*)\n", Path(__file__).with_name("programs.txt").read_text(), flags=re.M
)
PROGRAMS = {
    name: (args.split(), text) for name, args, text in zip(*[iter(_TEXTS[1:])] * 3, strict=True)
}
_random = np.random.default_rng(1)
ARGUMENTS = {
    "x": _random.uniform(-1, 1, 5).astype(np.float32),
    "y": _random.uniform(-1, 1, 5).astype(np.float32),
    "m": _random.uniform(-1, 1, (3, 4)).astype(np.float32),
    "k": np.int32([3, 0, 4, 4, 1]),
    "a": 0.75,
    "n": 7,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_first_derivatives(module, name):
    names, source = PROGRAMS[name]
    function = module(source).f
    for where in (partial(pywgsl.use_device, "sim"), pywgsl.checked, nullcontext):
        with where():
            compare(function, source, tuple(ARGUMENTS[each] for each in names))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_second_derivatives(module, name):
    names, source = PROGRAMS[name]
    compare(module(source).f, source, tuple(ARGUMENTS[each] for each in names), second=True)


@pytest.mark.parametrize("name", ["swapped_buffers", "a_new_array_for_each_step"])
def test_any_number_of_steps(module, name):
    source = PROGRAMS[name][1]
    function = module(source).f
    for steps in (0, 1, 2, 3, 4, 9, 10, 17):
        compare(function, source, (ARGUMENTS["x"], 0.75, steps), tolerance=1e-4)
