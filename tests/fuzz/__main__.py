"""A long run of the fuzzer: `python -m tests.fuzz 0 5000 --device vulkan --device gl`."""

import argparse
import tempfile
import traceback
from pathlib import Path

import pywgsl
from pywgsl.jit import passes

from .. import tint
from . import arrays, differential, exported, gradients, loops, rounds, scatters, whole

parser = argparse.ArgumentParser(description="Compare CPython with the GPU on random kernels.")
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("stop", type=int, help="the seed after the last")
parser.add_argument("--device", action="append", help="may be repeated")
parser.add_argument("--show", action="store_true", help="print each program")
parser.add_argument("--quick", action="store_true", help="validate only finished IR")
FUZZERS = {
    whole: "programs with many loops",
    gradients: "derivatives, against dual numbers",
    scatters: "derivatives of stencils and sums, against dual numbers",
    loops: "loops over arrays, tuned and plain",
    rounds: "unrolled loops, tuned and plain",
    arrays: "array functions, against NumPy",
    exported: "as JavaScript, in Node with Dawn",
}
for module, text in FUZZERS.items():
    flag = f"--{module.__name__.rpartition('.')[2]}"
    parser.add_argument(flag, dest="fuzzer", action="store_const", const=module, help=text)
options = parser.parse_args()
passes.VALIDATE, passes.VALIDATE_STAGES = not options.quick, options.quick
fuzzer = options.fuzzer or differential
devices = ["Dawn"] if fuzzer is exported else options.device or [pywgsl.current_device(), "sim"]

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
