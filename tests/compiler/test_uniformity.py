"""Barriers compile exactly where Tint accepts them."""

import random
import textwrap

import pytest

from pywgsl import CompileError
from pywgsl.jit import pipeline

from .. import tint

AROUND = """
def wait_if(flag):
    if flag:
        barrier()

def pair(a, b):
    return a + 1, b + 1

def early(a):
    if a > 3:
        return 1
    return 2

@kernel
def example(read: Array[i32], written: Array[i32], n: int):
    tile = shared(i32, 64)
    for g in workgroups(n, size=64):
        t = a = local_id()
        b = c = g
{}
        written[t] = a + b + c
"""
UNIFORM = [
    "if n > g: barrier()",
    "for k in range(read[g]): barrier()",
    "if t > 3: written[0] = 1\nbarrier()",
    "for k in range(t):\n    if k > 3: break\nbarrier()",
    "if workgroup_uniform(written[0]) > 0: barrier()",
    "while workgroup_sum(t) > b: b += 9",
    "wait_if(g > 1)",
    "a = n\nif a: barrier()\na += t",
    "if g > 2: continue\nbarrier()",
]
DIVERGENT = [
    "if t > 3: barrier()",
    "if written[0]: barrier()",
    "if tile[0]: barrier()",
    "if read[t]: barrier()",
    "if t > 3: continue\nbarrier()",
    "for k in range(t): barrier()",
    "for k in range(n):\n    barrier()\n    if k > t: break",
    "for k in range(n):\n    if b: barrier()\n    b = t",
    "if t: b = 1\nif b: barrier()",
    "wait_if(t > 1)",
    "if early(t) == 1: barrier()",
    "if pair(g, t)[0]: barrier()",
    "if t: raise ValueError()\nbarrier()",
    "if t > 3 and workgroup_sum(t): b = 1",
    "if t: b = subgroup_sum(t)",
]


def random_body(rng, depth=2, in_loop=False):
    def value():
        return rng.choice(
            ["n", "g", "b", "c", "b", "c", "read[b]", "early(c)", "a", "b + c", "pair(b, c)[1]"]
        )

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["set", "set", "wait", "jump", *["if", "for", "while"] * bool(depth)])
        if kind in ("if", "for", "while"):
            head = {"if": "if {} > 2:", "for": "for k in range({}):", "while": "while c < {}:"}[
                kind
            ]
            body = random_body(rng, depth - 1, in_loop or kind != "if")
            lines.append(head.format(value()) + "\n" + textwrap.indent(body, "    "))
        elif kind == "jump":
            lines.append(
                f"if {value()} > 5: {rng.choice(['break', 'continue']) if in_loop else 'continue'}"
            )
        else:
            lines.append("barrier()" if kind == "wait" else f"{rng.choice('abc')} = {value()}")
    return "\n".join(lines)


def compiled(module, body):
    return module(AROUND.format(textwrap.indent(body, " " * 8))).example.wgsl


def is_accepted(module, body):
    try:
        compiled(module, body)
    except CompileError as error:
        assert "not every thread may reach" in str(error)
        return False
    return True


@pytest.mark.parametrize("body", UNIFORM + DIVERGENT)
def test_which_barriers_compile(module, body):
    assert is_accepted(module, body) == (body in UNIFORM)


def test_tint_agrees(module, monkeypatch):
    bodies = UNIFORM + DIVERGENT + [random_body(random.Random(seed)) for seed in range(200)]
    ours = [is_accepted(module, body) for body in bodies]
    assert 20 < ours.count(False) < 180
    monkeypatch.setattr(pipeline, "check_uniformity", lambda *arguments: None)
    theirs = tint.complaints([compiled(module, body) for body in bodies])
    for body, accepted, complaint in zip(bodies, ours, theirs, strict=True):
        assert accepted == (not complaint), f"{body}\n{complaint}"
