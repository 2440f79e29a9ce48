// swirl, from live_warp.py
// Scalar arguments are frozen by the export, so what the page changes comes in an array.
struct Params { height: i32, width: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> controls: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> grid: array<vec2f>;

@compute @workgroup_size(256)
fn swirl(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.width;
    let y = thread / params.width;
    let controls_value = controls[0];
    let centre_x = controls_value.x;
    let centre_y = controls_value.y;
    let twist = controls_value.z;
    let radius = controls_value.w;
    let centre = vec2f(centre_x, centre_y);
    let gap = vec2f(f32(2 * x + 1) / f32(params.width), f32(2 * y + 1) / f32(params.height)) - 1.0
        - centre;
    let angle = twist * exp(-dot(gap, gap) / (radius * radius));
    let cos_1 = cos(angle);
    let sin_1 = sin(angle);
    grid[y * params.width + x] =
        centre + vec2f(cos_1 * gap.x - sin_1 * gap.y, sin_1 * gap.x + cos_1 * gap.y);
}
