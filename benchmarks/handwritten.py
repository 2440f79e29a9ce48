"""Shaders written directly in WGSL, and a raw wgpu launcher for them."""

import struct
from collections.abc import Callable, Sequence

import pywgsl

SAXPY = """
struct Params { a: f32, n: u32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = id.y * groups.x * 256u + id.x;
    if i < params.n { y[i] += params.a * x[i]; }
}
"""

# wgpu adds a counter to every loop, which keeps drivers from unrolling, so that is done here.
_HALVINGS = "\n".join(
    f"    if t < {half}u {{ partial[t] += partial[t + {half}u]; }} workgroupBarrier();"
    for half in (128, 64, 32, 16, 8, 4, 2, 1)
)

ROW_SUMS = f"""
struct Params {{ columns: u32 }}
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) t: u32) {{
    var total = vec4f(0.0);
    for (var c = t; c < params.columns; c += 256u) {{ total += x[id.x * params.columns + c]; }}
    partial[t] = total.x + total.y + total.z + total.w;
    workgroupBarrier();
{_HALVINGS}
    if t == 0u {{ out[id.x] = partial[0]; }}
}}
"""

_CELLS = [(r, c) for r in range(8) for c in range(2)]
_PRODUCTS = "\n".join(
    line
    for q in range(4)
    for line in (
        *(f"let a{q}{r} = left[(y + {16 * r}u) * 4u + {q}u];" for r in range(8)),
        *(
            f"s{r}{c} += a{q}{r}[{k}] * right[{(4 * q + k) * 32 + 16 * c}u + x];"
            for k in range(4)
            for r, c in _CELLS
        ),
    )
)

MATMUL = f"""
struct Params {{ rows: u32, depth: u32, columns: u32 }}
@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;
var<workgroup> left: array<vec4f, 512>;
var<workgroup> right: array<vec4f, 512>;

fn stage(slot: u32, start: u32, id: vec3u) {{
    let at_a = vec2u(id.y * 128u + slot / 4u, start + slot % 4u);
    let at_b = vec2u(start * 4u + slot / 32u, id.x * 32u + slot % 32u);
    var from_a = vec4f(0.0);
    var from_b = vec4f(0.0);
    if at_a.x < p.rows && at_a.y < p.depth {{ from_a = a[at_a.x * p.depth + at_a.y]; }}
    if at_b.x < p.depth * 4u && at_b.y < p.columns {{ from_b = b[at_b.x * p.columns + at_b.y]; }}
    left[slot] = from_a;
    right[slot] = from_b;
}}

fn store(row: u32, column: u32, value: vec4f) {{
    if row < p.rows && column < p.columns {{ out[row * p.columns + column] = value; }}
}}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) t: u32) {{
    let y = t / 16u;
    let x = t % 16u;
    {" ".join(f"var s{r}{c} = vec4f(0.0);" for r, c in _CELLS)}
    for (var start = 0u; start < p.depth; start += 4u) {{
        stage(t, start, id);
        stage(t + 256u, start, id);
        workgroupBarrier();
        {_PRODUCTS}
        workgroupBarrier();
    }}
    let row = id.y * 128u + y;
    let column = id.x * 32u + x;
    {" ".join(f"store(row + {16 * r}u, column + {16 * c}u, s{r}{c});" for r, c in _CELLS)}
}}
"""


def launcher(
    code: str,
    uniforms: Sequence[float],
    arrays: Sequence[pywgsl.DeviceArray],
    workgroups: tuple[int, int],
    repeats: int,
) -> Callable[[], None]:
    """A function that submits one pass with so many dispatches."""
    gpu = arrays[0].device.wgpu
    data = b"".join(struct.pack("I" if isinstance(x, int) else "f", x) for x in uniforms)
    buffers = [gpu.create_buffer_with_data(data=data, usage="UNIFORM"), *(x.buffer for x in arrays)]
    stage = {"module": gpu.create_shader_module(code=code), "entry_point": "main"}
    pipeline = gpu.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": k, "resource": {"buffer": x}} for k, x in enumerate(buffers)]
    group = gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    def launch() -> None:
        encoder = gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        for _ in range(repeats):
            compute.dispatch_workgroups(*workgroups)
        compute.end()
        gpu.queue.submit([encoder.finish()])

    return launch
