// rms_norm_backward, from new_operator.py
// `grad_weight` has to start as zeros: every row adds to it.
struct Params {
    grad_shape1: i32,
    x_shape0: i32,
    x_shape1: i32,
    weight_len: i32,
    grad_x_shape1: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read> weight: array<f32>;
@group(0) @binding(4) var<storage, read_write> grad_x: array<f32>;
@group(0) @binding(5) var<storage, read_write> grad_weight: array<atomic<u32>>;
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

fn inverse_rms(row_start: i32, local_id: i32) -> f32 {
    var squares = 0.0;
    for (var column = local_id; column < params.x_shape1; column += 64) {
        let x_value = x[row_start + column];
        squares += x_value * x_value;
    }
    let workgroup_sum_result = workgroup_sum(squares, local_id);
    return inverseSqrt(workgroup_sum_result / f32(params.x_shape1) + 1e-6);
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&grad_weight[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&grad_weight[index], old, new_);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

@compute @workgroup_size(64)
fn rms_norm_backward(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.x_shape0 { return; }
    let local_id = i32(local_invocation_index);
    let scale = inverse_rms(row * params.x_shape1, local_id);
    var along = 0.0;
    for (var column = local_id; column < params.weight_len; column += 64) {
        along += grad[row * params.grad_shape1 + column] * weight[column]
            * x[row * params.x_shape1 + column];
    }
    let workgroup_sum_result = workgroup_sum(along, local_id);
    let shift = workgroup_sum_result * (scale * scale * scale) / f32(params.weight_len);
    for (var column = local_id; column < params.weight_len; column += 64) {
        let g = grad[row * params.grad_shape1 + column];
        let value = x[row * params.x_shape1 + column];
        grad_x[row * params.grad_x_shape1 + column] = g * weight[column] * scale - value * shift;
        atomic_add_f32(column, g * value * scale);
    }
}
