"""The `pywgsl` command, and the other ways of looking at a kernel."""

import contextlib
import os
import subprocess
import sys

import pytest

import pywgsl
from pywgsl.cli import main

from .compiler import showcase
from .support import PRELUDE, ROOT, python

SOURCE = """
from beside import double
print("noise")
T = TypeVar("T")

@kernel
def plain(x: Array[f32]):
    for i in threads(len(x)):
        if x[i] < 0:
            x[i] = 0
        elif x[i] < 1:
            x[i] = double(
                x[i]
            )

@kernel
def generic(x: ArrayND[T], mode: Const[str], size: Const[int] = 8):
    for point in threads(x.shape, size=size):
        x[point] = 1 if mode == "min" else 2

if __name__ == "__main__":
    raise SystemExit("this must not run")
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with `mine.py`, and gives its status, output and errors."""
    (tmp_path / "mine.py").write_text(PRELUDE + SOURCE)
    (tmp_path / "beside.py").write_text("def double(value):\n    return 2 * value\n")
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(arguments), *capsys.readouterr())


@pytest.mark.parametrize("target", ["tests/compiler/showcase.py", "tests.compiler.showcase"])
def test_a_pipe_gets_just_the_shader_and_no_gpu_is_opened(target):
    script = "import sys; from pywgsl.cli import main; main(); assert 'wgpu' not in sys.modules"
    result = python("-c", script, "dump", f"{target}:saxpy")
    assert (result.returncode, result.stdout, result.stderr) == (0, showcase.saxpy.wgsl, "")


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour(no_colour):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "pywgsl", "dump", "tests/compiler/showcase.py:saxpy"]
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    with subprocess.Popen(command, cwd=ROOT, stdout=theirs, env=variables):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert b"saxpy" in shown and (b"\x1b[" in shown) != bool(no_colour)


GRADIENTS = """
@kernel
def cubes(x: Array[f32], k: Array[i32]):
    out, count = empty_like(x), 0
    for i in threads(len(x)):
        out[i] = x[k[i]] ** 3
        count += 1
    return out, count

@elementwise
def product(a, b):
    return a * b
"""


def test_dumping_gradients(cli, tmp_path):
    (tmp_path / "slopes.py").write_text(PRELUDE + GRADIENTS)
    status, out, errors = cli("dump", "--grad", "slopes.py", "mine.py:plain")
    assert "fn cubes_backward(" in out and "> d_x:" in out and "d_k" not in out
    assert "fn product_backward(" in out and "> d_args_1:" in out
    assert status == 1 and "`plain` has a gradient only if it takes and returns floats" in errors


def test_exporting(cli, tmp_path):
    status, out, errors = cli("export", "mine.py", "-o", "web")
    assert status == 1 and "Pass `--set 'x=Array2D[f32]'`" in errors and not os.path.exists("web")
    settings = "--set=x=Array2D[f32]", "--set=mode=min", "--plain"
    status, out, _ = cli("export", "mine.py:generic", *settings, "-o", "web")
    assert status == 0 and out.endswith("index.js: generic\n")
    assert "threads_apart" not in (tmp_path / "web/shaders.js").read_text()
    assert "size?: 8" in (tmp_path / "web/index.d.ts").read_text()
    status, _, errors = cli("export", "mine.py:plain", "mine.py:plain", "-o", "web")
    assert status == 2 and "two kernels are called `plain`" in errors
    assert cli("export", "mine.py:plain", "-o", "mine.py")[0] == 2


def test_settings_and_a_folder(cli, tmp_path):
    settings = ("mode=min", "size=2*16", "x=Array2D[T]", "T=u32")
    status, out, errors = cli("dump", "mine.py", *(f"--set={x}" for x in settings[:2]), "-o", "a/b")
    assert (status, out) == (1, os.path.join("a", "b", "plain.wgsl\n"))
    assert "generic: " in errors and "--set 'x=Array2D[f32]'" in errors
    assert "fn plain(" in (tmp_path / "a/b/plain.wgsl").read_text()
    status, out, errors = cli("dump", "mine:generic", *(f"--set={x}" for x in settings))
    assert (status, errors) == (0, "noise\n")
    assert "// With T=u32, mode='min', size=32" in out and "] = 1u;" in out


def test_source_puts_each_python_line_above_its_wgsl(cli):
    _, out, _ = cli("dump", "mine.py:plain", "--source")
    lines = [line.strip() for line in out.splitlines()]
    for python_line, wgsl in (
        ("2 | return 2 * value", "return 2.0 * value;"),
        ("| if x[i] < 0:", "if x[i] < 0.0 {"),
        ("| elif x[i] < 1:", "} else if x[i] < 1.0 {"),
        ("| )", "x[i] = double(x[i]);"),
    ):
        assert lines[lines.index(wgsl) - 1].endswith(python_line)
    plain = cli("dump", "mine.py:plain")[1].splitlines()
    assert [line for line in out.splitlines() if " | " not in line] == plain


@pytest.mark.parametrize(
    ("arguments", "source", "message"),
    [
        ("dump absent.py", "", "there is no file absent.py"),
        ("dump absent", "", "No module named 'absent'"),
        ("dump mine.py:other", "", "no kernel called `other`; it has plain, generic"),
        ("dump beside.py", "", "has no @kernel"),
        ("dump mine.py --set size", "", "NAME=VALUE"),
        ("dump mine.py --set wide=3", "", "called `wide`"),
        ("dump mine.py --set size=3+", "", "cannot be evaluated"),
        ("dump mine.py:generic --set size=big", "", "`size` must be i32"),
        ("dump mine.py:plain -o beside.py", "", "beside.py"),
        ("check broken.py", "def f(:", "SyntaxError"),
        ("check broken.py", "1 / 0", "broken.py:6"),
        ("check broken.py", "raise SystemExit(0)", "importing broken.py failed"),
        ("check broken.py", "@kernel\ndef f():\n  for i in threads(1):\n    {}", "a dict cannot"),
    ],
)
def test_errors_go_to_stderr_without_a_traceback(cli, tmp_path, arguments, source, message):
    (tmp_path / "broken.py").write_text(PRELUDE + source)
    settings = ["--set", "x=Array[f32]", "--set", "mode=a"] * ("generic" in arguments)
    status, out, errors = cli(*arguments.split(), *settings)
    assert status and not out and message in errors and "Traceback" not in errors


def test_each_target_has_its_own_neighbours(cli, tmp_path):
    (other := tmp_path / "v1.2").mkdir()
    (other / "__init__.py").touch()
    (other / "mine.py").write_text(PRELUDE + SOURCE)
    (other / "beside.py").write_text("def double(value):\n    return value + value\n")
    _, out, _ = cli("dump", "mine.py:plain", "v1.2/mine.py:plain")
    assert "2.0 * value" in out and "value + value" in out


def test_check_and_devices(cli):
    assert cli("check", "mine.py:plain")[:2] == (0, "plain: ok\n")
    status, out, _ = cli("devices")
    assert not status and f"The default is {pywgsl.current_device().name}" in out
    assert "max-storage-buffer-binding-size" in out and "simulator" in out


def test_bindings_describe_the_shader():
    fields = ("a", "f32", 0), ("y_len", "i32", 4)
    assert showcase.saxpy.bindings == [
        (0, "params", "uniform", "Params", fields),
        (1, "x", "read", "array<f32>", ()),
        (2, "y", "read_write", "array<f32>", ()),
    ]
    for each in showcase.histogram.bindings[1:] + showcase.softplus.bindings[1:]:
        line = f"@binding({each.binding}) var<storage, {each.access}> {each.name}: {each.type};"
        assert line in showcase.histogram.wgsl + showcase.softplus.wgsl


def test_a_notebook_shows_the_wgsl_as_text(module):
    from IPython.core.formatters import DisplayFormatter

    example = module("""
    @kernel
    def example(x: Array[f32]):
        for i in threads(len(x)):
            x[i] = 1  # </pre><script>alert(1)</script>
    """).example
    shown = DisplayFormatter().format(example)[0]["text/html"]
    assert "workgroup_size" in shown and "&lt;script&gt;" in shown and "<script>" not in shown
    assert "specialize" in DisplayFormatter().format(showcase.fill)[0]["text/html"]


def test_dump_replaces_only_what_it_wrote(tmp_path, capsys):
    source, folder = tmp_path / "kernels.py", tmp_path / "out"
    body = "@kernel\ndef {}(x: Array[f32]):\n    for i in threads(len(x)):\n        x[i] = 1\n"
    source.write_text(PRELUDE + body.format("con") + body.format("blur"))
    assert [main(["dump", str(source), "-o", str(folder)]) for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in folder.iterdir()) == ["blur.wgsl", "con_1.wgsl"]
    (folder / "blur.wgsl").write_text("// by hand")
    assert main(["dump", str(source), "-o", str(folder)]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert (folder / "blur.wgsl").read_text() == "// by hand"
