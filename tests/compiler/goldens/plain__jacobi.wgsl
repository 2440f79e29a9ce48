// jacobi, from plain.py

struct Params { height: i32, width: i32, out_columns: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> u: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn jacobi(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.width;
    let y = thread / params.width;
    if 0 < y && y < params.height - 1 && 0 < x && x < params.width - 1 {
        out[y * params.out_columns + x] = (
            u[(y - 1) * params.width + x] + u[(y + 1) * params.width + x]
                + u[y * params.width + x - 1] + u[y * params.width + x + 1]
        ) / 4.0;
    }
}
