"""Exported folders in a real browser, on inputs that the recording never saw."""

import json
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pywgsl
from examples.new_operator import rms_norm
from pywgsl import Array, asarray, atomic_add, f32, kernel, ops, record, threads, zeros

from ..language.test_edges import compensated_sum
from ..ops.reference import exact, noise
from ..support import ROOT, floats, ints

RUN = """
async ([folder, runs]) => {
  const program = await (await import(`/${folder}/run.js`)).load();
  const typed = ([type, values]) =>
    new globalThis[type](type.startsWith("Big") ? values.map(BigInt) : values);
  const mapped = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
  const results = await Promise.allSettled(
    JSON.parse(runs).map((inputs) => program.run(mapped(inputs, typed))),
  );
  program.destroy();
  return results.map(({ value, reason }) =>
    reason ? `${reason.name}: ${reason.message}` : mapped(value, (x) => Array.from(x, Number)));
}
"""
TYPES = {"float32": "Float32Array", "int32": "Int32Array", "int64": "BigInt64Array"}
TYPES |= {"uint16": "Uint16Array", "uint8": "Uint8Array"}


def run(page, *runs, folder="out"):
    """All are started at once. Each gives its outputs, or its error's text."""
    listed = [
        {name: [TYPES[x.dtype.name], x.ravel().tolist()] for name, x in inputs.items()}
        for inputs in runs
    ]
    return page.evaluate(RUN, [folder, json.dumps(listed)])


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, np.asarray(expected).ravel(), rtol=0, atol=tolerance)


@pytest.mark.slow
@pytest.mark.usefixtures("gpu_and_simulator")
def test_the_four_operators_forward_and_backward(page, tmp_path):
    def inputs(seed):
        return {
            "image": noise(2, 8, 9, 10, seed=seed),
            "grid": 0.6 * noise(2, 8, 8, 2, seed=seed + 1),
            "index": np.random.default_rng(seed).integers(0, 8, 13),
            "grad": noise(2, 13, 4, 4, seed=seed + 2),
        }

    ceiling = noise(8, 1, 1, seed=9)
    given = {name: asarray(value) for name, value in inputs(0).items()}
    image, grid, index, grad = given.values()
    constant = asarray(ceiling)
    with record() as recording:
        sampled = ops.grid_sample(image, grid, "bicubic", "reflection")
        clipped = ops.minimum(sampled, constant)
        pooled = ops.avg_pool2d(clipped, 3, 2, 1)
        out = ops.index_select(pooled, 1, index)
        back = ops.avg_pool2d_backward(
            ops.index_select_backward(grad, pooled, 1, index), clipped, 3, 2, 1
        )
        back, to_ceiling = ops.minimum_backward(back, sampled, constant)
        to_image, to_grid = ops.grid_sample_backward(back, image, grid, "bicubic", "reflection")
    outputs = {"out": out, "to_image": to_image, "to_grid": to_grid, "to_ceiling": to_ceiling}
    recording.export(tmp_path / "out", given, outputs)

    bad = inputs(10) | {"index": np.full(13, 8)}
    first, error, second = run(page, inputs(10), bad, inputs(20))
    assert error == "IndexError: index 8 is out of range for an axis of length 8"
    for seed, result in ((10, first), (20, second)):
        image, grid, index, grad = inputs(seed).values()
        leaves = [exact(each).requires_grad_() for each in (image, grid, ceiling)]
        sampled = F.grid_sample(*leaves[:2], "bicubic", "reflection", False)
        pooled = F.avg_pool2d(torch.minimum(sampled, leaves[2]), 3, 2, 1)
        out = torch.index_select(pooled, 1, torch.from_numpy(index))
        expected = out.detach(), *torch.autograd.grad(out, leaves, exact(grad))
        for name, values in zip(outputs, expected, strict=True):
            close(result[name], values, 1e-4)


def test_a_derived_gradient(page, tmp_path):
    x, weight, cotangent = (asarray(noise(*shape)) for shape in ((3, 70), (70,), (3, 70)))
    with record() as recording:
        d_x, d_weight = pywgsl.vjp(rms_norm, x, weight)[1](cotangent)
    recording.export(tmp_path / "out", {"x": x}, {"d_x": d_x, "d_weight": d_weight})
    (result,) = run(page, {"x": (other := noise(3, 70, seed=1))})
    leaves = [exact(each).requires_grad_() for each in (other, weight.numpy())]
    out = F.rms_norm(leaves[0], (70,), leaves[1], 1e-6)
    expected = torch.autograd.grad(out, leaves, exact(cotangent.numpy()))
    for name, values in zip(("d_x", "d_weight"), expected, strict=True):
        close(result[name], values, 1e-4)


@kernel
def accumulate(scale: float, x: Array[f32], total: Array[f32], bound: float = np.inf):
    for i in threads(len(x)):
        atomic_add(total, i % 2, np.minimum(scale * x[i], bound))


def test_without_names_the_parameters_name_the_arrays(page, tmp_path):
    with record() as recording:
        accumulate(2.0, floats(1, 2, 3), floats(0, 0))
    recording.export(tmp_path / "out")
    assert run(page, {"x": floats(5, 6, 7), "total": floats(1, 1)}) == [{"total": [25, 13]}]


def test_what_is_no_input_starts_each_run_as_it_was_recorded(page, tmp_path):
    x, total, cleared = asarray(floats(1, 2, 3)), asarray(floats(100, 200, 300)), zeros(2)
    with record() as recording:
        accumulate(1.0, x, total[1:])
        accumulate(1.0, x, cleared)
        copy = pywgsl.empty(3)
        copy[...] = total
    recording.export(tmp_path / "out", {"x": x[::-2]}, {"a": copy[::-1], "b": cleared})
    results = run(page, *[{"x": floats(10, 20)}] * 2)
    assert results == [{"a": [302, 230, 100], "b": [30, 2]}] * 2


def test_channels_last_f16_and_names_that_are_only_text(page, tmp_path):
    values = noise(1, 3, 6, 5).astype(np.float16)
    x = pywgsl.zeros((1, 6, 5, 3), np.float16).transpose(0, 3, 1, 2)
    with record() as recording:
        out = ops.avg_pool2d(x, 2)
    recording.export(tmp_path / "out", {"__proto__": x}, {'</script>"\n': out})
    (result,) = run(page, {"__proto__": values.view(np.uint16)})
    halves = np.array(result['</script>"\n'], np.uint16).view(np.float16)
    close(halves, F.avg_pool2d(exact(values), 2), 1e-3)


def test_wrong_inputs_are_refused_by_name(page, tmp_path):
    x, total = zeros(3), zeros(2)
    with record() as recording:
        accumulate(1.0, x, total)
    recording.export(tmp_path / "out", {"x": x}, {"total": total})
    results = run(page, {}, {"x": ints(1, 2, 3)}, {"x": floats(1)}, {"y": floats(1, 2, 3)})
    wanted = 'TypeError: "x" must be a Float32Array(3) for the shape [3], not '
    assert results == [
        *(wanted + given for given in ("undefined", "Int32Array(3)", "Float32Array(1)")),
        'TypeError: there is no input called "y", only: x',
    ]


def test_a_folder_of_version_1_still_runs(page, tmp_path):
    shutil.copytree(ROOT / "tests/data/export_v1", tmp_path / "out")
    shutil.copy(ROOT / "pywgsl/tools/export/run.js", tmp_path / "out")
    results = run(page, {"index": ints(2, 0)}, {"index": ints(0, 3)})
    assert results == [
        {"out": [30, 10]},
        "IndexError: index 3 is out of range for an axis of length 3",
    ]


def test_fills_strided_copies_tables_and_precise_sums(page, tmp_path):
    table = tuple(k / 7 for k in range(500))

    @kernel
    def look(index: Array[pywgsl.i32], x: Array[f32], out: Array[f32]):
        for i in threads(2):
            out[i] = table[index[i]] + compensated_sum(x)

    a, b, index, x = zeros((2, 1)), asarray(np.ones((2, 3), f32)), zeros(2, int), zeros(10**6)
    with record() as recording:
        b[:, :1] = a
        b[0, 1] = 9
        look(index, x, b[:, 2])
    recording.export(tmp_path / "out", {"a": a, "index": index, "x": x}, {"b": b})
    terms = np.random.default_rng(0).random(10**6, f32) + 0.1
    (result,) = run(page, {"a": floats(3, 4), "index": ints(7, -10), "x": terms})
    total = terms.sum(dtype=float)
    close(result["b"], [3, 9, 1 + total, 4, 1, 70 + total], 2 * np.spacing(f32(total)))


@pytest.mark.parametrize(
    ("sabotage", "expected"),
    [
        ("program.device.destroy()", "the GPU device was lost (destroyed)"),
        (
            """const { device } = program, { pushErrorScope: push, popErrorScope: pop } = device;
            const open = [];
            device.pushErrorScope = (filter) => (open.push(filter), push.call(device, filter));
            device.popErrorScope = () => {
              const [real, filter] = [pop.call(device), open.pop()];
              return filter === "internal" ? Promise.resolve({ message: "too complex" }) : real;
            };""",
            "too complex",
        ),
    ],
)
def test_a_failure_of_the_device_is_named(page, tmp_path, sabotage, expected):
    with record() as recording:
        accumulate(1.0, zeros(3), zeros(2))
    recording.export(tmp_path / "out", {})
    script = f"""async () => {{
      const program = await (await import("/out/run.js")).load();
      await program.run();
      {sabotage};
      return program.run().catch((error) => error.message);
    }}"""
    assert page.evaluate(script).startswith(expected)
