// pool_windows, from kernels.py
// For any window: a thread adds up one. The last axis is for channels that lie side by side.
// With In=vec4f, Out=vec4f, with_padding=True, divisor=None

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
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

struct Axis { size: i32, stride: i32, pad: i32 }

struct SpanResult { start: i32, stop: i32 }

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(self_: Axis, position: i32, length: i32, margin: i32) -> SpanResult {
    let unclipped = position * self_.stride - self_.pad;
    let start = max(unclipped, -margin);
    let stop = min(unclipped + self_.size, length + margin);
    return SpanResult(start, stop);
}

fn count(self_: Axis, position: i32, length: i32) -> i32 {
    let span_result = span(self_, position, length, self_.pad);
    let start = span_result.start;
    let stop = span_result.stop;
    return stop - start;
}

@compute @workgroup_size(256)
fn pool_windows(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let channel = thread % params.out_shape3;
    var rest = thread / params.out_shape3;
    let x = rest % params.out_shape2;
    rest /= params.out_shape2;
    let y = rest % params.out_shape1;
    let plane = rest / params.out_shape1;
    var total = vec4f(0.0);
    let self_ = Axis(params.down_size, params.down_stride, params.down_pad);
    let span_result = span(self_, y, params.height, 0);
    let new_self = Axis(params.across_size, params.across_stride, params.across_pad);
    for (var row = span_result.start; row < span_result.stop; row++) {
        let other_span_result = span(new_self, x, params.width, 0);
        for (var column = other_span_result.start; column < other_span_result.stop; column++) {
            total += input[
                ((plane * params.height + row) * params.width + column) * params.input_shape3
                    + channel
            ];
        }
    }
    let area = f32(count(self_, y, params.height)) * f32(count(new_self, x, params.width));
    let mean = total / area;
    out[((plane * params.out_shape1 + y) * params.out_shape2 + x) * params.out_shape3 + channel] =
        mean;
}
