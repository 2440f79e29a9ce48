"""An exported package under mistakes, long use, hostile names and a second export."""
# ruff: noqa: E501  (lines of JavaScript)

import json

import numpy as np
import pytest

from pywgsl import CompileError, export, ops

from . import node
from .samples import POWER, UNIT, close

MISTAKES = {
    "kernels.unit()": "TypeError: `unit` takes 1 argument (x), not 0",
    "kernels.unit(x, x)": "takes 1 argument (x), not 2",
    "kernels.unit(gpu.zeros([2], 'int32'))": "of float32 with the shape (n0,), not an array of int32",
    "kernels.unit(gpu.zeros([2, 3]))": "not an array of float32 with the shape (2, 3)",
    "kernels.unit(new Float32Array(2))": "from `gpu.array`, not a Float32Array",
    "kernels.unit(kernels.unit(x))": "not a Promise; await it",
    "{ const y = gpu.zeros([2]); y.destroy(); y.destroy(); await kernels.unit(y); }": "`x` was destroyed",
    "{ const y = gpu.zeros([2]); y.destroy(); await y.read(); }": "this array was destroyed",
    "kernels.unit((await load({ device })).zeros([2]))": "from another `load`",
    "kernels.unit(gpu.zeros([2 ** 25 + 1]))": "over this device's maxStorageBufferBindingSize",
    "gpu.zeros([2 ** 30])": "over this device's maxBufferSize",
    "gpu.zeros([2 ** 31, 0])": "more than a 32-bit index",
    "gpu.zeros([-1])": "cannot be negative",
    "gpu.zeros(3)": "a shape is a list of integers, not 3",
    "gpu.zeros([1.5])": "a shape is a list of integers",
    "gpu.zeros([1], 'float64')": "a dtype is one of bool, int8",
    "gpu.array(new Float64Array(2))": 'not "float64"',
    "gpu.array(new Float32Array(5), [2, 3])": "(2, 3) has 6 elements, not 5",
    "gpu.array([new Float32Array(2)])": "must hold numbers",
    "gpu.array([300], [1], 'uint8')": "300 does not fit in uint8",
    "gpu.array([[1, 2], [3]])": "rows of this list differ in length",
    "gpu.array([1, [2, 3]])": "rows of this list differ in length",
    "kernels.unit(gpu.array([[1, 2, 3], [4, 5, 6]]))": "not an array of float32 with the shape (2, 3)",
    "gpu.array('12')": "takes a typed array or a list",
    "x.write(new Int32Array(2))": "must be a Float32Array",
    "x.reshape([3])": "cannot take the shape (3,)",
    "gpu.fromBuffer(device.createBuffer({ size: 8, usage: 128 }), [2])": "STORAGE, COPY_SRC and COPY_DST",
    "gpu.fromBuffer(device.createBuffer({ size: 8, usage: 140 }), [3])": "do not fit in a buffer of 8",
    "{ const b = device.createBuffer({ size: 16, usage: 140 }); b.destroy(); await gpu.fromBuffer(b, [2]).read(); }": "destroyed",
    "gpu.fromImage(null)": "takes an image",
    "gpu.draw(x, {})": "(h, w), (h, w, 3) or (h, w, 4)",
    "load()": "WebGPU is not available",
    "{ const other = await load({ device, base: folder + '/gone/' }); await other.kernels.unit(other.zeros([2])); }": "unit_1.wgsl could not be read",
    "{ const other = await load({ device, read: () => 'junk' }); await other.kernels.unit(other.zeros([2])); }": "unit_1.wgsl cannot be compiled",
    "{ const other = await load({ device }); await other.destroy(); other.zeros([1]); }": "was destroyed",
    "{ const device = await requestDevice(); const y = (await load({ device })).zeros([2]); device.destroy(); await y.read(); }": "the GPU device was lost",
}


def test_each_mistake_is_named_and_costs_nothing(module, web):
    export(web, module(UNIT).unit)
    tries = ", ".join(f"await failure(async () => {each})" for each in MISTAKES)
    *errors, after = node.run(
        web, f"const [x] = args; return [{tries}, await kernels.unit(x)];", np.float32([3, 4])
    )
    for (line, wanted), error in zip(MISTAKES.items(), errors, strict=True):
        assert wanted in (error or "") and "no Error" not in error, line
    close(after, [0.6, 0.8])


def test_calls_stay_in_order_and_leak_nothing(module, web):
    found = module("""
        @kernel
        def fold(x: Array[i32], k: int):
            if k % 500 == 0:
                assert x[0] >= 0
                print(x[0])  # which waits
            y = empty_like(x)
            for i in threads(len(x)):
                y[i] = (x[i] * 3 + k) % 1009
            x[...] = y
            return y

        @kernel
        def long(x: Array[i32], rounds: int):
            for _ in range(rounds):
                x = x + 1
            return x
    """)
    export(web, found.fold, found.long)
    body = """
    const x = gpu.array(new Int32Array([5]));
    const calls = Array.from(Array(1000), (_, k) => kernels.fold(x, k).then((y) => y.destroy()));
    const first = x.read();
    const data = new Int32Array([7]);
    x.write(data);
    data[0] = 0;
    const second = x.read();
    await Promise.all(calls);
    const before = gpu.stats();
    for (let k = 0; k < 10000; k++) (await kernels.fold(x, 1)).destroy();
    const far = await kernels.long(gpu.zeros([1], "int32"), 3000);
    await gpu.synchronize();
    const after = gpu.stats();
    for (let k = 0; k < 100; k++) await kernels.fold(x, 1);
    for (let k = 0; k < 5; k++) gc(), await new Promise((resolve) => setTimeout(resolve, 20));
    return [(await first)[0], (await second)[0], far, before, after, gpu.stats()];"""
    first, second, far, before, after, dropped = node.run(web, body)
    wanted = 5
    for k in range(1000):
        wanted = (wanted * 3 + k) % 1009
    assert (first, second, far.tolist()) == (wanted, 7, [3000])
    assert after["buffers"] <= 3 and after["submits"] - before["submits"] < 1000
    assert (
        after["buffers"] + after["pooledBuffers"] <= before["buffers"] + before["pooledBuffers"] + 4
    )
    assert dropped["buffers"] <= 4


def test_the_temporaries_of_a_long_loop_are_used_again(module, web):
    source = "def long(x: Array[i32], n: int):\n    for _ in range(n):\n        x = x[::-1] + 1\n    return x"
    export(web, module(source).long)
    body = "await kernels.long(args[0], 2000); return gpu.stats();"
    assert node.run(web, body, np.int32([1, 2]))["pooledBuffers"] <= 3


def test_names_and_text_stay_harmless(module, web):
    text = "*/ `${globalThis.broken = 1}` \" \\' \\\\ </script> \u2028 @deprecated %c {{x}}"
    found = module(f"""
        class Odd(NamedTuple):
            then: int
            constructor: Any

        __metadata__ = asarray(np.float32([1]))
        valueOf = asarray(np.float32([2]))

        @kernel
        def delete(new: Array[f32], gpu: int, py: int, Math: int, __proto__: int, é: int):
            '''{text}'''
            shaders, f32_, cdiv_ = empty_like(new), max(gpu, py), cdiv(Math, 2)  # {text[:20]}
            assert é, f'''{text.replace("{", "{{").replace("}", "}}")} {{py}}'''
            for this in threads(len(new)):
                if new[this] < 0:
                    raise ValueError('''{text}''')
                shaders[this] = new[this] + __proto__ + __metadata__[0] + valueOf[0] + f32_ + cdiv_
            return Odd(Math, shaders)
    """)
    names = ["delete", "__proto__", "then", "constructor", "new", text, "load"]
    export(web, **dict.fromkeys(names, found.delete))
    x = np.float32([1])
    calls = [(name, x, 1, 2, 4, 10, 1) for name in names] + [
        ("then", x, 1, 2, 4, 10, 0),
        ("then", -x, 1, 2, 4, 10, 1),
    ]
    *good, host, device = node.outcomes(web, *calls)
    assert [(each["result"]["then"], each["result"]["constructor"][0]) for each in good] == [
        (4, 18)
    ] * len(names)
    assert (host["message"], device["message"]) == (eval(f"'''{text} 2'''"), eval(f"'''{text}'''"))
    assert node.run(web, "return globalThis.broken") is None
    node.assert_type_checks(web, "")


def test_an_export_replaces_an_earlier_one_and_nothing_else(module, web):
    found = module(UNIT + POWER + "    return power(x, n)")
    export(web, found.power.specialize(exponent=1))
    (web / "page.html").write_text("mine")
    manifest = json.loads((web / "package.json").read_text())
    manifest["pywgsl"]["files"].append("../outside")
    (web / "package.json").write_text(
        "\ufeff" + json.dumps(manifest, indent="\t"), "utf-8", newline="\r\n"
    )
    (web.parent / "outside").write_text("mine")
    export(web, found.unit)
    contents = {path.name: path.read_bytes() for path in web.iterdir()}
    assert not any("power" in name for name in contents) and (web.parent / "outside").exists()
    with pytest.raises(CompileError):
        export(web, found.unit, found.chosen)
    (web / "power.wgsl").write_text("mine")
    with pytest.raises(FileExistsError, match=r"power\.wgsl"):
        export(web, found.power.specialize(exponent=1))
    (web / "power.wgsl").unlink()
    export(web, found.unit)
    assert {path.name: path.read_bytes() for path in web.iterdir()} == contents


def test_mistakes_in_the_call(module, web):
    found = module(UNIT + "@kernel\ndef loose(x):\n    return x")
    for args, keywords, error, message in [
        ((found.unit,), {}, TypeError, "takes the folder first"),
        ((web,), {}, TypeError, "at least one kernel"),
        ((web, found.unit, found.unit), {}, ValueError, "a name of its own"),
        ((web,), {"x": 3}, TypeError, "must be a kernel"),
        ((web,), {"x": []}, ValueError, "empty list"),
        ((web,), {"optimize": found.unit}, TypeError, "another name"),
        ((web, found.loose), {}, CompileError, r"specialize\(x=Array\[f32\]\)`"),
        ((web, ops.minimum), {}, TypeError, "call it from a kernel"),
        ((web,), {"pool": ops.avg_pool2d}, TypeError, "`pool` is an operator"),
    ]:
        with pytest.raises(error, match=message):
            export(*args, **keywords)
    assert not web.exists()


def test_more_than_the_default_limits_is_asked_for(module, web):
    source = "def wide(x: Array[f32]):\n    for i in threads(len(x), size=512):\n        x[i] = 1"
    with pytest.warns(RuntimeWarning, match="maxComputeInvocationsPerWorkgroup 512"):
        export(web, module(source).wide)
    with pytest.raises(AssertionError, match="lacks: maxComputeInvocationsPerWorkgroup of 512"):
        node.run(web, "")
