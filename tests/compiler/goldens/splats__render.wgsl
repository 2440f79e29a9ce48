// render, from splats.py

struct Params { size: i32, splats_len: i32, columns: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> splats: array<f32>;
@group(0) @binding(2) var<storage, read_write> image: array<f32>;

struct Splat { centre: vec2f, log_size: vec2f, angle: f32, colour: vec3f, logit: f32 }

fn store_image(index: i32, value: vec3f) {
    let at = index * 3;
    image[at] = value.x;
    image[at + 1] = value.y;
    image[at + 2] = value.z;
}

fn load_splats(index: i32) -> Splat {
    let at = index * 9;
    let log_size_at = at + 2;
    let colour_at = at + 5;
    return Splat(
        vec2f(splats[at], splats[at + 1]),
        vec2f(splats[log_size_at], splats[log_size_at + 1]),
        splats[at + 4],
        vec3f(splats[colour_at], splats[colour_at + 1], splats[colour_at + 2]),
        splats[at + 8],
    );
}

// Each splat is painted over those before it.
fn colour_at(point: vec2f) -> vec3f {
    var colour = vec3f(0.0);
    for (var position = 0; position < params.splats_len; position++) {
        let splat = load_splats(position);
        let gap = point - splat.centre;
        let cos_ = cos(splat.angle);
        let sin_ = sin(splat.angle);
        let own =
            vec2f(cos_ * gap.x + sin_ * gap.y, cos_ * gap.y - sin_ * gap.x) / exp(splat.log_size);
        if dot(own, own) < 16.0 {
            let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat.logit));
            colour += opacity * (splat.colour - colour);
        }
    }
    return colour;
}

@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.size;
    let y = thread / params.size;
    store_image(
        y * params.columns + x, colour_at((vec2f(f32(x), f32(y)) + 0.5) / f32(params.size)),
    );
}
