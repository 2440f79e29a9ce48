// flow_to_grid, from optical_flow.py
// From how far each pixel moved to where `grid_sample` finds it, between -1 and 1.

struct Params { width: i32, scale_x: f32, scale_y: f32, thread_count: i32 }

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
    let grid_index = y * params.width + x;
    grid[grid_index] = (vec2f(f32(x), f32(y)) + flow[grid_index]) * scale - 1.0;
}
