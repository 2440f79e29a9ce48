"""The text of compile errors, and that each part of Python's grammar works or has one."""

import ast
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

from pywgsl import CompileError
from pywgsl.frontend import program, unsupported  # noqa: F401  (it gathers the rules)
from pywgsl.frontend.evaluator import RULES

from ..support import PRELUDE, ROOT, assert_golden, load_module, python

HERE = Path(__file__).parent
_, *PARTS = re.split(r"^== (.*)\n", (HERE / "mistakes.txt").read_text(), flags=re.MULTILINE)
MISTAKES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
AROUND = """\
@kernel
def example(x: Array[f32], n: Array[i32], m: Array2D[f32], w: u32):
    for i in threads(len(x)):
"""


def test_the_text_of_each_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = []
    for number, (name, source) in enumerate(MISTAKES.items()):
        if "@kernel" not in source:
            source = AROUND + textwrap.indent(source, " " * 8)
        example = load_module(tmp_path / f"example{number}.py", PRELUDE + source).example
        with pytest.raises(CompileError) as caught:
            _ = example.wgsl
        assert caught.value.locations, name
        texts.append(f"== {name}\n{caught.value}\n".replace(f"example{number}.py", "example.py"))
    assert_golden(HERE / "goldens/errors.txt", "\n".join(texts).replace(f"{ROOT}/", ""))


def test_every_node_of_the_grammar_is_compiled_or_explained():
    nodes = {
        cls.__name__ for base in (ast.stmt, ast.expr, ast.pattern) for cls in base.__subclasses__()
    }
    parts_of_others = {"Starred", "FormattedValue", "Interpolation"}
    deprecated = {"Num", "Str", "Bytes", "NameConstant", "Ellipsis"}
    handled = {cls.__name__ for cls, role in RULES if not role}
    assert nodes - handled - parts_of_others - deprecated - set(unsupported.SYNTAX) == set()


def test_the_traceback_does_not_go_through_the_compiler(tmp_path):
    script = tmp_path / "stats.py"
    script.write_text(
        PRELUDE + MISTAKES["assigning a name of the host"] + "example(np.zeros(1, f32))\n"
    )
    output = python(script).stderr
    assert "pywgsl.CompileError: `total` is set before the parallel loop" in output
    assert "compiler" not in output and output.count('  File "') == 2


def test_a_built_in_that_was_not_imported(tmp_path):
    source = "from pywgsl import kernel\n@kernel\ndef example():\n    for i in threads(1): pass"
    with pytest.raises(CompileError, match="from pywgsl import threads"):
        _ = load_module(tmp_path / "example.py", source).example.wgsl


@pytest.mark.parametrize("broken", ["frontend.indexing.checked_index", "transforms.layout._flat"])
def test_a_crash_of_the_compiler_is_owned_and_placed(broken, module, monkeypatch):
    monkeypatch.setattr(f"pywgsl.{broken}", None)
    example = module(AROUND + "        y = 1\n        x[i] = y\n").example
    with pytest.raises(CompileError, match="pywgsl's fault: TypeError") as caught:
        _ = example.wgsl
    assert caught.value.locations[0].text == "x[i] = y"


def test_complex_numbers_are_not_cast_away(module):
    example = module(AROUND + "        x[i] = 0\n").example
    with pytest.raises(TypeError, match=r"Array\[complex\]"):
        example(np.zeros(1, np.complex64), None, None, 0)
