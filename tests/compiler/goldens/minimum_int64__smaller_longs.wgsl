// smaller_longs, from kernels.py
// An int64 is its low word, which has no sign, and its high word.
struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec2i>;
@group(0) @binding(2) var<storage, read> b: array<vec2i>;
@group(0) @binding(3) var<storage, read_write> out: array<vec2i>;

@compute @workgroup_size(256)
fn smaller_longs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let point_0 = i32(id.y * groups.x * 256u + id.x);
    if point_0 >= params.out_len { return; }
    let x = a[point_0];
    let y = b[point_0];
    let first = x.y < y.y || (x.y == y.y && u32(x.x) < u32(y.x));
    out[point_0] = select(y, x, first);
}
