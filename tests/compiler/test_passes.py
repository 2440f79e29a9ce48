"""Each pass on a small kernel. `passes/NAME.txt` has its IR before that pass, and after."""

import difflib
import textwrap
from pathlib import Path

import pytest

from pywgsl import ir
from pywgsl.ir.printer import printed
from pywgsl.ir.target import Layout, Target
from pywgsl.ir.validator import InvalidIR, validate
from pywgsl.jit import passes, pipeline

from ..support import assert_golden

HERE = Path(__file__).parent
AROUND = """
import pywgsl
TILE = 8
WEIGHTS = np.arange(200.0)
WEIGHTS.setflags(write=False)

def ends(pair, unused):
    return pair[0] + 1, pair[1] * 2

@kernel
def example(x: Array[f32], n: Array[i32], v: Array[vec3f], flag: bool):
    count = len(x)
    for i in threads(count):
"""
CASES = {
    "remove_regions": "for k in unroll(range(2)):\n    if n[k]: break\n    n[i] = k",
    "settle_updates": "n[i // 2] += 1\nx[i] -= 2",
    "settle_parameters": "x[i] = count + len(x)",
    "lay_out": "v[i] = v[i] * x[i]",
    "place_tables": "x[i] = WEIGHTS[i]",
    "drop_identity": "x[i] = 1",
    "insert_checks": "n[i] = i // count",
    "propagate_copies": "a = i\nb = a\nn[b] = a",
    "remove_unused": "a = x[i]\nn[i] = ends((i, i), a)[0]",
    "rebuild_expressions": "x[i] = x[i] * 2 + 1 if flag and i > 1 else 0",
    "drop_needless_bounds": "n[i] = max(i, 0)",
    "drop_faults": "assert i > 0\nn[i] = 1",
    "Lowering.block": "for k in range(n[i]):\n    n[n[k]] = n[k] // 3 + k // 3",
    "Reporting.rewrite": "if flag: raise ValueError(i)\nprint(i)",
    "declare_memory": "atomic_max(x, 0, x[1])",
    "group_aggregates": "a, b = ends((i, n[i]), 0)\nn[a] = b",
    "share_expressions": "n[i] = (i * count + 1) * (i * count + 1)",
    "clamp_indices": "n[i] = (i, 2, 3)[n[i]]",
    "divide_unsigned": "n[i] = i // count",
    "hide_from_driver": "n[i] = max(max(i, -n[i]), 2)",
    "find_uniforms": "n[i] = flag",
}
TUNINGS = {
    "settle_signs": "n[i] = n[i // 3] + n[-1] + n[i] // 4",
    "name_accesses": "x[i + 1] = x[2 * i] + 1",
    "write_out_loops": "for k in range(2):\n    if n[k]: break\n    n[i] = k",
    "mark_converging": "n[0] += 1\nn[i] += 1",
    "hoist_invariants": "for k in range(count):\n    x[k] = n[i] * 2",
    "number_values": "x[i] = n[i * count] + n[(i + 1) * count] + n[count * i]",
    "merge_atomics": "n[0] += 1\nn[0] += i",
    "keep_in_registers": "for k in range(count):\n    x[i] += k\n    n[0] += k",
    "choose_lanes": "if i < 1: continue\nx[i] = n[i - 1]",
    "repeat_rounds": "while x[i] < 9:\n    x[i] *= 2",
    "interleave": "x[i] = x[i] * 2",
    "sink_guard": "t = 0\nfor k in range(count):\n    t += k * i\nn[i] = t",
    "keep_threads": "while flag:\n    n[0] += 1",
    "combine_in_subgroups": "while flag:\n    n[i // 32] += 1",
    "privatise": "while flag:\n    n[i // 2] += 1",
}
UNROLLED = "t = 0\nfor k in unroll(range(3)):\n    t += n[i + k]\nn[i] = t"
FOR_READING = {
    "spell_constants": "n[i] = i * TILE + (TILE - 1)",
    "name_totals": "x[i] = sum(x[k] for k in range(4))",
    "use_accessors": "v[i] = v[i + 1]",
    "inline_one_liners": "n[i] = pywgsl.stdlib.reductions.least(i, n[i])",
    "return_early": "def at(k):\n    return n[k] if k < count else 0\nn[i] = at(i + 1)",
    "merge_carried": "t = i\nfor k in unroll(range(2)):\n    t = t * t\nn[i] = t",
    "gather_rows": "row = [x[k] for k in range(3)]\nx[i] = row[n[i]]",
    "roll_loops": UNROLLED,
    "list_items": "row = (x[i], x[0] * 2)\nx[i] = row[n[i]]",
    "inline_items": "pair = (i + 1, i * 0.5)\nx[pair[0]] = pair[1]",
    "fold_expressions": "x[i] = x[i // 4 * 4 + i % 4] + 0.0",
    "name_lookups": "K = ((1, 0, 2), (3, 0, 4))\nn[i] = K[i % 2][i % 3]",
    "drop_copies": "a = i * 2\nb = a // 4 * 4 + a % 4\nn[b] = b",
    "merge_hidden": "t = x[i]\nx[0] = t\nt = x[1]\nx[2] = t",
    "name_variables": "t = x[i]\nu = t\nt = x[1]\nx[2] = t * u",
    "write_out_spellings": "n[i] = i * TILE",
}
CASES |= TUNINGS | FOR_READING
PROGRAMS = {
    "inline_helpers": "def first(y):\n    return y[:1]\nreturn first(x)",
    "equate_sizes": "assert len(n) == len(x)\nfor i in threads(5):\n    x[i] = len(n)",
    "split_reductions": "total = 0\nfor i in threads(5):\n    total += i\nreturn total",
    "fuse_loops": "return x * 2 + 1",
    "gather_gradients": "def f(y):\n    t = 0.0\n    for i in threads(4):\n"
    "        t += y[i] * y[i + 1]\n    return t\nreturn grad(f)(x)",
    "prune_program": "def f(y):\n    return y[0] * 2\nreturn grad(f)(x)",
    "form_teams": "return x[None].sum(1)",
    "keep_on_device": "half = x[0] / 2\nfor i in threads(n[0]):\n    x[i] = half",
}
TARGET = Target(standard=False, clamp_indices=True, nvidia=True)


@pytest.fixture
def steps(monkeypatch):
    """The name of each pass that changes the IR, with the IR before and after."""
    found, run, run_on = [], passes.run, passes.run_on

    def watching(real, position):
        def watched(root, *args):
            before = printed(root)
            result = real(root, *args)
            if (name := args[position].__qualname__) in CASES | PROGRAMS and root_is_example(root):
                found.append((name, before, printed(root)))
            return result

        return watched

    def root_is_example(root):
        return getattr(root, "host", root).name == "example"

    monkeypatch.setattr(passes, "run", watching(run, 0))
    monkeypatch.setattr(passes, "run_on", watching(run_on, 1))
    return found


def program_of(module, body, on_host=False):
    around = AROUND.partition("    count =")[0] if on_host else AROUND
    example = module(around + textwrap.indent(body, " " * (4 if on_host else 8))).example
    signature, _ = example._interface.take(example._interface.examples())
    return example._compiled_for(signature).program


@pytest.mark.parametrize("name", CASES)
def test_a_pass(name, module, steps):
    (launch,) = ir.launches(program_of(module, CASES[name]))
    target = TARGET._replace(checked=name == "insert_checks")
    target = target._replace(tuned=name in TUNINGS, subgroups=True)
    strided, room = name == "lay_out", 64 * (name in ("keep_threads", "privatise"))
    layouts = [
        Layout(strided, strided, bool(x.element.shape), contended=x.name == "n", room=room)
        for x in launch.entry.arrays
    ]
    pipeline.compile_shader(launch.entry, layouts, target, None)
    changes = [(before, after) for step, before, after in steps if step == name and before != after]
    # Of several runs, the one that sees the entry point alone and changes most.
    before, after = max(
        changes,
        key=lambda x: ("def example" not in x[0], -difflib.SequenceMatcher(None, *x).quick_ratio()),
    )
    assert_golden(
        HERE / f"passes/{name}.txt", f"{CASES[name]}\n\n== before\n{before}\n== after\n{after}"
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_pass_over_host_code(name, module, steps):
    program_of(module, PROGRAMS[name], on_host=True)
    ((before, after),) = (pair for step, *pair in steps if step == name)
    text = f"{PROGRAMS[name]}\n\n== before\n{before}\n== after\n{after}"
    assert_golden(HERE / f"passes/{name}.txt", text)


def test_every_pass_has_a_case(module, monkeypatch):
    names, run, run_on = set(), passes.run, passes.run_on
    monkeypatch.setattr(passes, "run", lambda *args: names.add(args[1].__qualname__) or run(*args))
    monkeypatch.setattr(
        passes, "run_on", lambda *args: names.add(args[2].__qualname__) or run_on(*args)
    )
    for name in ("fuse_loops", "gather_gradients"):
        program_of(module, PROGRAMS[name], on_host=True)
    (launch,) = ir.launches(program_of(module, "n[i] = 1"))
    for checked in (False, True):
        pipeline.compile_shader(
            launch.entry, [Layout()], TARGET._replace(checked=checked, nvidia=checked), None
        )
    for name in ("interleave", "sink_guard", "privatise"):
        (launch,) = ir.launches(program_of(module, CASES[name]))
        layouts = [Layout(contended=name == "privatise", room=64)] * len(launch.entry.arrays)
        pipeline.compile_shader(launch.entry, layouts, Target(tuned=True, subgroups=True), None)
    # `lay_out` does its work through `place_elements`. The golden of `slope_range` shows the last.
    assert {name for name in names if "<lambda>" not in name} == {
        *CASES,
        *PROGRAMS,
        "place_elements",
        "drop_dead_zeros",
    }


def test_a_clone_shares_nothing_that_changes(module):
    program = program_of(module, CASES["remove_unused"])
    text, twin = printed(program), ir.clone(program)
    assert printed(twin) == text
    validate(twin)
    for function in ir.everything(twin):
        for expr in ir.expressions(function.body):
            if isinstance(expr, ir.Var):
                expr.name = "changed"
        function.body.clear()
    assert printed(program) == text


def first(body, cls):
    return next(each for each in ir.statements(body) if isinstance(each, cls))


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda body: body.reverse(), "has no value yet"),
        (lambda body: body.append(first(body, ir.Store)), "stands in two places"),
        (lambda body: body.append(ir.Break()), "is in no loop"),
        (lambda body: body.append(ir.Slot()), "outlives the front end"),
        (lambda body: body.append(ir.If(ir.integer(1), [], [])), "has operands of"),
        (lambda body: first(body, ir.Store).args.__setitem__(1, ir.integer(1)), "has operands of"),
        (lambda body: body.append(ir.Alloc(ir.Var("a", None), [], False)), "wrong side"),
        (
            lambda body: setattr(store := first(body, ir.Store), "array", ir.clone(store.array)),
            "does not pass",
        ),
    ],
)
def test_the_validator_finds(damage, problem, module):
    program = program_of(module, "x[i] = x[i] * 2")
    validate(program)
    damage(ir.launches(program)[0].entry.body)
    with pytest.raises(InvalidIR, match=problem):
        validate(program)
