// pool_tiles, from kernels.py
// For small windows. A thread makes `rows` elements of a column, and loads each input once.
// With In=vec4f, Out=vec2f, down=Axis(size=2, stride=2, pad=0), across=Axis(size=2, stride=2,
// pad=0), rows=2, with_padding=True

const DOWN_SIZE = 2;
const DOWN_STRIDE = 2;
const ROWS = 2;

struct Params {
    divisor: f32,
    height: i32,
    input_shape2: i32,
    out_height: i32,
    columns: i32,
    tiles: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec2f>;

// The pixels at the offsets `wanted` from the element `origin`. Those outside are zero.
fn pixels_in_row(plane_start: i32, y: i32, origin: i32) -> array<f32, 4> {
    var loaded = vec4f(0.0);
    if 0 <= y && y < params.height && 0 <= origin && origin < params.input_shape2 {
        loaded = input[plane_start + y * params.input_shape2 + origin];
    }
    return array(loaded.x, loaded.y, loaded.z, loaded.w);
}

// What row `y` adds to each of `count` neighbouring windows.
fn sums_along_row(plane_start: i32, y: i32, column: i32) -> vec2f {
    let pixels = pixels_in_row(plane_start, y, column);
    return vec2f(pixels[0] + pixels[1], pixels[2] + pixels[3]);
}

@compute @workgroup_size(256)
fn pool_tiles(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.columns;
    let rest = thread / params.columns;
    let tile = rest % params.tiles;
    let plane = rest / params.tiles;
    let top = tile * ROWS * DOWN_STRIDE;
    var sums = array<vec2f, 4>();
    for (var k = 0; k < (ROWS - 1) * DOWN_STRIDE + DOWN_SIZE; k++) {
        sums[k] = sums_along_row(plane * params.height * params.input_shape2, top + k, column);
    }
    for (var r = 0; r < ROWS; r++) {
        let y = tile * ROWS + r;
        if y < params.out_height {
            let total = sums[r * 2] + sums[r * 2 + 1];
            out[(plane * params.out_height + y) * params.columns + column] = total / params.divisor;
        }
    }
}
