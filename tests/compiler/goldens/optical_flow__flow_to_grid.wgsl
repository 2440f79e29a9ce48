// flow_to_grid, from optical_flow.py
// From how far each pixel moved to where `grid_sample` finds it, between -1 and 1.
struct Params { width: i32, grid_shape1: i32, scale_x: f32, scale_y: f32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> flow: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> grid: array<vec2f>;

@compute @workgroup_size(256)
fn flow_to_grid(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let scale = vec2f(params.scale_x, params.scale_y);
    let x = thread % params.width;
    let y = thread / params.width;
    grid[y * params.grid_shape1 + x] =
        (vec2f(f32(x), f32(y)) + flow[y * params.width + x]) * scale - 1.0;
}
