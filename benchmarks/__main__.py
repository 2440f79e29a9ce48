"""Times plain kernels, array functions, and the operators in both directions, beside PyTorch.

Without CUDA it compares with PyTorch on the CPU, at smaller sizes.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from . import arrays, models, plain
from .operators import copy_ceiling, measure
from .race import CUDA, hardware
from .report import PASSES, Report, draw, tables
from .workloads import workloads

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "--only",
    default="",
    help="run the rows whose name or pass has this, or `plain`, `arrays` or `models`",
)
parser.add_argument("--shrink", type=int, default=1 if CUDA else 64, help="divide batches by this")
parser.add_argument("--seconds", type=float, default=0.15, help="the length of one sample")
parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
parser.add_argument("--json", type=Path, default=Path("benchmark.json"), help="the file to write")
parser.add_argument("--chart", type=Path, default=Path("benchmark.svg"), help="SVG, PNG or PDF")
parser.add_argument("--load", type=Path, help="show an earlier run's JSON, and measure nothing")
options = parser.parse_args()
os.environ["PYWGSL_CACHE"] = "0"  # so that a first call compiles


def run() -> Report:
    shrink = max(options.shrink, 1)
    chosen = [
        (workload, direction)
        for direction in PASSES
        for workload in workloads(shrink)
        if options.only in f"{workload.name} {direction}"
    ]
    if not chosen and options.only not in ("plain", "arrays", "models"):
        parser.error(f"no row's name contains {options.only!r}")
    ceiling = copy_ceiling(max(2**28 // shrink, 16), options.seconds)
    report: Report = {**hardware(), "shrink": shrink, "copy_gb_per_second": ceiling, "rows": []}
    for name, rows in (("plain", plain.rows), ("arrays", arrays.rows), ("models", models.rows)):
        report[name] = list(rows(shrink, options.seconds)) if options.only in ("", name) else []
        options.json.write_text(json.dumps(report, indent=1))
    for number, (workload, direction) in enumerate(chosen, 1):
        print(f"[{number}/{len(chosen)}] {workload.name}, {direction}", file=sys.stderr, flush=True)
        row = measure(workload, direction == "backward", options.seconds, not options.no_compile)
        report["rows"].append(row)
        options.json.write_text(json.dumps(report, indent=1))  # an interruption loses one row
    return report


figures = json.loads(options.load.read_text()) if options.load else run()
print(tables(figures))
try:
    if figures["rows"]:
        draw(figures, options.chart)
except ImportError:
    print("The chart needs matplotlib; `--load` draws it later.", file=sys.stderr)
