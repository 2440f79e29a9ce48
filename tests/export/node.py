"""Runs JavaScript beside an export, in Node with Dawn on Chromium's SwiftShader."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .. import tint

HERE = Path(__file__).parent
DRIVERS = "/usr/lib/chromium", "/usr/lib/chromium-browser", "/opt/google/chrome"


def environment():
    found = (Path(each, "vk_swiftshader_icd.json") for each in DRIVERS)
    driver = os.environ.get("DAWN_DRIVER") or next(filter(Path.exists, found), None)
    if not (tint.available() and driver) and not os.environ.get("CI"):
        pytest.skip("this needs Chromium, and `npm install --prefix tests/tint`")
    return os.environ | {"VK_ICD_FILENAMES": str(driver), "VK_DRIVER_FILES": str(driver)}


def encoded(value):
    """What `wire.mjs` turns into a value of JavaScript, and an array into a device array."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"$": "array", "data": data, "shape": value.shape, "dtype": value.dtype.name}
    if isinstance(value, (np.int64, np.uint64)):
        return {"$": "bigint", "text": str(value)}
    if isinstance(value, (float, np.floating)):
        return {"$": "float", "text": json.dumps(float(value))}
    if isinstance(value, complex):
        return {"real": encoded(value.real), "imag": encoded(value.imag)}
    if isinstance(value, dict):
        return {key: encoded(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(encoded, value))
    return value.item() if isinstance(value, np.generic) else value


def decoded(value):
    if isinstance(value, list):
        return list(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if value.get("$") == "array":
        return np.frombuffer(base64.b64decode(value["data"]), value["dtype"]).reshape(
            value["shape"]
        )
    if "$" in value:
        return (int if value["$"] == "bigint" else float)(value["text"])
    return {key: decoded(each) for key, each in value.items()}


def run(folder, body, *args):
    """`body` has `gpu`, `kernels`, `args`, `load`, `device`, `requestDevice` and `failure`."""
    job = {"folder": Path(folder).as_uri(), "body": body, "args": encoded(args)}
    result = subprocess.run(
        [shutil.which("node") or "node", "--expose-gc", HERE / "run.mjs"],
        input=json.dumps(job),
        capture_output=True,
        encoding="utf-8",
        timeout=500,
        env=environment(),
    )
    assert result.returncode == 0, result.stderr
    return decoded(json.loads(result.stdout.rpartition("\0")[2]))


CALLS = """
const found = [];
for (const [name, ...given] of args) {
  const outcome = await kernels[name](...given).then(
    async (result) => (await gpu.synchronize(), { result, given }),
  ).catch((error) => ({ error: error.name, message: error.message }));
  found.push(outcome);
}
return found;
"""


def outcomes(folder, *calls):
    """A call is a kernel's name and its arguments. Each gives its `result` and what was `given`
    as that is afterwards, or an `error` and its `message`.
    """
    return run(folder, CALLS, *calls)


def results(folder, *calls):
    found = outcomes(folder, *calls)
    errors = [each for each in found if "error" in each]
    assert not errors, errors
    return [each.get("result") for each in found]


def tool(name, *args, cwd):
    """Runs one of the commands that npm installed."""
    environment()
    command = [tint.HERE / "node_modules/.bin" / name, *args]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=300)


def assert_type_checks(folder, program):
    (folder.parent / "use.mts").write_text(
        f'import {{ load }} from "./{folder.name}/index.js";\n{program}'
    )
    options = "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"
    result = tool("tsc", *options, "use.mts", cwd=folder.parent)
    assert result.returncode == 0, result.stdout + result.stderr
