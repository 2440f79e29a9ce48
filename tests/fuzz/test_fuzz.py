import ast

import numpy as np
import pytest

import pywgsl

from .. import tint
from . import arrays, exported, gradients, loops, rounds, scatters, whole
from .differential import check, source_of
from .forms import in_form
from .programs import generate

# The last ones each found a fault once.
SEEDS = [*range(10), *range(3000, 3010), *range(10**6, 10**6 + 15)]
SEEDS += [*range(2 * 10**6, 2 * 10**6 + 15), 1922, 2052, 2807, 72058, 708068, 2000059]


@pytest.mark.slow
def test_random_programs_mean_what_python_means(tmp_path):
    results = [check(seed, [pywgsl.current_device(), "sim"], tmp_path) for seed in SEEDS]
    assert sum(threads for threads, _ in results) > 10 * len(SEEDS)
    tint.assert_accepts(*(wgsl for _, wgsl in results if wgsl))


@pytest.mark.slow
def test_whole_programs_mean_what_python_means(tmp_path):
    devices = [pywgsl.current_device(), "sim"]
    tint.assert_accepts(*(whole.check(seed, devices, tmp_path)[1] for seed in range(12)))


@pytest.mark.slow
def test_tuned_loops_mean_what_python_means(tmp_path):
    shaders = [loops.check(seed, [pywgsl.current_device()], tmp_path)[1] for seed in range(30)]
    for sign in ("one column", "lie 1 apart", "lie 256 apart", "several turns", "whole_rounds"):
        assert any(sign in each for each in shaders), sign
    tint.assert_accepts(*shaders)


@pytest.mark.slow
def test_loops_that_are_put_back_mean_what_python_means(tmp_path):
    seeds = (*range(12), 18, 60)
    shaders = [rounds.check(seed, [pywgsl.current_device()], tmp_path)[1] for seed in seeds]
    for sign in ("const TILE", "const TABLE", " < TILE;", "row[k", "array<array<"):
        assert any(sign in each for each in shaders), sign
    tint.assert_accepts(*shaders)


def test_lists_of_literals_in_the_plain_translation(module):
    found = module("""
        TABLE = ((1, 0, 2), (3, 0, -4))

        @kernel
        def mixed(n: Array[i32]):
            for i in threads(len(n)):
                grid = [[42 + k for k in range(3)] if j else [i, i + 1, 2] for j in range(2)]
                for _ in range(n[i]):
                    grid = [[grid[j][k] + 1 for k in range(3)] for j in range(2)]
                n[i] = grid[0][i] + 100 * grid[1][i] + 10_000 * TABLE[i % 2][i]
    """)
    assert "array<i32, 3>(42, 43, 44)" in found.mixed.wgsl and "const TABLE" in found.mixed.wgsl
    with in_form("plain"):
        found.mixed(n := np.int32([0, 1, 2]))
    assert n.tolist() == [14_200, 4_403, 24_604]


@pytest.mark.slow
def test_derivatives_agree_with_dual_numbers(tmp_path):
    # All but the first few each found a fault once.
    seeds = (1_000_006, 2, 3, 9, 14, 16, 55, 4078)
    results = [gradients.check(seed, [pywgsl.current_device()], tmp_path) for seed in seeds]
    assert all(threads for threads, _ in results)
    tint.assert_accepts(*(wgsl for _, wgsl in results if wgsl))


@pytest.mark.slow
def test_gathered_derivatives_agree_with_dual_numbers(tmp_path):
    results = [scatters.check(seed, [pywgsl.current_device()], tmp_path) for seed in (1, 2, 3, 15)]
    tint.assert_accepts(*(wgsl for _, wgsl in results if wgsl))


@pytest.mark.slow
def test_fused_array_functions_agree_with_numpy(tmp_path):
    results = [arrays.check(seed, [pywgsl.current_device()], tmp_path) for seed in range(12)]
    assert all(elements for elements, _ in results)
    tint.assert_accepts(*(wgsl for _, wgsl in results))


@pytest.mark.slow
def test_exported_programs_mean_what_python_means(tmp_path):
    assert all(exported.check(seed, (), tmp_path)[0] for seed in range(8))


def test_a_program_is_printed_as_it_was_generated():
    for seed in range(700_000, 700_060):
        assert ast.unparse(ast.parse(source_of(seed))) == ast.unparse(
            ast.fix_missing_locations(generate(seed))
        )
