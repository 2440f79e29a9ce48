"""Builds every entry point in a folder of shaders for Direct3D 12. `.ci/d3d12` runs it."""

import re
import sys
from pathlib import Path

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

set_instance_extras(backends=["DX12"])
device = wgpu.gpu.enumerate_adapters_sync()[0].request_device_sync()
for path in sorted(Path(sys.argv[1]).glob("*.wgsl")):
    code = path.read_text(encoding="utf-8")
    try:
        module = device.create_shader_module(code=code)
        for name in re.findall(r"^@compute .*\nfn ([^(]+)", code, re.M):
            stage = {"module": module, "entry_point": name}
            device.create_compute_pipeline(layout="auto", compute=stage)
        print("ok", path.stem, flush=True)
    except wgpu.GPUError as error:
        lines = (line for line in str(error).splitlines() if line and "warning" not in line)
        print("failed", path.stem, ascii(" ".join(lines)[:500]), flush=True)
