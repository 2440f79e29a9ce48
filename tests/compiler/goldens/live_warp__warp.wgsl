// warp, from live_warp.py
// Twists a picture around a point, and gives it as floats from 0 to 1.
//
// Its steps, each with its arrays:
//     divide(picture, result)
//     swirl(grid)
//     in_lanes(last, points, samples), which has shaders of its own

struct DivideParams { width: i32, input_shape1: i32, thread_count: i32 }

@group(0) @binding(3) var<uniform> divide_params: DivideParams;
@group(0) @binding(1) var<storage, read> picture: array<u32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

fn load_u8(index: i32) -> i32 {
    return i32((picture[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

// live_warp.py:34
@compute @workgroup_size(256)
fn divide(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = divide_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let rest = thread / params.input_shape1;
    let point = array(rest / params.width, rest % params.width, thread % params.input_shape1);
    let result_index = (point[0] * params.width + point[1]) * params.input_shape1 + point[2];
    result[result_index] = f32(load_u8(result_index)) / 255.0;
}

struct SwirlParams {
    centre_x: f32,
    centre_y: f32,
    twist: f32,
    radius: f32,
    height: i32,
    width: i32,
    thread_count: i32,
    stretch_x: f32,
    stretch_y: f32,
}

@group(0) @binding(5) var<uniform> swirl_params: SwirlParams;
@group(0) @binding(4) var<storage, read_write> grid: array<f32>;

// live_warp.py:20
@compute @workgroup_size(256)
fn swirl(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = swirl_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let centre = vec2f(params.centre_x, params.centre_y);
    let stretch = vec2f(params.stretch_x, params.stretch_y);
    let x = thread % params.width;
    let y = thread / params.width;
    let gap = (
        vec2f(f32(2 * x + 1) / f32(params.width), f32(2 * y + 1) / f32(params.height)) - 1.0
            - centre
    ) * stretch;
    let angle = params.twist * exp(-dot(gap, gap) / (params.radius * params.radius));
    let cos_ = cos(angle);
    let sin_ = sin(angle);
    let point = centre + vec2f(cos_ * gap.x - sin_ * gap.y, sin_ * gap.x + cos_ * gap.y) / stretch;
    let grid_index = (y * params.width + x) * 2;
    grid[grid_index] = point.x;
    grid[grid_index + 1] = point.y;
}
