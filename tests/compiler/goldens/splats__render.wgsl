// render, from splats.py
struct Params { size: i32, splats_len: i32, shape1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> splats: array<f32>;
@group(0) @binding(2) var<storage, read_write> image: array<f32>;

// Each splat is painted over those before it.
fn colour_at(point: vec2f) -> vec3f {
    var colour = vec3f(0.0);
    for (var position = 0; position < params.splats_len; position++) {
        let splats_index = position * 9;
        let splat_centre = vec2f(splats[splats_index], splats[splats_index + 1]);
        let splats_index_1 = splats_index + 2;
        let splat_log_size = vec2f(splats[splats_index_1], splats[splats_index_1 + 1]);
        let splat_angle = splats[splats_index + 4];
        let splats_index_2 = splats_index + 5;
        let splat_colour =
            vec3f(splats[splats_index_2], splats[splats_index_2 + 1], splats[splats_index_2 + 2]);
        let splat_logit = splats[splats_index + 8];
        let gap = point - splat_centre;
        let cos_1 = cos(splat_angle);
        let sin_1 = sin(splat_angle);
        let own = vec2f(cos_1 * gap.x + sin_1 * gap.y, cos_1 * gap.y - sin_1 * gap.x)
            / exp(splat_log_size);
        if dot(own, own) < 16.0 {
            let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat_logit));
            colour += opacity * (splat_colour - colour);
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
    let colour_at_result = colour_at((vec2f(f32(x), f32(y)) + 0.5) / f32(params.size));
    let image_index = (y * params.shape1 + x) * 3;
    image[image_index] = colour_at_result.x;
    image[image_index + 1] = colour_at_result.y;
    image[image_index + 2] = colour_at_result.z;
}
