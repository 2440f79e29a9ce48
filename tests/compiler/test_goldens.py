"""Shaders as a reviewer sees them. A change to the compiler's output shows in `goldens/`."""

import re
from pathlib import Path

import pytest
from pywgsl.ops._avg_pool2d import gradients
from pywgsl.ops._avg_pool2d import kernels as pooling
from pywgsl.ops._grid_sample.kernels import sample, sample_backward
from pywgsl.ops._grid_sample.taps import Sampling
from pywgsl.ops._index_select import kernels as selecting
from pywgsl.ops._minimum.kernels import smaller

from examples.demo import julia
from pywgsl import Array4D, f32, i32, u32, vec2i, vec4f, vec4u

from .. import tint
from ..support import assert_golden, python
from . import showcase

WINDOW = pooling.Axis(3, 1, 1)
SHADERS = {
    "saxpy": showcase.saxpy,
    "row_sums": showcase.row_sums,
    "histogram": showcase.histogram,
    "signs": showcase.signs,
    "julia": julia,
    "minimum": smaller,
    "select_slices": selecting.select_slices.specialize(T=vec4u, Position=vec2i),
    "select_columns": selecting.select_columns.specialize(T=u32, Position=i32, rows=4),
    "select_staged": selecting.select_staged.specialize(Position=i32, room=2048, size=256),
    "pool_tiles": pooling.pool_tiles.specialize(
        In=vec4f, Out=vec4f, down=WINDOW, across=WINDOW, rows=4, with_padding=True, divisor=None
    ),
    "pool_planes": pooling.pool_planes.specialize(In=vec4f, area=9),
    "pool_windows": pooling.pool_windows.specialize(In=f32, with_padding=False),
    "pool_large_windows": pooling.pool_large_windows.specialize(with_padding=True, size=64),
    "add_slices": selecting.add_slices.specialize(T=f32, Position=i32),
    "spread_windows": gradients.spread_windows.specialize(
        T=f32, down=WINDOW, across=WINDOW, with_padding=False, divisor=None
    ),
    "bilinear_backward": sample_backward.specialize(
        input=Array4D[f32],
        grad_input=Array4D[f32],
        how=Sampling("bilinear", "border", True),
        together=16,
    ),
    "bilinear": sample.specialize(
        input=Array4D[f32], how=Sampling("bilinear", "zeros", False), together=2
    ),
    "bicubic": sample.specialize(
        input=Array4D[f32], how=Sampling("bicubic", "reflection", True), together=1
    ),
}


@pytest.mark.parametrize("name", SHADERS)
def test_golden(name):
    # The line number would change the golden with every edit above the kernel.
    text = re.sub(r"\.py:\d+", ".py", SHADERS[name].wgsl, count=1)
    assert_golden(Path(__file__).parent / f"goldens/{name}.wgsl", text)


def test_tint_accepts_the_goldens_and_can_refuse():
    tint.assert_accepts(*(each.wgsl for each in SHADERS.values()))
    assert tint.complaints([showcase.saxpy.wgsl.replace("256)", "512)")]) != [""]


def test_the_output_is_the_same_in_every_process_and_needs_no_wgpu():
    script = "import sys; from tests.compiler.test_goldens import SHADERS; "
    script += "print(*[x.wgsl for x in SHADERS.values()], 'wgpu' in sys.modules)"
    outputs = {python("-c", script, PYTHONHASHSEED=seed).stdout for seed in "12"}
    assert outputs == {" ".join([*(each.wgsl for each in SHADERS.values()), "False\n"])}
