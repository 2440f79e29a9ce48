// rms_norm, from new_operator.py

const EPSILON = 1e-6;
const SIZE = 64;

struct Params { rows: i32, columns: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read> weight: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> partial: array<f32, 64>;

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    for (var level = 5; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial[local_id] += partial[local_id + step];
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

// The sum of `value` over the workgroup, in every thread.
fn workgroup_sum(value: f32, local_id: i32) -> f32 {
    return reduce_workgroup(value, local_id);
}

@compute @workgroup_size(64)
fn rms_norm(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.rows { return; }
    let local_id = i32(local_invocation_index);
    var squares = 0.0;
    for (var column = local_id; column < params.columns; column += SIZE) {
        let x_value = x[row * params.columns + column];
        squares += x_value * x_value;
    }
    let workgroup_sum_result = workgroup_sum(squares, local_id);
    let scale = inverseSqrt(workgroup_sum_result / f32(params.columns) + EPSILON);
    for (var column = local_id; column < params.columns; column += SIZE) {
        let out_index = row * params.columns + column;
        out[out_index] = x[out_index] * scale * weight[column];
    }
}
