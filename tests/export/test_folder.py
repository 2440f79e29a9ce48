"""What `export` writes, says and refuses. None of this needs a browser."""

import json
import math

import numpy as np
import pytest

import pywgsl
from pywgsl import Array, Const, asarray, checked, f32, kernel, ops, record, threads, zeros

from .. import tint
from ..runtime.test_calls import saxpy
from ..support import floats, run_script

GAIN = 2.0


@kernel
def scale(x: Array[f32], out: Array[f32], size: Const[int] = 64):
    for i in threads(len(x), size=size):
        out[i] = GAIN * x[i]


def exported(recording, folder, *named):
    recording.export(folder, *named)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return json.loads(files["manifest.json"]), files


def test_the_folder_is_the_same_from_every_device_with_or_without_checks(tmp_path):
    def work():
        x, index = asarray(np.ones((70, 6), f32)), asarray(np.arange(6))
        with record() as recording:
            ops.index_select_backward(ops.index_select(x, 1, index), x, 1, index)
        return recording

    _, files = exported(work(), tmp_path / "gpu")
    with checked():
        assert exported(work(), tmp_path / "checked")[1] == files
    with pywgsl.use_device("sim"):
        assert exported(work(), tmp_path / "sim")[1] == files


def test_operators_stay_within_the_default_limits_whatever_the_device_offers(tmp_path):
    def work():
        ops.index_select(zeros((64, 8000)), 1, zeros(8000, int))
        ops.minimum(zeros(2**25 + 4), zeros(1))

    with record() as recording:
        work()
    manifest, files = exported(recording, tmp_path)
    assert (manifest["requiredLimits"], manifest["requiredFeatures"]) == ({}, [])
    tint.assert_accepts(*(files[each["file"]].decode() for each in manifest["shaders"]))


def test_a_kernel_that_needs_more_says_what(tmp_path):
    with record() as recording:
        scale(zeros(4), zeros(4), 512)
    with pytest.warns(RuntimeWarning, match="maxComputeInvocationsPerWorkgroup 512"):
        manifest, files = exported(recording, tmp_path)
    assert manifest["requiredLimits"]["maxComputeWorkgroupSizeX"] == 512
    assert b"// Needs more than WebGPU's default limits: " in files["scale.wgsl"]


def test_arrays_between_launches_are_neither_inputs_nor_outputs(tmp_path):
    x, between, out = asarray(floats(1, 2)), pywgsl.empty(2), pywgsl.empty(2)
    with record() as recording:
        scale(x, between)
        scale(between, out)
    manifest, files = exported(recording, tmp_path)
    assert [[each["buffer"] for each in manifest[key]] for key in ("inputs", "outputs")] == [
        [0],
        [2],
    ]
    assert sorted(files) == ["manifest.json", "run.js", "scale.wgsl"]


def test_an_earlier_export_is_replaced_and_other_files_are_kept(tmp_path):
    x = asarray(floats(1, 2))
    with record() as first:
        scale(x, zeros(2))
    with record() as second:
        ops.minimum(x, x)
    assert exported(first, tmp_path, {})[1]["x.bin"] == floats(1, 2).tobytes()
    (tmp_path / "index.html").write_text("mine")
    _, files = exported(second, tmp_path)
    assert sorted(files) == ["index.html", "manifest.json", "run.js", "smaller_elements.wgsl"]
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(FileExistsError, match=r"manifest\.json"):
        second.export(tmp_path)
    assert "my web app" in (tmp_path / "manifest.json").read_text()


def test_what_cannot_be_exported_is_refused_before_anything_is_written(tmp_path):
    @kernel
    def chatty():
        for i in threads(1):
            print(i)

    x, out, folder = asarray(floats(1, 2)), zeros(2), tmp_path / "out"
    with record() as nothing:
        pass
    with record() as printing:
        chatty()
    with record() as interrupted:
        scale(x, out)
        x[...] = floats(5, 5)
        scale(x, out)
    with record() as plain:
        scale(x, made := pywgsl.empty(2))
    with record(portable=False) as fast:
        scale(x, out)
    with record() as through_host:
        scale(x, between := floats(0, 0))
        scale(between, out)
    with record() as patched:
        scale(x, out)
        out[:1] = floats(7)
    for recording, named, error, text in (
        (through_host, ({"x": x}, {"out": out}), ValueError, "came from the host"),
        (patched, (), ValueError, "host wrote to the output `out`"),
        (plain, ([x],), TypeError, "dicts"),
        (nothing, (), ValueError, "no launches"),
        (printing, (), ValueError, "`chatty` calls `print`"),
        (interrupted, (), ValueError, "host wrote to `x` between"),
        (plain, ({"x": floats(1, 2)},), TypeError, "asarray"),
        (plain, ({"other": out},), ValueError, "no recorded launch uses .* `other`"),
        (plain, ({"made": made},), ValueError, "`made` cannot be an input"),
        (fast, (), ValueError, "what `out` held"),
    ):
        with pytest.raises(error, match=text):
            recording.export(folder, *named)
    assert not folder.exists()


def test_a_global_counts_as_it_was_when_recorded(tmp_path, monkeypatch):
    with record() as recording:
        scale(zeros(2), zeros(2))
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert b"2.0 * x[i" in exported(recording, tmp_path)[1]["scale.wgsl"]


def test_a_constant_counts_as_it_was_when_first_used(tmp_path):
    with record() as recording:
        x = zeros(2)
        x[...] = floats(0, 3)
        scale(x, out := pywgsl.empty(2))
    x[...] = 5
    manifest, files = exported(recording, tmp_path, {}, {"out": out})
    assert files["x.bin"] == floats(0, 3).tobytes() and len(manifest["steps"]) == 1


def test_a_failed_export_leaves_the_last_one_whole(tmp_path):
    script = """
    import pathlib, resource, signal

    @kernel
    def double(x: Array[f32]):
        for i in threads(len(x)):
            x[i] *= 2

    def export(length):
        x = asarray(np.ones(length, f32))
        with record() as recording:
            double(x)
        recording.export(folder, {}, {"x": x})

    def contents():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    folder = pathlib.Path(__file__).with_name("out")
    export(4)
    before, usual = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    x = asarray(np.ones(2**18, f32))
    with record() as recording:
        double(x)
    x.numpy()
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, usual[1]))
    try:
        recording.export(folder, {}, {"x": x})
    except OSError:
        print(contents() == before)
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    recording.export(folder, {}, {"x": x})
    print(len(contents()["x.bin"]))
    """
    assert run_script(tmp_path, script, MESA_SHADER_CACHE_DISABLE="true").split() == [
        "True",
        str(2**20),
    ]


def test_names_that_windows_reserves(tmp_path):
    @kernel
    def con(aux: Array[f32], out: Array[f32]):
        for i in threads(1):
            out[i] = aux[i]

    with record() as recording:
        con(asarray(floats(1)), zeros(1))
    assert {"aux_1.bin", "con_1.wgsl"} < set(exported(recording, tmp_path, {})[1])


@pytest.mark.parametrize(
    "then",
    [
        lambda y: saxpy(y, y, 1 / np.max(y)),
        lambda y: saxpy(y, y, float(y[0]) / 3),
        lambda y: y.__setitem__(..., float(y[1]) / 7),
        lambda y: scale(zeros(int(y[1]) * 1013), zeros(int(y[1]) * 1013)),
    ],
)
def test_a_number_that_came_from_a_result_is_not_frozen(then, tmp_path):
    with record() as recording:
        scale(asarray(floats(1.3, 2.5)), y := zeros(2))
        then(y)
    with pytest.raises(ValueError, match="may come from a result that the host read"):
        recording.export(tmp_path)


def test_looking_at_a_result_only_warns(tmp_path):
    rate = math.sqrt(7)
    with record() as recording:
        scale(asarray(floats(1, 2)), y := zeros(2))
        assert y.numpy()[0] == 2
        saxpy(y, y, 0.37)
        saxpy(ops.minimum(y, y), y, rate)
    with pytest.warns(RuntimeWarning, match="the host read a result"):
        assert len(exported(recording, tmp_path)[0]["steps"]) > 3
