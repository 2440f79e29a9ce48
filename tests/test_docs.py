"""The manual: its Python runs, its links lead somewhere, and its tables match the code."""

import builtins
import inspect
import math
import re

import numpy as np
import pytest

import pywgsl
from pywgsl import ops
from pywgsl.frontend import calls
from pywgsl.language.primitive import PRIMITIVES

from .support import ROOT, assert_golden, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", TEXTS[page], re.DOTALL)


def run_python_of(page, folder):
    """In another process, since pygfx takes a device of its own. A debugger reads `c`."""
    # An `except` in the manual shows an error, so the `try` has to raise it.
    source = "\n".join(blocks(page, "python")).replace("\nexcept ", "\n    1 / 0\nexcept ")
    (folder / "page.py").write_text(source, encoding="utf-8")
    result = python("page.py", cwd=folder, input="c\n", PYTHONUTF8="1")
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python")], ids=lambda x: x.name)
def test_the_python_of_a_page_runs_as_one_script(page, tmp_path):
    printed = run_python_of(page, tmp_path)
    for shown in (*blocks(page, "wgsl"), *blocks(page, "text")):
        assert shown in printed
    for shown in re.findall(r"^print\(.*\)  # (.*)", "".join(blocks(page, "python")), re.M):
        assert shown in printed


def test_each_block_is_of_a_kind_that_a_test_runs():
    for page, text in TEXTS.items():
        kinds = {*re.findall(r"^ *```(\w*)", text, re.M)[::2]}
        assert kinds <= {"python", "wgsl", "text", "js", "html", "sh", "diagram"}, page.name


def test_links_lead_to_files_and_headings():
    for page, text in TEXTS.items():
        prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", TEXTS[target].lower(), re.MULTILINE)
                assert anchor in [each.replace(" ", "-") for each in headings], (page.name, anchor)
    assert all(f"docs/{page.name}" in TEXTS[PAGES[0]] for page in PAGES[1:] if page.stem != "index")


def test_every_example_is_listed():
    names = (path.name for path in (ROOT / "examples").glob("*.py"))
    assert all(f"`{name}`" in TEXTS[ROOT / "docs/examples.md"] for name in names)


def test_every_public_name_is_in_the_docs():
    text = "".join(TEXTS.values())
    families = ("vec", "Array")
    names = {x.removesuffix("_like") for x in pywgsl.__all__ if not x.startswith(families)}
    assert {name for name in names if not re.search(rf"\b{name}\b", text)} == set()


def test_every_public_name_has_a_docstring():
    public = {name: getattr(module, name) for module in (pywgsl, ops) for name in module.__all__}
    for name, cls in list(public.items()):
        if isinstance(cls, type) and cls.__module__.startswith("pywgsl"):
            members = inspect.getmembers(
                cls, lambda x: inspect.isfunction(x) or isinstance(x, property)
            )
            public |= {f"{name}.{key}": x for key, x in members if not key.startswith("_")}
    assert [name for name, value in public.items() if not inspect.getdoc(value)] == []


def row(function):
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    summary = " ".join(inspect.getdoc(function).partition("\n\n")[0].split())
    primitive = PRIMITIVES.get(function)
    wgsl = f"`{primitive.wgsl}`" if primitive and primitive.wgsl else ""
    cells = f"`{function.__name__}{bare}`", summary, wgsl
    return "| " + " | ".join(each.replace("|", r"\|") for each in cells) + " |"


def tables():
    known = {id(each) for each in (*PRIMITIVES, *calls.FORMS, *calls.numeric.SUBSTITUTES)}
    lines = ["| from | functions |", "|---|---|"]
    for title, module in (("Python", builtins), ("NumPy", np)):
        # NumPy's versions differ in their aliases, so each function has its own name here.
        found = {x.__name__: x for x in vars(module).values() if id(x) in known}
        lines.append(f"| {title} | {' '.join(f'`{name}`' for name in sorted(found))} |")
    assert all(id(x) in known for x in vars(math).values() if inspect.isbuiltin(x))
    lines.append("| `math` | The whole module. `floor`, `ceil` and `trunc` give ints. |")
    functions = list(filter(inspect.isfunction, map(vars(pywgsl).get, sorted(pywgsl.__all__))))
    for title, modules in (
        ("Loops, memory and atomics", ("parallel",)),
        ("Workgroups and subgroups", ("collectives", "subgroups")),
        ("Numbers, vectors and bits", ("intrinsics", "numeric")),
    ):
        lines += ["", f"## {title}", "", "| function | gives or does | in WGSL |", "|---|---|---|"]
        lines += (row(x) for x in functions if x.__module__.rpartition(".")[2] in modules)
    return "\n".join(lines) + "\n"


def test_the_tables_of_built_ins_come_from_their_declarations():
    page, marker = ROOT / "docs/builtins.md", "<!-- tests/test_docs.py writes what follows. -->\n\n"
    assert_golden(page, TEXTS[page].partition(marker)[0] + marker + tables())
