// rms_norm, from new_operator.py
struct Params { rows: i32, columns: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read> weight: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> partial: array<f32, 64>;

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    workgroupBarrier();
    if local_id < 32 {
        partial[local_id] += partial[local_id + 32];
    }
    workgroupBarrier();
    if local_id < 16 {
        partial[local_id] += partial[local_id + 16];
    }
    workgroupBarrier();
    if local_id < 8 {
        partial[local_id] += partial[local_id + 8];
    }
    workgroupBarrier();
    if local_id < 4 {
        partial[local_id] += partial[local_id + 4];
    }
    workgroupBarrier();
    if local_id < 2 {
        partial[local_id] += partial[local_id + 2];
    }
    workgroupBarrier();
    if local_id < 1 {
        partial[local_id] += partial[local_id + 1];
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
    for (var column = local_id; column < params.columns; column += 64) {
        let x_value = x[row * params.columns + column];
        squares += x_value * x_value;
    }
    let workgroup_sum_result = workgroup_sum(squares, local_id);
    let scale = inverseSqrt(workgroup_sum_result / f32(params.columns) + 1e-6);
    for (var column = local_id; column < params.columns; column += 64) {
        let out_index = row * params.columns + column;
        out[out_index] = x[out_index] * scale * weight[column];
    }
}
