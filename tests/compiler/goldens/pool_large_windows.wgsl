// pool_large_windows, from kernels.py
// For large windows: a workgroup adds up one.
// With with_padding=True, size=64
struct Params {
    down_size: i32,
    down_stride: i32,
    down_pad: i32,
    across_size: i32,
    across_stride: i32,
    across_pad: i32,
    divisor: f32,
    height: i32,
    width: i32,
    input_shape3: i32,
    out_shape1: i32,
    out_shape2: i32,
    out_shape3: i32,
    workgroup_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> partial: array<f32, 64>;

struct SpanResult { item_0: i32, item_1: i32 }

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(
    self_size: i32,
    self_stride: i32,
    self_pad: i32,
    position: i32,
    length: i32,
    margin: i32,
) -> SpanResult {
    let start = position * self_stride - self_pad;
    return SpanResult(max(start, -margin), min(start + self_size, length + margin));
}

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn reduce_workgroup(value: f32, local_index: u32) -> f32 {
    let thread = i32(local_index);
    partial[thread] = value;
    workgroupBarrier();
    if thread < 32 {
        partial[thread] += partial[thread + 32];
    }
    workgroupBarrier();
    if thread < 16 {
        partial[thread] += partial[thread + 16];
    }
    workgroupBarrier();
    if thread < 8 {
        partial[thread] += partial[thread + 8];
    }
    workgroupBarrier();
    if thread < 4 {
        partial[thread] += partial[thread + 4];
    }
    workgroupBarrier();
    if thread < 2 {
        partial[thread] += partial[thread + 2];
    }
    workgroupBarrier();
    if thread < 1 {
        partial[thread] += partial[thread + 1];
    }
    return workgroupUniformLoad(&partial[0]);
}

// The sum of `value` over the workgroup, in every thread.
fn workgroup_sum(value: f32, local_index: u32) -> f32 {
    return reduce_workgroup(value, local_index);
}

@compute @workgroup_size(64)
fn pool_large_windows(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let channel = group % params.out_shape3;
    let rest = group / params.out_shape3;
    let x = rest % params.out_shape2;
    let rest_1 = rest / params.out_shape2;
    let y = rest_1 % params.out_shape1;
    let plane = rest_1 / params.out_shape1;
    let span_result = span(params.down_size, params.down_stride, params.down_pad, y, params.height, 0);
    let top = span_result.item_0;
    let bottom = span_result.item_1;
    let span_result_1 = span(params.across_size, params.across_stride, params.across_pad, x, params.width, 0);
    let left = span_result_1.item_0;
    let right = span_result_1.item_1;
    let columns = max(right - left, 1);
    var total = 0.0;
    let product = (bottom - top) * columns;
    for (var k = i32(local_index); k < product; k = advance(k, product, 64)) {
        total += input[((plane * params.height + (top + k / columns)) * params.width + (left + k % columns)) * params.input_shape3 + channel];
    }
    let total_1 = workgroup_sum(total, local_index);
    if i32(local_index) == 0 {
        out[((plane * params.out_shape1 + y) * params.out_shape2 + x) * params.out_shape3 + channel] = total_1 / params.divisor;
    }
}
