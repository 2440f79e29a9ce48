// spread_tiles, from gradients.py
// For small windows. A thread makes `rows` elements of a column, and loads each window once.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1,
// pad=1), rows=4, with_padding=True

const DOWN_STRIDE = 1;
const ROWS = 4;

struct Params {
    divisor: f32,
    grad_shape1: i32,
    grad_shape2: i32,
    height: i32,
    columns: i32,
    tiles: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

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
fn spread_row(plane_start: i32, row: i32, column: i32) -> vec4f {
    let grads = pixels_in_row(plane_start, row, column);
    return vec4f(
        grads[0] + grads[1] + grads[2],
        grads[1] + grads[2] + grads[3],
        grads[2] + grads[3] + grads[4],
        grads[3] + grads[4] + grads[5],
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
    var parts = array<vec4f, 6>();
    for (var k = -1; k < 5; k++) {
        parts[k + 1] = spread_row(plane * params.grad_shape1 * params.grad_shape2, top + k, column);
    }
    for (var r = 0; r < ROWS; r++) {
        let y = tile * ROWS + r;
        if y < params.height {
            let total = parts[r] + parts[r + 1] + parts[r + 2];
            out[(plane * params.height + y) * params.columns + column] = total / params.divisor;
        }
    }
}
