// mandelbrot, from mandelbrot.py
// Count the steps until each point's orbit leaves the circle of radius 2.
struct Params {
    centre_x: f32,
    centre_y: f32,
    height: i32,
    width: i32,
    pixel: f32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> steps: array<i32>;

@compute @workgroup_size(256)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let centre = vec2f(params.centre_x, params.centre_y);
    let x = thread % params.width;
    let y = thread / params.width;
    let c = centre
        + params.pixel * vec2f(f32(x) - f32(params.width) / 2.0, f32(y) - f32(params.height) / 2.0);
    var z = vec2f(0.0);
    var count = 0;
    while count < 200 && dot(z, z) <= 4.0 {
        z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        count += 1;
    }
    steps[y * params.width + x] = count;
}
