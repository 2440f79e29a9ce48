// julia, from demo.py
// Colour each pixel by how soon its orbit escapes.

struct Params { c_x: f32, c_y: f32, limit: i32, height: i32, width: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> image: array<f32>;

@compute @workgroup_size(256)
fn julia(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let c = vec2f(params.c_x, params.c_y);
    let x = thread % params.width;
    let y = thread / params.width;
    var z = 3.0 * vec2f(f32(x) / f32(params.width) - 0.5, f32(y) / f32(params.height) - 0.5);
    var steps = 0;
    while steps < params.limit && dot(z, z) < 16.0 {
        z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        steps += 1;
    }
    for (var channel = 0; channel < 3; channel++) {
        image[(channel * params.height + y) * params.width + x] =
            0.5 + 0.5 * cos(3.0 + 0.12 * f32(steps) + 0.7 * f32(channel));
    }
}
