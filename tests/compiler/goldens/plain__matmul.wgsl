// matmul, from plain.py

struct Params { a_columns: i32, b_rows: i32, b_columns: i32, out_columns: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let j = thread % params.out_columns;
    let i = thread / params.out_columns;
    for (var k = 0; k < params.b_rows; k++) {
        let out_index = i * params.out_columns + j;
        out[out_index] += a[i * params.a_columns + k] * b[k * params.b_columns + j];
    }
}
