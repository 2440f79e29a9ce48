// mandelbrot, from mandelbrot.py
// Count the steps until each point's orbit leaves the circle of radius 2.

const LIMIT = 200;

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

fn complex_product(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

@compute @workgroup_size(256)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let centre = vec2f(params.centre_x, params.centre_y);
    let x = thread % params.width;
    let y = thread / params.width;
    let sum = centre
        + params.pixel * vec2f(f32(x) - f32(params.width) / 2.0, f32(y) - f32(params.height) / 2.0);
    let c = sum;
    var z = vec2f(0.0);
    var count = 0;
    loop {
        var test = false;
        if count < LIMIT {
            let real_value = z.x;
            let imag_value = z.y;
            test = real_value * real_value + imag_value * imag_value <= 4.0;
        }
        if !test { break; }
        z = complex_product(z, z) + c;
        count += 1;
    }
    steps[y * params.width + x] = count;
}
