// transform, from showcase.py

struct Params {
    by_matrix_0_x: f32,
    by_matrix_0_y: f32,
    by_matrix_1_x: f32,
    by_matrix_1_y: f32,
    by_offset_x: f32,
    by_offset_y: f32,
    points_len: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> points: array<vec2f>;

@compute @workgroup_size(256)
fn transform(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.points_len { return; }
    let by_matrix = mat2x2f(
        vec2f(params.by_matrix_0_x, params.by_matrix_0_y),
        vec2f(params.by_matrix_1_x, params.by_matrix_1_y),
    );
    let by_offset = vec2f(params.by_offset_x, params.by_offset_y);
    let sum = points[i] * by_matrix + by_offset.yx;
    let x = sum.x;
    let y = sum.y;
    points[i] = vec2f(clamp(x, -1.0, 1.0), y) * 2.0;
}
