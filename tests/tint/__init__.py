"""Tint, the WGSL compiler of Chromium, through Dawn's npm package: `npm install` in this folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def available():
    return bool(shutil.which("node")) and (HERE / "node_modules" / "webgpu").is_dir()


def complaints(shaders, script="check.mjs"):
    """Tint's error for each shader within WebGPU's default limits, or an empty string."""
    if not available() and not os.environ.get("CI"):
        pytest.skip("Tint is not installed: run `npm install --prefix tests/tint`")
    result = subprocess.run(
        ["node", HERE / script],
        input=json.dumps(shaders),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])  # Dawn prints its warnings before that


def metal_complaints(shaders):
    """The same for naga, which wgpu has translate each to Metal's language."""
    return complaints(shaders, "metal.mjs")


def assert_accepts(*shaders):
    assert shaders
    for shader, complaint in zip(shaders, complaints(shaders), strict=True):
        assert not complaint, f"{complaint}\n{shader}"
