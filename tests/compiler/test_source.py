"""Kernels in the places, and the kinds of file, where people write them."""

import doctest
import textwrap

import pytest

from pywgsl import Array, CompileError, Const, elementwise, f32, kernel, threads

from ..support import PRELUDE, floats, load_module, python, run_script

SOURCE = (
    PRELUDE
    + """
def twice(größe):  # ×2
    return 2 * größe

@kernel
def example(x: Array[f32]):
    for i in threads(len(x)):
        x[i] = twice(x[i]) + 1
"""
)
RUN = "\nx = np.float32([3]); example(x); print(x[0])\n"


def result(example, *arguments):
    example(x := floats(3), *arguments)
    return x[0]


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.replace("    ", "\t").encode(),
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.replace("\n", "\r").encode(),
        SOURCE.encode("utf-8-sig"),
        ("# coding: latin-1\n" + SOURCE).encode("latin-1"),
        ("\f\n# \u2028\n" + SOURCE).rstrip().encode(),
        ("from __future__ import annotations\n" + SOURCE).encode(),
        SOURCE.replace(" + 1", " \\\n + (\n1\n  )").encode(),
    ],
    ids=["tabs", "crlf", "cr", "bom", "latin-1", "form feed", "future", "continued lines"],
)
def test_however_the_file_was_saved(tmp_path, saved):
    assert result(load_module(tmp_path / "saved.py", saved).example) == 7


def test_string_annotations_name_types_of_an_enclosing_function(tmp_path):
    source = """
        def make(element):
            Data = Array[element]

            @kernel
            def example(x: Data, step: "element" = 1):
                for i in threads(len(x)):
                    x[i] += step

            return example
    """
    module = load_module(
        tmp_path / "made.py",
        "from __future__ import annotations\n" + PRELUDE + textwrap.dedent(source),
    )
    assert result(module.make(f32)) == 4


class Amplifier:
    def __init__(self, gain):
        self.__gain = gain

    def boosted(self, value):
        return value * self.__gain

    @kernel
    def apply(self, x: Array[f32]):
        for i in threads(len(x)):
            x[i] = self.boosted(x[i])

    @staticmethod
    @kernel
    def clear(x: Array[f32]):
        for i in threads(len(x)):
            x[i] = 0


def test_methods():
    assert [result(Amplifier(2).apply), result(Amplifier(5).apply), result(Amplifier.clear)] == [
        6,
        15,
        0,
    ]
    assert "value * 2.0" in Amplifier(2).apply.wgsl


def test_lambdas_on_one_line():
    @kernel
    def apply(x: Array[f32], change: Const[object]):
        for i in threads(len(x)):
            x[i] = change(x[i])

    functions = lambda v: v + 1, lambda v: v * 5, (lambda k: lambda v: v - k)(7), lambda v: 9
    assert [result(apply, function) for function in functions] == [4, 15, -4, 9]
    assert elementwise(lambda v: -v)(floats(2))[0] == -2


def test_an_edited_file_never_compiles_as_the_wrong_code(tmp_path):
    helpers = load_module(tmp_path / "helpers.py", "def twice(v):\n    return 2 * v\n")
    module = load_module(tmp_path / "edited.py", SOURCE)
    (tmp_path / "edited.py").write_text(SOURCE.replace("+ 1", "+ 100"), encoding="utf-8")
    (tmp_path / "helpers.py").write_text("def twice(v):\n    return 3 * v\n")
    assert result(module.example) == 7
    module.twice = helpers.twice
    with pytest.raises(CompileError, match="not the code that Python loaded"):
        result(module.example)
    assert result(load_module(tmp_path / "edited.py", SOURCE.replace("+ 1", "+ 20")).example) == 26


def test_notebook_cells(tmp_path):
    pytest.importorskip("IPython")
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        redefine = "%colors nocolor\\ndef twice(v): return math.sqrt(v + 6)"
        for cell in ({SOURCE!r}, {RUN!r}, redefine, {RUN!r}):
            shell.run_cell(cell, store_history=True).raise_error()
    """
    assert run_script(tmp_path, script, IPYTHONDIR=str(tmp_path)).split() == ["7.0", "4.0"]


def test_python_dash_c():
    assert python("-c", SOURCE + RUN, "an argument").stdout == "7.0\n"


def test_a_doctest():
    text = """
        >>> @kernel
        ... def example(x: Array[f32]):
        ...     for i in threads(len(x)):
        ...         x[i] += 1
        >>> float(result(example))
        4.0
    """
    test = doctest.DocTestParser().get_doctest(text, dict(globals()), "example", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 2)


def test_exec_says_what_to_do():
    exec(SOURCE, scope := {})
    with pytest.raises(CompileError, match=r"cannot be found(.|\n)*Define it in a file"):
        result(scope["example"])


def test_text_in_comments_and_messages_stays_text(module):
    example = module(
        """
        @kernel
        def example(x: Array[f32], label: Const[str] = "*/ \\n fn evil() {}"):
            "one \\u2028 two \\0 \\x85 three"
            for i in threads(len(x)):
                if x[i] < 0:
                    raise ValueError("\\n} fn evil() {")
                x[i] += 1  # \u2029 x[i] = 0.0; \x0b \u202e /*
        """
    ).example
    assert result(example) == 4
    assert all(line.isprintable() for line in example.wgsl.split("\n"))
    assert all(
        line.lstrip().startswith("//") for line in example.wgsl.split("\n") if "evil" in line
    )


def test_cells_under_a_magic(tmp_path):
    pytest.importorskip("IPython")
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        redefine = "%%time\\n\\ndef twice(v): return math.sqrt(v + 6)"
        for cell in ("%%time\\n" + {SOURCE!r}, {RUN!r}, redefine, {RUN!r}):
            shell.run_cell(cell).raise_error()
    """
    lines = run_script(tmp_path, script, IPYTHONDIR=str(tmp_path)).splitlines()
    assert [line for line in lines if "time" not in line] == ["7.0", "4.0"]
