// spread_windows, from gradients.py
// For a pixel that lies in few windows. The last axis is for channels that lie side by side.
// With T=f32, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1, pad=1),
// with_padding=False, divisor=None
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
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

struct WindowsOverResult { first: i32, item_1: i32 }

struct SpanResult { item_0: i32, item_1: i32 }

struct SharesResult {
    item_0_0: i32,
    item_0_1: bool,
    item_0_2: f32,
    item_1_0: i32,
    item_1_1: bool,
    item_1_2: f32,
    item_2_0: i32,
    item_2_1: bool,
    item_2_2: f32,
}

// The range of the windows that hold a pixel.
fn windows_over(pixel: i32, windows: i32) -> WindowsOverResult {
    let reach = pixel + 1;
    let first = select(max(reach - 3, 0) + 1, 0, reach < 3);
    return WindowsOverResult(first, min(reach + 1, windows));
}

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(position: i32, length: i32, margin: i32) -> SpanResult {
    let start = position - 1;
    return SpanResult(max(start, -margin), min(start + 3, length + margin));
}

fn count(position: i32, length: i32) -> i32 {
    let span_result = span(position, length, 0);
    let start = span_result.item_0;
    let stop = span_result.item_1;
    return stop - start;
}

// For each window that might hold a pixel: its index, whether it does, and its weight.
fn shares(pixel: i32, length: i32, windows: i32) -> SharesResult {
    let windows_over_result = windows_over(pixel, windows);
    let first = windows_over_result.first;
    let stop = windows_over_result.item_1;
    let indices_0 = max(min(first, windows - 1), 0);
    let indices_1 = max(min(first + 1, windows - 1), 0);
    let indices_2 = max(min(first + 2, windows - 1), 0);
    return SharesResult(indices_0, (first < stop), 1.0 / f32(count(indices_0, length)), indices_1, (first + 1 < stop), 1.0 / f32(count(indices_1, length)), indices_2, (first + 2 < stop), 1.0 / f32(count(indices_2, length)));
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
    let along_0 = shares(x, params.width, params.columns);
    let shares_result = shares(y, params.height, params.rows);
    let row = shares_result.item_0_0;
    let holds_y = shares_result.item_0_1;
    let row_weight = shares_result.item_0_2;
    let column = along_0.item_0_0;
    let holds_x = along_0.item_0_1;
    let column_weight = along_0.item_0_2;
    let term = grad[((plane * params.rows + row) * params.columns + column) * params.grad_shape3 + channel] * (row_weight * column_weight);
    var total = 0.0 + select(0.0, term, holds_y && holds_x);
    let column_1 = along_0.item_1_0;
    let holds_x_1 = along_0.item_1_1;
    let column_weight_1 = along_0.item_1_2;
    let term_1 = grad[((plane * params.rows + row) * params.columns + column_1) * params.grad_shape3 + channel] * (row_weight * column_weight_1);
    total += select(0.0, term_1, holds_y && holds_x_1);
    let column_2 = along_0.item_2_0;
    let holds_x_2 = along_0.item_2_1;
    let column_weight_2 = along_0.item_2_2;
    let term_2 = grad[((plane * params.rows + row) * params.columns + column_2) * params.grad_shape3 + channel] * (row_weight * column_weight_2);
    total += select(0.0, term_2, holds_y && holds_x_2);
    let row_1 = shares_result.item_1_0;
    let holds_y_1 = shares_result.item_1_1;
    let row_weight_1 = shares_result.item_1_2;
    let column_3 = along_0.item_0_0;
    let holds_x_3 = along_0.item_0_1;
    let column_weight_3 = along_0.item_0_2;
    let term_3 = grad[((plane * params.rows + row_1) * params.columns + column_3) * params.grad_shape3 + channel] * (row_weight_1 * column_weight_3);
    total += select(0.0, term_3, holds_y_1 && holds_x_3);
    let column_4 = along_0.item_1_0;
    let holds_x_4 = along_0.item_1_1;
    let column_weight_4 = along_0.item_1_2;
    let term_4 = grad[((plane * params.rows + row_1) * params.columns + column_4) * params.grad_shape3 + channel] * (row_weight_1 * column_weight_4);
    total += select(0.0, term_4, holds_y_1 && holds_x_4);
    let column_5 = along_0.item_2_0;
    let holds_x_5 = along_0.item_2_1;
    let column_weight_5 = along_0.item_2_2;
    let term_5 = grad[((plane * params.rows + row_1) * params.columns + column_5) * params.grad_shape3 + channel] * (row_weight_1 * column_weight_5);
    total += select(0.0, term_5, holds_y_1 && holds_x_5);
    let row_2 = shares_result.item_2_0;
    let holds_y_2 = shares_result.item_2_1;
    let row_weight_2 = shares_result.item_2_2;
    let column_6 = along_0.item_0_0;
    let holds_x_6 = along_0.item_0_1;
    let column_weight_6 = along_0.item_0_2;
    let term_6 = grad[((plane * params.rows + row_2) * params.columns + column_6) * params.grad_shape3 + channel] * (row_weight_2 * column_weight_6);
    total += select(0.0, term_6, holds_y_2 && holds_x_6);
    let column_7 = along_0.item_1_0;
    let holds_x_7 = along_0.item_1_1;
    let column_weight_7 = along_0.item_1_2;
    let term_7 = grad[((plane * params.rows + row_2) * params.columns + column_7) * params.grad_shape3 + channel] * (row_weight_2 * column_weight_7);
    total += select(0.0, term_7, holds_y_2 && holds_x_7);
    let column_8 = along_0.item_2_0;
    let holds_x_8 = along_0.item_2_1;
    let column_weight_8 = along_0.item_2_2;
    let term_8 = grad[((plane * params.rows + row_2) * params.columns + column_8) * params.grad_shape3 + channel] * (row_weight_2 * column_weight_8);
    total += select(0.0, term_8, holds_y_2 && holds_x_8);
    out[((plane * params.height + y) * params.width + x) * params.out_shape3 + channel] = total;
}
