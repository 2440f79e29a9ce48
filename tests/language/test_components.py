"""Assigning components and fields, and arrays of records. Plain Python is the oracle."""

import copy
import dataclasses
import textwrap
from typing import NamedTuple

import numpy as np
import pytest

import pywgsl
from pywgsl import (
    Array,
    Array2D,
    CompileError,
    RaceError,
    asarray,
    atomic_add,
    barrier,
    f16,
    f32,
    i16,
    i64,
    kernel,
    local,
    local_id,
    mat2x2f,
    mat2x3f,
    shared,
    threads,
    u8,
    vec2f,
    vec2i,
    vec3f,
    vec4f,
    workgroups,
    zeros,
)

from .. import tint

same = np.testing.assert_array_equal
AROUND = """
import copy
@dataclasses.dataclass
class Body:
    pos: vec2f
    mass: float = 1.0
    def moved(self, by):
        return Body(self.pos + by, self.mass)
    def same(self):
        return self
class Pair(NamedTuple):
    first: Body
    second: vec2f
ORIGIN = vec2f(0)
def clear(v):
    v.x = 0
def larger(a, b):
    return a if a.x > b.x else b
def run(n, a):
    v, m, p = vec3f(n, 2, 3), mat2x3f(1, 2, 3, 4, 5, n), Body(vec2f(n, 1))
{}
@kernel
def compiled(a: Array[vec2f], out: Array[f32]):
    for i in threads(1):
        out[i] = run(len(a), a)
"""
ALLOWED = [
    "v.x = 5; v[1] += v.z; v[-1] *= 2",
    "v.zx = v.xy; v[:2] += 1",
    "v.x, v.y = v.y, v.x",
    "v[n - 2] = 7; m[n - 2, n - 1] -= 9; m[n - 3] = v",
    "m[0, 1] = 8; m[1][0] += 2; m[1].z = 0; m[:, 2] = vec2f(7, 6); m[:, :2] *= 2",
    "p.mass = 4; p.pos.y -= 2; p.pos += p.pos",
    "for k in range(n):\n    v[k] += v.x\n    p.mass *= 2",
    "w = vec2f(0)\nwhile w.x < n:\n    w.x += 1\nv.xy = w",
    "if n > 2:\n    p.pos.x = 9\nelse:\n    v.y = 0",
    "w = v; v = v + 1; v.x = 0; m[0] = w",
    "w = v.copy(); w.x = 0; m[0] = w",
    "w = v; w.x = 0; v = w",
    "x = v.x; w = v.xy; v.x = 9; w.y = x; p.pos = w",
    "q = copy.copy(p); q.mass = 5; v.x = q.mass",
    "q = copy.deepcopy(p); q.pos.x = 5; v.xy = q.pos",
    "for k in range(n):\n    p = copy.deepcopy(p)\n    p.pos.x += k",
    "q = dataclasses.replace(p, pos=vec2f(1)); q.pos.x = 5; p.mass = 2; v.xy = q.pos",
    "q = p.moved(ORIGIN); q.pos.x = 5; v.xy = q.pos",
    "old = p.pos; p.pos += 1; p.pos.x = 0; v.xy = old",
    "pair = Pair(p, vec2f(1)); pair.second.x = 4; v.xy = pair.second",
    "w = vec2f(1)\nfor k in range(n):\n    last = w\n    w = vec2f(k)\n    w.x = 9\n    v.xy += "
    "last",
    "w = a[1]; w.x = 5; a[1] = w; v.xy = a[1]",
    "a[0].x = 5; a[n - 1][n - 2] += 3; a[1].yx = v.xy; v.xy = a[0] + a[1] + a[2]",
    "t = local(vec2f, 2); t[n - 2].y = 4; v.xy = t[0] + 2 * t[1]",
    "m[:, :2] = vec2f(7, 8)",
    "m[:] = v; v.x = 5",
    "w = np.eye(2); w *= n; w[0, 1] = 4; v.xy = w[0]",
    "w = larger(v.xy, v.yx); w.x = 0; p.pos = w",
]
REFUSED = {
    "w = v; w.x = 0": "`v`, which is read on line",
    "w = v; v.x = 0; m[0] = w": "`w`, which",
    "q = p; q.mass = 2": "`p`, which",
    "w = p.pos; w.x = 2": "`p`, which",
    "w = p.pos; p.pos.x = 2; v.xy = w": "`w`, which",
    "q = copy.copy(p); q.pos.x = 2": "`p`, which",
    "q = p.same(); q.mass = 2": "`p`, which",
    "w = larger(p.pos, vec2f(1)); w.x = 2": "`p`, which",
    "row = m[0]; row.x = 9": "`m`, which",
    "row = m[0]; m[0, 0] = 9; v = row": "`row`, which",
    "pair = Pair(p, p.pos); p = Body(vec2f(0)); pair.second.x = 9; p = pair.first": "`pair`, which",
    "both = (v, v); v = vec3f(0); both[0].x = 9; v = both[1]": "`both`, which",
    "for k, w in enumerate((v, -v)):\n    w.x = 9": "`v`, which",
    "w = v if n > 2 else -v; w.x = 9": "`v`, which",
    "w = vec3f(0)\nfor k in range(n):\n    w.x += 1\n    w = v": "`v`, which",
    "w = v; f = lambda: w.x; v.x = 9; p.mass = f()": "`w`, which",
    "clear(v)": "what the caller passed",
    "first, w = pair = Pair(p, vec2f(1)); w.x = 7; v.xy = pair.second": "`pair`, which",
    "v.x, w = 5, v; m[0] = w": "`w`, which",
    "for c in v:\n    v.z = 10\n    p.mass += c": "`for ... in v`, which",
    "f = p.same; p.mass = 8; v.x = f().mass": "`f`, which",
    "def f(w=v):\n    return w.x\nv.x = 7; p.mass = f()": "`f`, which",
    "q = copy.deepcopy(Pair(p, p.pos)); q.second.x = 3; p = q.first": "`q`, which",
    "q = Pair(p, p.pos)\nfor k in range(n):\n    q = copy.deepcopy(q)\n"
    "q.second.x = 3; p = q.first": "`q`, which",
    "w = np.eye(2); u = w; u *= 3; v.xy = w[0]": "`w`, which",
    "w = np.eye(2) * n; u = w.T; u[0, 1] = 9; v.xy = w[1]": "`w`, which",
    "w = a[0]; w.x = 9; a[0].y = 0; p.pos = a[n - 3]": r"the element `a\[0\]`",
    "k = 0; w = a[k]; w.x = 9; k += 1; a[k] = w; p.pos = a[0]": r"the element `a\[k\]`",
    "w = a[0]; u = a[0]; w.x = 9; a[0] = w; p.pos = u": "`u`, which",
    "w = ORIGIN; w.x = 9; p.pos = ORIGIN": "a value from outside",
    "w = a[0]; w.x = 9; p.pos = a[n - 3]": r"the element `a\[0\]`",
    "w = a[0]; w.x = 9\nif n > 5:\n    a[0] = w\np.pos = a[n - 3]": r"the element `a\[0\]`",
    "w = a[0]; a[0].x = 9; p.pos = w": "`w`, which",
}


def compiled_and_plain(module, lines):
    lines += "\nreturn v @ vec3f(1, 3, 9) + vec2f(1, 5) @ m @ vec3f(2, 7, 11)"
    lines += " + p.pos @ vec2f(13, 17) + p.mass"
    made, out = module(AROUND.format(textwrap.indent(lines, "    "))), np.zeros(1, f32)
    made.compiled(np.arange(6, dtype=f32).reshape(3, 2), out)
    return out[0], made.run(3, [vec2f(0, 1), vec2f(2, 3), vec2f(4, 5)])


@pytest.mark.usefixtures("gpu_and_simulator")
@pytest.mark.parametrize("lines", ALLOWED)
def test_an_assignment_means_what_it_does_in_python(lines, module):
    found, wanted = compiled_and_plain(module, lines)
    assert found == wanted


@pytest.mark.parametrize("lines", REFUSED)
def test_a_change_that_would_show_elsewhere_is_refused(lines, module):
    with pytest.raises(CompileError, match=f"would also change {REFUSED[lines]}"):
        compiled_and_plain(module, lines)


@pytest.mark.parametrize(
    "lines",
    [
        "Pair(p, ORIGIN).second = ORIGIN",
        "v.xx = 1",
        "ORIGIN.x = 1",
        "p.spin = 1",
        "v[:2] = v",
        "w = vec2i(0); w.x = 0.5",
        "m.T[0] = 1",
        "p.mass = np.any(v == v.zyx)",
    ],
)
def test_other_refusals_are_no_crash(lines, module):
    with pytest.raises(CompileError) as caught:
        compiled_and_plain(module, lines)
    assert "pywgsl's fault" not in str(caught.value)


GRAVITY = vec2f(0, -1)


def test_a_global_that_is_changed_in_place_is_read_again():
    pull = kernel(lambda: GRAVITY.y * 2)
    assert pull() == -2 and {GRAVITY: 1}[vec2f(0, -1)]
    GRAVITY.y = 3
    assert pull() == 6
    GRAVITY.y = -1


class Tag(NamedTuple):
    kind: u8
    weight: f16
    key: i64


@dataclasses.dataclass
class Particle:
    pos: vec3f
    alive: bool
    spin: i16
    tag: Tag
    strain: mat2x3f
    phase: complex

    def height(self):
        return self.pos.z + self.tag.kind


def particles(count):
    a = np.zeros(count, pywgsl.dtype(Particle))
    a["pos"], a["alive"] = np.arange(3 * count).reshape(-1, 3), np.arange(count) % 2
    a["tag"]["kind"], a["tag"]["key"], a["strain"] = 200, -(2**40), np.arange(6).reshape(2, 3)
    return a


@kernel
def advance(a: Array[Particle], total: Array[Particle]):
    for i in threads(len(a)):
        p = a[i]
        p.strain[:, 1] *= 2
        p.spin, p.phase = -i, 1j * p.height()
        p.tag = p.tag._replace(weight=0.5 * i)
        a[i] = p
        a[i].pos.y -= 1
        a[i].alive = not a[i].alive
        total[0].pos += vec3f(i, 1, 2)
        total[0].tag.key += a[i].tag.key
        total[0].spin -= 1
        total[0].strain[1, i % 3] += 1


@pytest.mark.usefixtures("everywhere")
@pytest.mark.parametrize("step", [1, -2])
def test_an_array_of_records(step):
    a, total = asarray(particles(12)), np.zeros(1, pywgsl.dtype(Particle))
    advance(a[::step], total)
    wanted = particles(12)
    own, i = wanted[::step], np.arange(12 // abs(step))
    own["strain"][..., 1] *= 2
    own["spin"], own["phase"], own["tag"]["weight"] = -i, 1j * (own["pos"][:, 2] + 200), 0.5 * i
    own["pos"][:, 1] -= 1
    own["alive"] ^= True
    same(a.numpy(), wanted)
    same(a["tag"]["weight"].numpy(), wanted["tag"]["weight"])
    same(total[0].pos, [i.sum(), len(i), 2 * len(i)])
    assert (total[0].tag.key, total[0].spin) == (-(2**40) * len(i), -len(i))
    same(total[0].strain, [[0] * 3, [len(i) // 3] * 3])


@dataclasses.dataclass
class Ball:
    pos: vec2f
    mass: float


@dataclasses.dataclass
class Twin:
    pos: vec2f
    mass: float

    def size(self):
        return 3.0


@kernel
def make_balls(count: int, first: Ball):
    balls = zeros(count, Ball)
    balls["mass"] = 2
    balls[0] = first
    balls[1].pos.y = balls[0].mass
    for i in threads(count):
        balls["pos"][i].x += balls[i].mass
    return balls, balls["pos"], balls[0], Ball(first.pos, 0.5)


@pytest.mark.usefixtures("everywhere")
def test_host_code_makes_views_and_returns_records():
    balls, pos, head, made = make_balls(3, Ball(vec2f(1, 2), 5))
    same(pos.numpy(), [[6, 2], [2, 5], [2, 0]])
    assert balls.dtype == pywgsl.dtype(Ball) and balls["mass"].tolist() == [5, 2, 2]
    assert type(head) is Ball and float(head.mass) == 5 and made == Ball(vec2f(1, 2), 0.5)
    balls[2] = Ball(vec2f(7), 8)
    assert balls["mass"].tolist() == [5, 2, 8]
    assert asarray([Ball(vec2f(1), 4), Ball(vec2f(2), 6)], Ball)["mass"].tolist() == [4, 6]
    with pytest.raises(TypeError, match=r"`asarray\(items, Ball\)`"):
        asarray([Ball(vec2f(1), 4)])
    assert pywgsl.full(2, Ball(vec2f(1), 4))["mass"].tolist() == [4, 4]


def test_records_with_the_same_fields_stay_apart():
    size = kernel(lambda a: a[0].size())
    assert size(zeros(1, Twin)) == size(np.zeros(2, pywgsl.dtype(Twin))) == 3
    with pytest.raises(CompileError, match="no attribute `size`"):
        size(zeros(1, Ball))


def test_a_wrong_layout_or_field_is_named():
    with pytest.raises(TypeError, match=r"pywgsl.dtype\(Particle\)"):
        advance(np.zeros(1, [("pos", f32, 3)]), particles(1))
    with pytest.raises(TypeError, match="whose field `name` is str"):
        zeros(1, NamedTuple("Named", [("name", str)]))


@kernel
def attract(a: Array[Ball], v: Array[vec4f]):
    for i in threads(len(a)):
        for j in range(len(a)):
            other = a[j]
            a[i].mass += other.pos.x + v[j].y
        v[i].x = 1


@kernel
def each_component(v: Array[vec4f]):
    for i, k in threads(len(v), 4):
        v[i][k] = i + k


@pytest.mark.usefixtures("everywhere")
def test_threads_may_use_different_parts_of_one_element():
    a, v = pywgsl.full(5, Ball(vec2f(2), 0)), np.ones((5, 4), f32)
    attract(a, v)
    each_component(v)
    assert a["mass"].tolist() == [15] * 5
    same(v, np.add.outer(range(5), range(4)))


def test_the_simulator_sees_a_race_on_one_field():
    @kernel
    def racing(a: Array[Ball]):
        for i in threads(len(a)):
            a[i].mass = a[0].mass + 1

    with pywgsl.use_device("sim"), pytest.raises(RaceError, match=r"`a\[0\]`"):
        racing(np.zeros(2, pywgsl.dtype(Ball)))


@kernel
def in_workgroups(out: Array[vec2f]):
    tile, tags = shared(vec2f, (2, 2)), shared(Tag, 4)
    for _ in workgroups(1, size=8):
        t, own = local_id(), local(Ball, 2)
        own[t % 2].pos.y = t
        tile[t // 4, t // 2 % 2][t % 2] += own[0].pos.y + 2 * own[1].pos.y
        if t < 4:
            tags[t].key = i64(t) << 40
        barrier()
        if t < 4:
            out[t] = tile[t // 2, t % 2] + int(tags[3 - t].key >> 40) + tags[0].kind


@kernel
def splat(grid: Array2D[vec2f], cells: Array[vec2i], stress: Array[mat2x2f]):
    for i in threads(len(cells)):
        grid[cells[i]] += vec2f(1, i)
        grid[cells[i] + vec2i(0, 1)].y -= 1
        atomic_add(stress, 0, mat2x2f(1, 2, 3, i))


@pytest.mark.usefixtures("everywhere")
def test_shared_and_local_arrays_vector_indices_and_atomics():
    in_workgroups(out := np.zeros((4, 2), f32))
    same(out, np.arange(8).reshape(4, 2) * [1, 2] + [[3], [2], [1], [0]])
    grid, stress = np.zeros((2, 2, 2), f32), np.zeros((1, 2, 2), f32)
    splat(grid, np.int32([[1, 0]] * 50), stress)
    same(grid, [np.zeros((2, 2)), [[50, 1225], [0, -50]]])
    same(stress[0], [[50, 100], [150, 1225]])


def test_browsers_take_them_and_a_component_is_stored_alone():
    kernels = advance, make_balls, attract, each_component, in_workgroups, splat
    tint.assert_accepts(*(each.wgsl for each in kernels))
    assert "v: array<f32>" in each_component.wgsl


@pytest.mark.usefixtures("everywhere")
def test_a_vector_parameter_in_a_loop_that_reduces():
    @kernel
    def run(x: Array[vec2f], along: vec2f, flip: bool):
        total = 0.0
        for i in threads(len(x)):
            v = copy.copy(x[i])
            v.x *= -1 if flip else 1
            total += v @ along
        return total

    assert run(np.ones((9, 2), f32), (1, 3), True) == 18
