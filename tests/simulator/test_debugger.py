"""`breakpoint()` with the real pdb, tracebacks, and a machine that has no driver."""

import traceback

import numpy as np
import pytest

from pywgsl import Array, cdiv, i32, kernel, threads

from ..support import PRELUDE, ROOT, python

PROGRAM = """
LIMIT = 12

class Span(NamedTuple):
    low: int
    high: int

def halve(value):
    half = value / 2
    return half

@kernel
def example(x: Array2D[f32], scale: float, mode: Const[str] = "plain"):
    rows, columns = x.shape
    tile = shared(f32, 3)
    for row in workgroups(rows, size=3):
        t = local_id()
        tile[t] = x[row, t]
        barrier()
        span, v, line, total = Span(t, t + columns), vec2f(t, scale), x[row], 0
        if row == 1 and t == 2:
            breakpoint()
            total = halve(tile[0] * scale)
            total += 1
        x[row, t] = total

x = np.arange(6, dtype=f32).reshape(2, 3)
example(x, 0.1)
print("result", x.tolist())
"""


def debug(tmp_path, *commands, device="sim"):
    (path := tmp_path / "program.py").write_text(PRELUDE + PROGRAM)
    typed = "".join(f"{command}\n" for command in commands)
    return python(path, input=typed, PYWGSL_DEVICE=device, PYTHONBREAKPOINT="")


def test_pdb_shows_the_source_and_the_variables_and_steps(tmp_path):
    asked = {
        "row, t, rows, columns, scale, mode, LIMIT": "(1, 2, 2, 3, 0.1, 'plain', 12)",
        "span, v, total": "(Span(low=2, high=5), vec2f(2.0, 0.1), 0)",
        "x.shape, line.shape, float(line[-1])": "((2, 3), (3,), 5.0)",
        "tile[:].tolist()": "[3.0, 4.0, 5.0]",
    }
    helper = (PRELUDE + PROGRAM).splitlines().index("    return half") + 1
    commands = [*(f"p {each}" for each in asked), "list", f"break {helper}", "continue"]
    result = debug(tmp_path, *commands, "p value, half", "next", "next", "next", "p total", "c")
    assert result.returncode == 0, result.stderr
    for expected in (
        *asked.values(),
        ")example()",
        "tile[t] = x[row, t]",
        f"program.py({helper})halve()\n-> return half",
        "(0.3, 0.15)",
        "-> total += 1",
        "(Pdb) 1.15\n",
        "result [[0.0, 0.0, 0.0], [0.0, 0.0, 1.149999976158142]]",
    ):
        assert expected in result.stdout


def test_stepping_never_enters_the_simulator(tmp_path):
    result = debug(tmp_path, "p local_id(), x.ndim", *["step"] * 6, *["next"] * 3, "continue")
    assert "(2, 2)" in result.stdout
    stops = [line for line in result.stdout.splitlines() if line.endswith(("example()", "halve()"))]
    assert len(stops) >= 5 and "pywgsl/simulator" not in result.stdout


def test_quitting_pdb_stops_the_program(tmp_path):
    result = debug(tmp_path, "quit", "y")
    assert result.returncode and "result" not in result.stdout


def test_a_traceback_goes_through_the_kernel_and_its_helpers():
    def per_item(total, count):
        return cdiv(total, count)

    @kernel
    def share(x: Array[i32]):
        for i in threads(len(x)):
            x[i] = per_item(10, x[i])

    with pytest.raises(ZeroDivisionError) as caught:
        share(np.array([5, 0], i32))
    frames = [(each.name, each.line) for each in traceback.extract_tb(caught.tb)][-3:-1]
    assert frames == [
        ("share", "x[i] = per_item(10, x[i])"),
        ("per_item", "return cdiv(total, count)"),
    ]


def test_without_a_driver_the_demo_runs_in_the_simulator_with_one_warning(tmp_path):
    nothing = dict.fromkeys(("VK_ICD_FILENAMES", "VK_DRIVER_FILES"), "/none.json")
    nothing |= {"__EGL_VENDOR_LIBRARY_FILENAMES": "/none.json", "PYWGSL_DEVICE": ""}
    result = python(ROOT / "examples/demo.py", tmp_path / "demo.png", **nothing)
    assert result.returncode == 0, result.stderr
    assert "On simulator (sim)" in result.stdout
    assert result.stderr.count("RuntimeWarning: no GPU") == 1 and "mesa-vulkan" in result.stderr
