// spread_tiles, from gradients.py
// For small windows. A thread makes `rows` elements of a column, and loads each window once.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1,
// pad=1), rows=4, with_padding=True, divisor=None

const DOWN_STRIDE = 1;
const ROWS = 4;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    height: i32,
    columns: i32,
    width: i32,
    tiles: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

struct SpanResult { start: i32, stop: i32 }

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(position: i32, length: i32, margin: i32) -> SpanResult {
    let unclipped = position - 1;
    let start = max(unclipped, -margin);
    let stop = min(unclipped + 3, length + margin);
    return SpanResult(start, stop);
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

// The pixels at the offsets `wanted` from the element `origin`. Those outside are zero.
fn pixels_in_row(plane_start: i32, y: i32, origin: i32) -> array<f32, 6> {
    var x = origin - 1;
    var loaded = vec4f(0.0);
    let condition = 0 <= y && y < params.grad_shape1;
    if condition && 0 <= x && x < params.grad_shape2 {
        loaded = grad[plane_start + y * params.grad_shape2 + x];
    }
    var new_loaded = vec4f(0.0);
    if condition && 0 <= origin && origin < params.grad_shape2 {
        new_loaded = grad[plane_start + y * params.grad_shape2 + origin];
    }
    x = origin + 1;
    var loaded_1 = vec4f(0.0);
    if condition && 0 <= x && x < params.grad_shape2 {
        loaded_1 = grad[plane_start + y * params.grad_shape2 + x];
    }
    return array(loaded.w, new_loaded.x, new_loaded.y, new_loaded.z, new_loaded.w, loaded_1.x);
}

// What one row of windows gives to each of `count` neighbouring pixels.
fn spread_row(plane_start: i32, row: i32, column: i32, shares: array<f32, 6>) -> vec4f {
    let grads = pixels_in_row(plane_start, row, column);
    var parts = array<f32, 6>();
    for (var k = 0; k < 6; k++) {
        parts[k] = grads[k] * shares[k];
    }
    return vec4f(
        parts[0] + parts[1] + parts[2],
        parts[1] + parts[2] + parts[3],
        parts[2] + parts[3] + parts[4],
        parts[3] + parts[4] + parts[5],
    );
}

@compute @workgroup_size(256)
fn spread_tiles(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.columns;
    let rest = thread / params.columns;
    let tile = rest % params.tiles;
    let plane = rest / params.tiles;
    let top = tile * (ROWS / DOWN_STRIDE);
    let left = column * 4;
    var shares = array<f32, 6>();
    for (var k = -1; k < 5; k++) {
        shares[k + 1] = share(left + k, params.width);
    }
    var parts = array<vec4f, 6>();
    for (var k = -1; k < 5; k++) {
        parts[k + 1] =
            spread_row(plane * params.grad_shape1 * params.grad_shape2, top + k, column, shares)
            * share(top + k, params.height);
    }
    for (var r = 0; r < ROWS; r++) {
        let y = tile * ROWS + r;
        if y < params.height {
            let total = parts[r] + parts[r + 1] + parts[r + 2];
            out[(plane * params.height + y) * params.columns + column] = total;
        }
    }
}
