// slope_range, from showcase.py
//
// Its steps, each with its arrays:
//     slope_range(image, partials)
//     slope_range_values(partials, result_lowest, result_highest)

const SOBEL = array(
    array<f32, 3>(-1.0, 0.0, 1.0), array<f32, 3>(-2.0, 0.0, 2.0), array<f32, 3>(-1.0, 0.0, 1.0),
);

struct SlopeRangeParams {
    image_columns: i32,
    column_count: i32,
    thread_count: i32,
    workgroup_count: i32,
}

@group(0) @binding(3) var<uniform> slope_range_params: SlopeRangeParams;
@group(0) @binding(1) var<storage, read> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> partials: array<f32>;
var<private> lowest = 0.0;
var<private> highest = 0.0;
var<workgroup> partial_min: array<f32, 256>;
var<workgroup> partial_max: array<f32, 256>;

fn from_bits(bits: u32) -> f32 {
    // WGSL has no way to write inf or NaN in a constant expression.
    return bitcast<f32>(bits);
}

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn iteration(thread: i32) {
    let params = slope_range_params;
    let column = thread % params.column_count;
    let row = thread / params.column_count;
    var slope = 0.0;
    for (var i = 0; i < 3; i++) {
        for (var j = 0; j < 3; j++) {
            slope += SOBEL[i][j] * image[(row + i) * params.image_columns + column + j];
        }
    }
    lowest = min(lowest, slope);
    highest = max(highest, slope);
}

fn reduce_workgroup_min(value: f32, local_id: i32) -> f32 {
    partial_min[local_id] = value;
    for (var level = 7; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial_min[local_id] = min(partial_min[local_id], partial_min[local_id + step]);
        }
    }
    return workgroupUniformLoad(&partial_min[0]);
}

fn leave_partial_min(row: i32, group: i32, value: f32, local_id: i32) {
    let params = slope_range_params;
    let total = reduce_workgroup_min(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

fn reduce_workgroup_max(value: f32, local_id: i32) -> f32 {
    partial_max[local_id] = value;
    for (var level = 7; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial_max[local_id] = max(partial_max[local_id], partial_max[local_id + step]);
        }
    }
    return workgroupUniformLoad(&partial_max[0]);
}

fn leave_partial_max(row: i32, group: i32, value: f32, local_id: i32) {
    let params = slope_range_params;
    let total = reduce_workgroup_max(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// showcase.py:104
@compute @workgroup_size(256)
fn slope_range(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = slope_range_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    lowest = from_bits(0x7F800000u);
    highest = from_bits(0xFF800000u);
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.thread_count, stride);
    for (var k = 0; k < rounds; k++) {
        iteration(first + k * stride);
    }
    leave_partial_min(0, group, lowest, local_id);
    leave_partial_max(1, group, highest, local_id);
}

struct SlopeRangeValuesParams { workgroup_count: i32, partials_shape1: i32 }

@group(0) @binding(7) var<uniform> slope_range_values_params: SlopeRangeValuesParams;
@group(0) @binding(4) var<storage, read> partials_in: array<f32>;
@group(0) @binding(5) var<storage, read_write> result_lowest: array<f32>;
@group(0) @binding(6) var<storage, read_write> result_highest: array<f32>;

fn finish_total_min(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = slope_range_values_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total = min(total, value);
    }
    return reduce_workgroup_min(total, local_id);
}

fn finish_total_max(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = slope_range_values_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total = max(total, value);
    }
    return reduce_workgroup_max(total, local_id);
}

// showcase.py:104
@compute @workgroup_size(256)
fn slope_range_values(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = slope_range_values_params;
    let local_id = i32(local_invocation_index);
    let lowest = finish_total_min(0, params.workgroup_count, from_bits(0x7F800000u), local_id);
    let highest = finish_total_max(1, params.workgroup_count, from_bits(0xFF800000u), local_id);
    if local_id == 0 {
        result_lowest[0] = lowest;
        result_highest[0] = highest;
    }
}
