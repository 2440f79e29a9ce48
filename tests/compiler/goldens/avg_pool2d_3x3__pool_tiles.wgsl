// pool_tiles, from kernels.py
// For small windows. A thread makes `rows` elements of a column, and loads each input once.
// With In=vec4f, Out=vec4f, down=Axis(size=3, stride=1, pad=1), across=Axis(size=3, stride=1,
// pad=1), rows=4, with_padding=True, divisor=None
struct Params {
    height: i32,
    input_shape2: i32,
    out_height: i32,
    columns: i32,
    width: i32,
    tiles: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

struct SpanResult { start: i32, stop: i32 }

// The pixels at the offsets `wanted` from the element `origin`. Those outside are zero.
fn pixels_in_row(plane_start: i32, y: i32, origin: i32) -> array<f32, 6> {
    let x = origin - 1;
    var loaded = vec4f(0.0);
    let condition = 0 <= y && y < params.height;
    if condition && 0 <= x && x < params.input_shape2 {
        loaded = input[plane_start + y * params.input_shape2 + x];
    }
    var loaded_1 = vec4f(0.0);
    if condition && 0 <= origin && origin < params.input_shape2 {
        loaded_1 = input[plane_start + y * params.input_shape2 + origin];
    }
    let x_1 = origin + 1;
    var loaded_2 = vec4f(0.0);
    if condition && 0 <= x_1 && x_1 < params.input_shape2 {
        loaded_2 = input[plane_start + y * params.input_shape2 + x_1];
    }
    return array(loaded.w, loaded_1.x, loaded_1.y, loaded_1.z, loaded_1.w, loaded_2.x);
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

// Where the window starts and stops, counting at most `margin` of the padding.
fn span(position: i32, length: i32, margin: i32) -> SpanResult {
    let unclipped = position - 1;
    let stop = min(unclipped + 3, length + margin);
    return SpanResult(unclipped, stop);
}

fn count(position: i32, length: i32) -> i32 {
    let span_result = span(position, length, 1);
    let start = span_result.start;
    let stop = span_result.stop;
    return stop - start;
}

@compute @workgroup_size(256)
fn pool_tiles(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.columns;
    let rest = thread / params.columns;
    let tile = rest % params.tiles;
    let plane = rest / params.tiles;
    let top = tile * 4 - 1;
    let plane_start = plane * params.height * params.input_shape2;
    let sums_0 = sums_along_row(plane_start, top, column);
    let sums_1 = sums_along_row(plane_start, top + 1, column);
    let sums_2 = sums_along_row(plane_start, top + 2, column);
    let sums_3 = sums_along_row(plane_start, top + 3, column);
    let sums_4 = sums_along_row(plane_start, top + 4, column);
    let sums_5 = sums_along_row(plane_start, top + 5, column);
    let widths = vec4f(
        f32(count(column * 4, params.width)),
        f32(count(column * 4 + 1, params.width)),
        f32(count(column * 4 + 2, params.width)),
        f32(count(column * 4 + 3, params.width)),
    );
    let y = tile * 4;
    if y < params.out_height {
        let total = sums_0 + sums_1 + sums_2;
        let area = f32(count(y, params.height)) * widths;
        out[(plane * params.out_height + y) * params.columns + column] = total / area;
    }
    let y_1 = tile * 4 + 1;
    if y_1 < params.out_height {
        let total = sums_1 + sums_2 + sums_3;
        let area = f32(count(y_1, params.height)) * widths;
        out[(plane * params.out_height + y_1) * params.columns + column] = total / area;
    }
    let y_2 = tile * 4 + 2;
    if y_2 < params.out_height {
        let total = sums_2 + sums_3 + sums_4;
        let area = f32(count(y_2, params.height)) * widths;
        out[(plane * params.out_height + y_2) * params.columns + column] = total / area;
    }
    let y_3 = tile * 4 + 3;
    if y_3 < params.out_height {
        let total = sums_3 + sums_4 + sums_5;
        let area = f32(count(y_3, params.height)) * widths;
        out[(plane * params.out_height + y_3) * params.columns + column] = total / area;
    }
}
