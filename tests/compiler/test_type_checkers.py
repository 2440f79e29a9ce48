import os
import shutil
import sys

import pytest

from ..support import ROOT, python

CHECKERS = {
    "mypy": ["--strict", "--follow-imports=silent"],
    "pyright": ["--pythonpath", sys.executable],
}


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_users_module_passes(checker, tmp_path):
    if not os.environ.get("CI"):
        pytest.importorskip(checker)
    source = (ROOT / "tests/compiler/showcase.py").read_text()
    assert "ignore" not in source
    # Laid out as it is installed.
    shutil.copytree(ROOT / "pywgsl", tmp_path / "pywgsl", ignore=shutil.ignore_patterns("ops.py"))
    shutil.copytree(ROOT / "ops", tmp_path / "pywgsl/ops")
    (tmp_path / "good.py").write_text(source)
    (tmp_path / "bad.py").write_text(source.replace("y[i] += a * x[i]", "y[i] += a * x[i].upper()"))
    output = python("-m", checker, *CHECKERS[checker], "good.py", "bad.py", cwd=tmp_path).stdout
    errors = [line for line in output.splitlines() if "error:" in line]
    assert len(errors) == 1 and "bad.py" in errors[0] and "upper" in errors[0], output
