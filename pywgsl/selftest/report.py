"""What `pywgsl selftest` prints: the machine, a count for each group, and each failure."""

from __future__ import annotations

import importlib.metadata
import platform
import textwrap
from collections import Counter

from .. import Device, __version__
from .runner import Check, Outcome

MAX_LINES = 12


def machine(device: Device) -> str:
    versions = ", ".join(f"{x} {importlib.metadata.version(x)}" for x in ("wgpu", "numpy"))
    info = device.wgpu.adapter.info if device.wgpu else {}
    driver = ", ".join(filter(None, (info.get(x) for x in ("vendor", "description"))))
    return "\n".join(
        [
            f"pywgsl {__version__}, {versions}, Python {platform.python_version()}",
            f"system:   {platform.platform()}",
            f"device:   {device.name} ({device.backend})",
            f"driver:   {driver or 'none named'}",
            f"features: {', '.join(sorted(device.features)) or 'none that pywgsl uses'}",
        ]
    )


def results(checks: list[Check], outcomes: list[Outcome]) -> str:
    failures = [each for each in outcomes if each.problem]
    run, failed = (Counter(each.check.group for each in some) for some in (outcomes, failures))
    lines = []
    for group, count in Counter(each.group for each in checks).items():
        counts = {
            "passed": run[group] - failed[group],
            "FAILED": failed[group],
            "left out for time": count - run[group],
        }
        lines.append(f"{group + ':':<17}{', '.join(f'{n} {x}' for x, n in counts.items() if n)}")
    for check, problem in failures:
        shown = "\n".join(problem.splitlines()[:MAX_LINES])
        lines += ["", f"FAILED {check.group}, {check.name}", textwrap.indent(shown, "    ")]
    return "\n".join(lines)
