"""A long run of the fuzzer: `python -m tests.fuzz 0 5000 --device vulkan --device gl`."""

import argparse
import tempfile
import traceback
from pathlib import Path

import pywgsl
from pywgsl.jit import passes

from .. import tint
from . import arrays, differential, exported, gradients, loops, rounds, whole

passes.VALIDATE = True

parser = argparse.ArgumentParser(description="Compare CPython with the GPU on random kernels.")
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("stop", type=int, help="the seed after the last")
parser.add_argument("--device", action="append", help="may be repeated")
parser.add_argument("--show", action="store_true", help="print each program")
parser.add_argument("--whole", action="store_true", help="programs with many loops")
parser.add_argument("--gradients", action="store_true", help="derivatives, against dual numbers")
parser.add_argument("--loops", action="store_true", help="loops over arrays, tuned and plain")
parser.add_argument("--rounds", action="store_true", help="unrolled loops, tuned and plain")
parser.add_argument("--arrays", action="store_true", help="array functions, against NumPy")
parser.add_argument("--exported", action="store_true", help="as JavaScript, in Node with Dawn")
options = parser.parse_args()
devices = options.device or [pywgsl.current_device(), "sim"]
fuzzer = gradients if options.gradients else whole if options.whole else differential
fuzzer = loops if options.loops else arrays if options.arrays else fuzzer
fuzzer = rounds if options.rounds else fuzzer
if options.exported:
    fuzzer, devices = exported, ["Dawn"]

failed, shaders, compared, programs = [], {}, 0, 0
with tempfile.TemporaryDirectory() as folder:
    for seed in range(options.first, options.stop):
        if options.show:
            print(fuzzer.source_of(seed))
        try:
            threads, wgsl = fuzzer.check(seed, devices, Path(folder))
        except Exception:
            print(f"seed {seed}:", traceback.format_exc(-3), flush=True)
            failed.append(seed)
            continue
        compared, programs = compared + threads, programs + bool(threads)
        if wgsl:
            shaders[seed] = wgsl
if tint.available():
    for seed, complaint in zip(shaders, tint.complaints(list(shaders.values())), strict=True):
        if complaint:
            print(f"seed {seed}: Tint says {complaint}")
            failed.append(seed)
print(f"{programs} programs and {compared} threads agreed on {devices}; failed: {failed}")
raise SystemExit(bool(failed))
