"""Exported packages as they are shipped: in Chromium, in a worker, and through bundlers."""
# ruff: noqa: E501  (lines of JavaScript)

import gzip
import io
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from examples import live_warp, ripples
from pywgsl import export
from pywgsl.backends.js import runtime_source
from pywgsl.cli import main

from . import node
from .samples import UNIT, close, floats

USE = """
const gpu = await load(OPTIONS);
const y = await gpu.kernels.unit(gpu.array(new Float32Array([3, 4]), [2]));
const values = [...(await y.read())];
"""
CALLS = """async (calls) => {
  const { decoded, encoded } = await import("/wire.mjs");
  const gpu = await (await import("/web/index.js")).load();
  const found = [];
  for (const [name, ...args] of calls) found.push(await gpu.kernels[name](...decoded(args, gpu)));
  return encoded(found);
}"""


def operator_calls():
    """Each has its name, PyTorch's function, the arguments, and which of them have gradients."""
    for a, b in (
        ((2, 3, 5, 7), (3, 1, 1)),
        ((1, 1, 300, 1), (9, 1, 40)),
        ((0, 2, 2, 2), (2, 2, 2)),
    ):
        yield "minimum", torch.minimum, [floats(*a), floats(*b)], 2
    for shape, dim, count in (
        ((50, 7), 0, 30),
        ((6, 300), -1, 900),
        ((4, 5), 1, 0),
        ((100, 64), 0, 9),
    ):
        index = np.random.default_rng(0).integers(0, shape[dim], count, np.int32)
        yield "index_select", torch.index_select, [floats(*shape), dim, index], 1
    for shape, *options in (
        ((2, 3, 9, 8), (2, 2)),
        ((1, 2, 31, 17), (3, 5), (2, 1), (1, 2), True, False),
        ((3, 1, 40, 40), (40, 40), None, (0, 0), False, True, 7),
        ((1, 1, 70, 64), (24, 24), (3, 3)),
    ):
        yield "avg_pool2d", F.avg_pool2d, [floats(*shape), *options], 1
    for shape, points, *options in (
        ((2, 3, 9, 8), (5, 6)),
        ((1, 9, 30, 41), (33, 2)),
        ((1, 5, 4, 7), (3, 3), "bicubic", "reflection", True),
    ):
        arrays = floats(*shape), floats(shape[0], *points, 2)
        yield (
            "grid_sample",
            lambda x, y, a="bilinear", b="zeros", c=False: F.grid_sample(x, y, a, b, c),
            [*arrays, *options],
            2,
        )


def assert_operators_agree(page, tmp_path):
    shutil.copy(node.HERE / "wire.mjs", tmp_path)
    calls, wanted = [], []
    for name, function, args, count in operator_calls():
        tensors = [
            torch.tensor(x, requires_grad=k < count)
            if isinstance(x, np.ndarray)
            else ()
            if x is None
            else x
            for k, x in enumerate(args)
        ]
        cotangent = floats(*(result := function(*tensors)).shape)
        gradients = torch.autograd.grad(result, tensors[:count], torch.tensor(cotangent))
        calls += (name, *args), (f"{name}_backward", cotangent, *args)
        wanted += [result.detach()], gradients
    for own, right in zip(
        node.decoded(page.evaluate(CALLS, node.encoded(calls))), wanted, strict=True
    ):
        for pair in zip(own if right[1:] else [own], right, strict=True):
            close(*pair, 2e-4)


@pytest.mark.slow
def test_the_command_exports_all_operators(page, tmp_path):
    assert main(["export", "--ops", "-o", str(tmp_path / "web")]) == 0
    assert_operators_agree(page, tmp_path)
    program = "const gpu = await load(), x = gpu.zeros([1, 1, 2, 2]);\n"
    node.assert_type_checks(tmp_path / "web", program + 'gpu.kernels.grid_sample(x, x, "nearest");')


def pixels_of(page):
    return np.asarray(
        Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int
    )


def test_the_warp_takes_a_picture_of_any_size(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    live_warp.main(8)
    page.goto(page.url + "live_warp/")
    page.get_by_text("Drawn").wait_for()
    before = pixels_of(page)
    page.locator("canvas").hover(position={"x": 100, "y": 120})
    page.get_by_text("around -0.6").wait_for()
    assert np.abs(pixels_of(page) - before).mean() > 3
    page.screenshot(path=tmp_path / "warp.png")

    picture = np.zeros((77, 123, 3), np.uint8)
    picture[:, :60, 0] = picture[:, 60:, 2] = 255
    Image.fromarray(picture).save("picture.png")
    page.get_by_label("Twist").fill("0")
    page.get_by_label("Picture", exact=True).set_input_files("picture.png")
    page.get_by_text("Drawn at 123 × 77").wait_for()
    shown = pixels_of(page)
    assert shown[100, 50].tolist() == [255, 0, 0] and shown[100, -50].tolist() == [0, 0, 255]


def test_the_pond_keeps_its_state(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ripples.main(128, 1)
    page.goto(page.url + "ripples/")
    page.get_by_text("Frame").wait_for()
    calm = np.s_[-90:-10, -90:-10]
    frame = "Number(document.querySelector('[role=status]').textContent.match(/\\d+/))"
    assert np.ptp(pixels_of(page)[calm], (0, 1)).max() <= 1 or page.evaluate(frame) > 80
    page.locator("canvas").click(position={"x": 560, "y": 360})
    page.wait_for_function(f"start => {frame} > start + 8", arg=page.evaluate(frame))
    assert np.ptp(pixels_of(page)[calm], (0, 1)).max() > 20
    assert "with 2 buffers" in page.get_by_role("status").inner_text()
    page.screenshot(path=tmp_path / "pond.png")


def test_images_go_both_ways(module, page, tmp_path):
    export(tmp_path / "web", module(UNIT).unit)
    found = page.evaluate("""async () => {
      const gpu = await (await import("/web/index.js")).load();
      const bytes = Uint8ClampedArray.from(Array(5 * 3 * 4), (_, k) => (k % 4 === 3 ? 255 : 3 * k));
      const frame = new VideoFrame(bytes, { format: "RGBA", codedWidth: 5, codedHeight: 3, timestamp: 0 });
      const arrays = [new ImageData(bytes, 5), frame].map((each) => gpu.fromImage(each));
      frame.close();
      const canvas = new OffscreenCanvas(1, 1), drawn = [];
      for (const image of [arrays[0], gpu.array([0.2, 7], [1, 2]), gpu.array([1, 2, 3], [1, 1, 3], "uint8")]) {
        await gpu.draw(image, canvas);
        drawn.push(gpu.fromImage(canvas));
      }
      return Promise.all([...arrays, ...drawn].map(async (x) => [x.shape, [...(await x.read())]]));
    }""")
    whole = [[3, 5, 4], [255 if k % 4 == 3 else 3 * k for k in range(60)]]
    assert found == [whole] * 3 + [[[1, 2, 4], [51] * 3 + [255] * 5], [[1, 1, 4], [1, 2, 3, 255]]]


def test_in_a_worker_and_with_what_a_page_may_lack(module, page, tmp_path):
    export(tmp_path / "web", module(UNIT).unit)
    script = f'import {{ load }} from "./web/index.js";{USE}postMessage(values);'
    (tmp_path / "worker.js").write_text(script.replace("OPTIONS", ""))
    waiting = "new Promise((onmessage, onerror) => Object.assign(new Worker('/worker.js', { type: 'module' }), { onmessage, onerror }))"
    close(page.evaluate(f"{waiting}.then((event) => event.data)"), [0.6, 0.8])

    trying = f"""async () => {{
      const {{ load }} = await import("/web/index.js");
      try {{ {USE.replace("OPTIONS", "")} }} catch (error) {{ return error.message; }}
    }}"""
    (tmp_path / "web/unit_2.wgsl").unlink()
    page.route("**/unit_2.wgsl", lambda route: route.continue_())  # which turns the cache off
    assert (
        "unit_2.wgsl could not be read from http" in (text := page.evaluate(trying))
        and "404" in text
    )
    page.evaluate("delete Navigator.prototype.gpu")
    assert "WebGPU is not available" in page.evaluate(trying)


@pytest.mark.parametrize("bundler", ["vite", "esbuild"])
def test_through_a_bundler(module, page, tmp_path, bundler):
    export(tmp_path / "app/web", module(UNIT).unit)
    use = USE.replace("OPTIONS", '{ base: "/app/web/" }' if bundler == "esbuild" else "")
    (tmp_path / "app/main.js").write_text(
        f'import {{ load }} from "./web";{use}window.values = values;'
    )
    html = '<script type="module" src="./main.js"></script>'
    (tmp_path / "app/index.html").write_text(html)
    if bundler == "vite":
        options = (
            "build",
            "--base=./",
            "--target=es2022",
            "--outDir=../built",
            "--assetsInlineLimit=1000",
        )
    else:
        options = "main.js", "--bundle", "--minify", "--format=esm", "--outdir=../built"
    result = node.tool(bundler, *options, cwd=tmp_path / "app")
    assert result.returncode == 0, result.stderr
    if bundler == "vite":
        shutil.rmtree(tmp_path / "app")
    else:
        (tmp_path / "built/index.html").write_text(html)
    page.goto(page.url + "built/")
    close(page.wait_for_function("window.values").json_value(), [0.6, 0.8])


def test_the_declarations_tell_right_calls_from_wrong_ones(module, tmp_path):
    found = module(
        UNIT
        + 'def pair(x: Array2D[i32], v: vec2f, n: int = 3):\n    "Two things."\n    return x, n\n'
    )
    export(tmp_path / "web", found.unit, found.pair)
    assert "/** Two things. */" in (tmp_path / "web/index.d.ts").read_text()
    program = (
        USE.replace("OPTIONS", "")
        + """
    const [ints, n] = await gpu.kernels.pair(gpu.zeros([2, 2], "int32"), [1, 2]);
    const data: Int32Array = await ints.read(), count: number = n;
    await gpu.kernels.pair(gpu.array(new Int32Array(4), [2, 2]), [1, 2], 4);
    await gpu.draw(gpu.fromImage(new Image()), document.createElement("canvas"));
    // @ts-expect-error
    gpu.kernels.unit(ints);
    // @ts-expect-error
    gpu.kernels.pair(gpu.zeros([2, 2]), [1, 2]);
    // @ts-expect-error
    gpu.kernels.pair(ints, [1, 2, 3]);
    """
    )
    node.assert_type_checks(tmp_path / "web", program)


def test_the_runtime_is_small():
    assert len(gzip.compress(runtime_source().encode())) < 20_000
