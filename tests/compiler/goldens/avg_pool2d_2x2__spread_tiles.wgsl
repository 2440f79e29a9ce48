// spread_tiles, from gradients.py
// For small windows. A thread makes `rows` elements of a column, and loads each window once.
// With In=vec2f, Out=vec4f, down=Axis(size=2, stride=2, pad=0), across=Axis(size=2, stride=2,
// pad=0), rows=4, with_padding=True

const DOWN_STRIDE = 2;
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
@group(0) @binding(1) var<storage, read> grad: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

// The pixels at the offsets `wanted` from the element `origin`. Those outside are zero.
fn pixels_in_row(plane_start: i32, y: i32, origin: i32) -> array<f32, 2> {
    var loaded = vec2f(0.0);
    if 0 <= y && y < params.grad_shape1 && 0 <= origin && origin < params.grad_shape2 {
        loaded = grad[plane_start + y * params.grad_shape2 + origin];
    }
    return array(loaded.x, loaded.y);
}

// What one row of windows gives to each of `count` neighbouring pixels.
fn spread_row(plane_start: i32, row: i32, column: i32) -> vec4f {
    let grads = pixels_in_row(plane_start, row, column);
    return vec4f(grads[0], grads[0], grads[1], grads[1]);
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
    var parts = array<vec4f, 2>();
    for (var k = 0; k < 2; k++) {
        parts[k] = spread_row(plane * params.grad_shape1 * params.grad_shape2, top + k, column);
    }
    for (var k = 0; k < 2; k++) {
        for (var j = 0; j < 2; j++) {
            let y = tile * ROWS + k * 2 + j;
            if y < params.height {
                out[(plane * params.height + y) * params.columns + column] =
                    parts[k] / params.divisor;
            }
        }
    }
}
