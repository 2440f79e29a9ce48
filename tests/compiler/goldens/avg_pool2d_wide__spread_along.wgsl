// spread_along, from gradients.py
// For any window, along the middle axis alone: the mean of a window is a mean of means.
// With In=f32, Out=f32, with_padding=True, divisor=None

struct Params {
    axis_size: i32,
    axis_stride: i32,
    axis_pad: i32,
    windows: i32,
    grad_shape2: i32,
    length: i32,
    out_shape2: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

struct Axis { size: i32, stride: i32, pad: i32 }

struct ExistingWindowsResult { first: i32, stop: i32 }

struct SpanResult { start: i32, stop: i32 }

// The range of the windows that hold a pixel.
fn existing_windows(axis: Axis, pixel: i32, windows: i32) -> ExistingWindowsResult {
    let reach = max(pixel + axis.pad, 0);
    let stride = max(axis.stride, 1);
    var first = 0;
    if reach >= axis.size {
        first = max(reach - axis.size, 0) / stride + 1;
    }
    let stop = min(reach / stride + 1, windows);
    return ExistingWindowsResult(first, stop);
}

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

// The part of a window's gradient that each of its pixels gets, along one axis.
fn share(axis: Axis, window: i32, length: i32) -> f32 {
    return 1.0 / f32(max(count(axis, window, length), 1));
}

@compute @workgroup_size(256)
fn spread_along(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.out_shape2;
    let rest = thread / params.out_shape2;
    let pixel = rest % params.length;
    let outer = rest / params.length;
    var total = 0.0;
    let axis = Axis(params.axis_size, params.axis_stride, params.axis_pad);
    let existing_windows_result = existing_windows(axis, pixel, params.windows);
    for (
        var window = existing_windows_result.first; window < existing_windows_result.stop; window++
    ) {
        let weight = share(axis, window, params.length);
        total += grad[(outer * params.windows + window) * params.grad_shape2 + inner] * weight;
    }
    out[(outer * params.length + pixel) * params.out_shape2 + inner] = total;
}
