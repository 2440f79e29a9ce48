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

struct WindowsAtResult { item_0: i32, item_1: bool, item_2: f32 }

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
    let indices_0 = max(min(first, windows - 1), 0);
    let indices_1 = max(min(first + 1, windows - 1), 0);
    return array(
        WindowsAtResult(indices_0, (first < stop), share(indices_0, length)),
        WindowsAtResult(indices_1, (first + 1 < stop), share(indices_1, length)),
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
    let rest = thread / params.out_shape3;
    let x = rest % params.width;
    let rest_1 = rest / params.width;
    let y = rest_1 % params.height;
    let plane = rest_1 / params.height;
    let along = windows_at(x, params.width, params.columns);
    let windows_at_result = windows_at(y, params.height, params.rows);
    let row = windows_at_result[0].item_0;
    let holds_y = windows_at_result[0].item_1;
    let row_share = windows_at_result[0].item_2;
    let column = along[0].item_0;
    let holds_x = along[0].item_1;
    let column_share = along[0].item_2;
    let grad_offset = (plane * params.rows + row) * params.columns;
    let term =
        grad[(grad_offset + column) * params.grad_shape3 + channel] * (row_share * column_share);
    var total = vec4f(0.0) + select(vec4f(0.0), term, holds_y && holds_x);
    let column_1 = along[1].item_0;
    let holds_x_1 = along[1].item_1;
    let column_share_1 = along[1].item_2;
    let term_1 = grad[(grad_offset + column_1) * params.grad_shape3 + channel]
        * (row_share * column_share_1);
    total += select(vec4f(0.0), term_1, holds_y && holds_x_1);
    let row_1 = windows_at_result[1].item_0;
    let holds_y_1 = windows_at_result[1].item_1;
    let row_share_1 = windows_at_result[1].item_2;
    let column_2 = along[0].item_0;
    let holds_x_2 = along[0].item_1;
    let column_share_2 = along[0].item_2;
    let grad_offset_1 = (plane * params.rows + row_1) * params.columns;
    let term_2 = grad[(grad_offset_1 + column_2) * params.grad_shape3 + channel]
        * (row_share_1 * column_share_2);
    total += select(vec4f(0.0), term_2, holds_y_1 && holds_x_2);
    let column_3 = along[1].item_0;
    let holds_x_3 = along[1].item_1;
    let column_share_3 = along[1].item_2;
    let term_3 = grad[(grad_offset_1 + column_3) * params.grad_shape3 + channel]
        * (row_share_1 * column_share_3);
    total += select(vec4f(0.0), term_3, holds_y_1 && holds_x_3);
    out[((plane * params.height + y) * params.width + x) * params.out_shape3 + channel] = total;
}
