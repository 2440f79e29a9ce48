// pool_tiles, from kernels.py
// For small windows. A thread makes `rows` elements of a column, and loads each input once.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1,
// pad=1), rows=4, with_padding=True

const DOWN_PAD = 1;
const DOWN_SIZE = 3;
const DOWN_STRIDE = 1;
const ROWS = 4;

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
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

// The pixels at the offsets `wanted` from the element `origin`. Those outside are zero.
fn pixels_in_row(plane_start: i32, y: i32, origin: i32) -> array<f32, 6> {
    var x = origin - 1;
    var loaded = vec4f(0.0);
    let condition = 0 <= y && y < params.height;
    if condition && 0 <= x && x < params.input_shape2 {
        loaded = input[plane_start + y * params.input_shape2 + x];
    }
    var new_loaded = vec4f(0.0);
    if condition && 0 <= origin && origin < params.input_shape2 {
        new_loaded = input[plane_start + y * params.input_shape2 + origin];
    }
    x = origin + 1;
    var loaded_1 = vec4f(0.0);
    if condition && 0 <= x && x < params.input_shape2 {
        loaded_1 = input[plane_start + y * params.input_shape2 + x];
    }
    return array(loaded.w, new_loaded.x, new_loaded.y, new_loaded.z, new_loaded.w, loaded_1.x);
}

// What row `y` adds to each of `count` neighbouring windows.
fn sums_along_row(plane_start: i32, y: i32, column: i32) -> vec4f {
    let pixels = pixels_in_row(plane_start, y, column);
    return vec4f(
        pixels[0] + pixels[1] + pixels[2],
        pixels[1] + pixels[2] + pixels[3],
        pixels[2] + pixels[3] + pixels[4],
        pixels[3] + pixels[4] + pixels[5],
    );
}

@compute @workgroup_size(256)
fn pool_tiles(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.columns;
    let rest = thread / params.columns;
    let tile = rest % params.tiles;
    let plane = rest / params.tiles;
    let top = tile * ROWS - DOWN_PAD;
    var sums = array<vec4f, 6>();
    for (var k = 0; k < (ROWS - 1) * DOWN_STRIDE + DOWN_SIZE; k++) {
        sums[k] = sums_along_row(plane * params.height * params.input_shape2, top + k, column);
    }
    for (var r = 0; r < ROWS; r++) {
        let y = tile * ROWS + r;
        if y < params.out_height {
            let total = sums[r] + sums[r + 1] + sums[r + 2];
            out[(plane * params.out_height + y) * params.columns + column] = total / params.divisor;
        }
    }
}
