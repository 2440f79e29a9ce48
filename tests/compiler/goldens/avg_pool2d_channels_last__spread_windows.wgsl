// spread_windows, from gradients.py
// For a pixel that lies in few windows. The last axis is for channels that lie side by side.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=2, pad=1), across=Axis(size=3, stride=2,
// pad=1), with_padding=True, divisor=None

struct Params {
    rows: i32,
    columns: i32,
    grad_shape3: i32,
    height: i32,
    width: i32,
    out_shape3: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

struct ExistingWindowsResult { first: i32, stop: i32 }

struct SpanResult { start: i32, stop: i32 }

struct WindowsAtResult { first: i32, second: bool, third: f32 }

// The range of the windows that hold a pixel.
fn existing_windows(pixel: i32, windows: i32) -> ExistingWindowsResult {
    let reach = pixel + 1;
    var first = 0;
    if reach >= 3 {
        first = (reach - 3) / 2 + 1;
    }
    let stop = min(reach / 2 + 1, windows);
    return ExistingWindowsResult(first, stop);
}

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(position: i32, length: i32, margin: i32) -> SpanResult {
    let unclipped = position * 2 - 1;
    let stop = min(unclipped + 3, length + margin);
    return SpanResult(unclipped, stop);
}

fn count(position: i32, length: i32) -> i32 {
    let span_result = span(position, length, 1);
    let start = span_result.start;
    let stop = span_result.stop;
    return stop - start;
}

// The part of a window's gradient that each of its pixels gets, along one axis.
fn share(window: i32, length: i32) -> f32 {
    return 1.0 / f32(max(count(window, length), 1));
}

// For each window that might hold a pixel: its index, whether it does, and its share.
fn windows_at(pixel: i32, length: i32, windows: i32) -> array<WindowsAtResult, 2> {
    let existing_windows_result = existing_windows(pixel, windows);
    let first = existing_windows_result.first;
    let stop = existing_windows_result.stop;
    var indices = array<i32, 2>();
    for (var k = 0; k < 2; k++) {
        indices[k] = max(min(first + k, windows - 1), 0);
    }
    return array(
        WindowsAtResult(indices[0], (first < stop), share(indices[0], length)),
        WindowsAtResult(indices[1], (first + 1 < stop), share(indices[1], length)),
    );
}

@compute @workgroup_size(256)
fn spread_windows(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let channel = thread % params.out_shape3;
    var rest = thread / params.out_shape3;
    let x = rest % params.width;
    rest /= params.width;
    let y = rest % params.height;
    let plane = rest / params.height;
    let along = windows_at(x, params.width, params.columns);
    let windows_at_result = windows_at(y, params.height, params.rows);
    var total = vec4f(0.0);
    for (var j = 0; j < 2; j++) {
        let row = windows_at_result[j].first;
        let holds_y = windows_at_result[j].second;
        let row_share = windows_at_result[j].third;
        for (var k = 0; k < 2; k++) {
            let column = along[k].first;
            let holds_x = along[k].second;
            let column_share = along[k].third;
            let term = grad[
                ((plane * params.rows + row) * params.columns + column) * params.grad_shape3
                    + channel
            ] * (row_share * column_share);
            total += select(vec4f(0.0), term, holds_y && holds_x);
        }
    }
    out[((plane * params.height + y) * params.width + x) * params.out_shape3 + channel] = total;
}
