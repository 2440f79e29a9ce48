"""`pywgsl selftest` passes here, and reports a wrong result, a crash and a hang."""

import functools
import os
import re
import time

import pytest

import pywgsl
from pywgsl.cli import main
from pywgsl.selftest import operators, runner, traps
from pywgsl.selftest.runner import Check


@pytest.mark.parametrize("check", [*traps.CHECKS, *operators.CHECKS], ids=lambda x: x.__name__)
def test_a_check_passes(check):
    check()


def test_the_report_has_each_kind_of_failure_and_goes_on(monkeypatch, capsys):
    checks = [
        Check("first", "wrong", functools.partial(int, "x")),
        Check("first", "crashes", functools.partial(os._exit, 7)),
        Check("second", "hangs", functools.partial(time.sleep, 99)),
        Check("second", "right", int),
    ]
    monkeypatch.setattr(runner, "all_checks", lambda: checks)
    monkeypatch.setattr(runner, "PATIENCE", 5)
    assert main(["selftest", "--device", "sim"]) == 1
    report = capsys.readouterr().out
    assert re.search(r"first: +2 FAILED\nsecond: +1 passed, 1 FAILED\n", report), report
    for problem in ("invalid literal", "died, with status 7", "no answer within 5 s"):
        assert problem in report


def test_it_stops_in_time_and_says_what_it_left_out(monkeypatch, capsys):
    checks = [Check("slow", "", functools.partial(time.sleep, 99))] * 2
    monkeypatch.setattr(runner, "all_checks", lambda: checks)
    assert main(["selftest", "--seconds", "0.1"]) == 2
    out, errors = capsys.readouterr()
    assert pywgsl.current_device().name in out and "2 left out for time" in out
    assert "raise --seconds" in errors


def test_what_it_refuses(capsys):
    assert main(["selftest", "--device", "no such"]) == 2
    with pytest.raises(SystemExit):
        main(["selftest", "--seconds", "nan"])
    errors = capsys.readouterr().err
    assert "no device matches" in errors and "not a positive" in errors
