// spread_tiles, from gradients.py
// For small windows. A thread makes `rows` elements of a column, and loads each window once.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1,
// pad=1), rows=4, with_padding=True, divisor=None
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
    let x = origin - 1;
    var loaded = vec4f(0.0);
    let condition = 0 <= y && y < params.grad_shape1;
    if condition && 0 <= x && x < params.grad_shape2 {
        loaded = grad[plane_start + y * params.grad_shape2 + x];
    }
    var loaded_1 = vec4f(0.0);
    if condition && 0 <= origin && origin < params.grad_shape2 {
        loaded_1 = grad[plane_start + y * params.grad_shape2 + origin];
    }
    let x_1 = origin + 1;
    var loaded_2 = vec4f(0.0);
    if condition && 0 <= x_1 && x_1 < params.grad_shape2 {
        loaded_2 = grad[plane_start + y * params.grad_shape2 + x_1];
    }
    return array(loaded.w, loaded_1.x, loaded_1.y, loaded_1.z, loaded_1.w, loaded_2.x);
}

// What one row of windows gives to each of `count` neighbouring pixels.
fn spread_row(plane_start: i32, row: i32, column: i32, shares: array<f32, 6>) -> vec4f {
    let grads = pixels_in_row(plane_start, row, column);
    let parts_0 = grads[0] * shares[0];
    let parts_1 = grads[1] * shares[1];
    let parts_2 = grads[2] * shares[2];
    let parts_3 = grads[3] * shares[3];
    let parts_4 = grads[4] * shares[4];
    let parts_5 = grads[5] * shares[5];
    return vec4f(
        parts_0 + parts_1 + parts_2,
        parts_1 + parts_2 + parts_3,
        parts_2 + parts_3 + parts_4,
        parts_3 + parts_4 + parts_5,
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
    let top = tile * 4;
    let left = column * 4;
    let shares_0 = share(left - 1, params.width);
    let shares_1 = share(left, params.width);
    let shares_2 = share(left + 1, params.width);
    let shares_3 = share(left + 2, params.width);
    let shares_4 = share(left + 3, params.width);
    let shares_5 = share(left + 4, params.width);
    let plane_start = plane * params.grad_shape1 * params.grad_shape2;
    let shares = array(shares_0, shares_1, shares_2, shares_3, shares_4, shares_5);
    let parts_0 = spread_row(plane_start, top - 1, column, shares) * share(top - 1, params.height);
    let parts_1 = spread_row(plane_start, top, column, shares) * share(top, params.height);
    let parts_2 = spread_row(plane_start, top + 1, column, shares) * share(top + 1, params.height);
    let parts_3 = spread_row(plane_start, top + 2, column, shares) * share(top + 2, params.height);
    let parts_4 = spread_row(plane_start, top + 3, column, shares) * share(top + 3, params.height);
    let parts_5 = spread_row(plane_start, top + 4, column, shares) * share(top + 4, params.height);
    let y = tile * 4;
    if y < params.height {
        let total = parts_0 + parts_1 + parts_2;
        out[(plane * params.height + y) * params.columns + column] = total;
    }
    let y_1 = tile * 4 + 1;
    if y_1 < params.height {
        let total = parts_1 + parts_2 + parts_3;
        out[(plane * params.height + y_1) * params.columns + column] = total;
    }
    let y_2 = tile * 4 + 2;
    if y_2 < params.height {
        let total = parts_2 + parts_3 + parts_4;
        out[(plane * params.height + y_2) * params.columns + column] = total;
    }
    let y_3 = tile * 4 + 3;
    if y_3 < params.height {
        let total = parts_3 + parts_4 + parts_5;
        out[(plane * params.height + y_3) * params.columns + column] = total;
    }
}
