// softmax, from softmax.py
// With size=32

struct Params { rows: i32, columns: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> partial_nan_maximum: array<f32, 32>;
var<workgroup> partial: array<f32, 32>;

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn float_order(x: f32) -> i32 {
    // Integers that sort as the floats do.
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 0x7FFFFFFF);
}

fn nan_maximum(a: f32, b: f32) -> f32 {
    // The choice is made on the bits, because max() would drop a NaN.
    let take_a = is_nan(a) || (!is_nan(b) && float_order(a) > float_order(b));
    return bitcast<f32>(select(bitcast<u32>(b), bitcast<u32>(a), take_a));
}

fn reduce_workgroup_nan_maximum(value: f32, local_id: i32) -> f32 {
    partial_nan_maximum[local_id] = value;
    for (var level = 4; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial_nan_maximum[local_id] =
                nan_maximum(partial_nan_maximum[local_id], partial_nan_maximum[local_id + step]);
        }
    }
    return workgroupUniformLoad(&partial_nan_maximum[0]);
}

// The greatest `value` in the workgroup, in every thread. A NaN wins.
fn workgroup_max(value: f32, local_id: i32) -> f32 {
    return reduce_workgroup_nan_maximum(value, local_id);
}

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    for (var level = 4; level >= 0; level--) {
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

@compute @workgroup_size(32)
fn softmax(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.rows { return; }
    let local_id = i32(local_invocation_index);
    var largest = x[row * params.columns];
    for (var column = local_id; column < params.columns; column += 32) {
        largest = max(largest, x[row * params.columns + column]);
    }
    let peak = workgroup_max(largest, local_id);
    var partial = 0.0;
    for (var column = local_id; column < params.columns; column += 32) {
        partial += exp(x[row * params.columns + column] - peak);
    }
    let total = workgroup_sum(partial, local_id);
    for (var column = local_id; column < params.columns; column += 32) {
        let out_index = row * params.columns + column;
        out[out_index] = exp(x[out_index] - peak) / total;
    }
}
