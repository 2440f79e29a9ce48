// pool_large_windows, from kernels.py
// For large windows: a workgroup adds up one.
// With In=f32, Out=f32, with_padding=True, divisor=None, size=64

const SIZE = 64;

struct Params {
    down_size: i32,
    down_stride: i32,
    down_pad: i32,
    across_size: i32,
    across_stride: i32,
    across_pad: i32,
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

struct Axis { size: i32, stride: i32, pad: i32 }

struct SpanResult { start: i32, stop: i32 }

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(self_: Axis, position: i32, length: i32, margin: i32) -> SpanResult {
    let unclipped = position * self_.stride - self_.pad;
    let start = max(unclipped, -margin);
    let stop = min(unclipped + self_.size, length + margin);
    return SpanResult(start, stop);
}

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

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

fn count(self_: Axis, position: i32, length: i32) -> i32 {
    let span_result = span(self_, position, length, self_.pad);
    let start = span_result.start;
    let stop = span_result.stop;
    return stop - start;
}

@compute @workgroup_size(64)
fn pool_large_windows(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    let channel = group % params.out_shape3;
    var rest = group / params.out_shape3;
    let x = rest % params.out_shape2;
    rest /= params.out_shape2;
    let y = rest % params.out_shape1;
    let plane = rest / params.out_shape1;
    let self_ = Axis(params.down_size, params.down_stride, params.down_pad);
    var span_result = span(self_, y, params.height, 0);
    let top = span_result.start;
    let bottom = span_result.stop;
    let new_self = Axis(params.across_size, params.across_stride, params.across_pad);
    span_result = span(new_self, x, params.width, 0);
    let left = span_result.start;
    let right = span_result.stop;
    let columns = max(right - left, 1);
    let pixels = (bottom - top) * columns;
    var total = 0.0;
    for (var k = local_id; k < pixels; k = advance(k, pixels, SIZE)) {
        total += input[
            ((plane * params.height + top + k / columns) * params.width + left + k % columns)
                * params.input_shape3 + channel
        ];
    }
    total = workgroup_sum(total, local_id);
    if local_id == 0 {
        let area = f32(count(self_, y, params.height)) * f32(count(new_self, x, params.width));
        out[
            ((plane * params.out_shape1 + y) * params.out_shape2 + x) * params.out_shape3 + channel
        ] = total / area;
    }
}
