// matmul, from plain.py
struct Params { a_shape1: i32, b_shape0: i32, b_shape1: i32, out_shape1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let j = thread % params.out_shape1;
    let i = thread / params.out_shape1;
    for (var k = 0; k < params.b_shape0; k++) {
        let out_index = i * params.out_shape1 + j;
        out[out_index] += a[i * params.a_shape1 + k] * b[k * params.b_shape1 + j];
    }
}
