// fit, from splats.py
// Adam, on the floats of all fields alike.
//
// Its steps, each with its arrays:
//     for step in range(1, steps + 1):
//         render(splats, image)
//         error_backward(target, image, d_image)
//         render_backward(splats, d_splats, d_image)
//         fit(values, means, squares, slopes)

struct RenderParams { splats_len: i32, size: i32, thread_count: i32 }

@group(0) @binding(3) var<uniform> render_params: RenderParams;
@group(0) @binding(1) var<storage, read> splats: array<f32>;
@group(0) @binding(2) var<storage, read_write> image: array<f32>;

// splats.py:42
@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= render_params.thread_count { return; }
    let x = thread % render_params.size;
    let y = thread / render_params.size;
    let point = (vec2f(f32(x), f32(y)) + 0.5) / f32(render_params.size);
    var colour = vec3f(0.0);
    for (var position = 0; position < render_params.splats_len; position++) {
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
        var colour_1 = vec3f();
        if dot(own, own) < 16.0 {
            let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat_logit));
            colour_1 = colour + opacity * (splat_colour - colour);
        } else {
            colour_1 = colour;
        }
        colour = colour_1;
    }
    let image_index = (y * render_params.size + x) * 3;
    image[image_index] = colour.x;
    image[image_index + 1] = colour.y;
    image[image_index + 2] = colour.z;
}

struct ErrorBackwardParams {
    image_shape0: i32,
    target_shape1: i32,
    thread_count: i32,
    d_total: f32,
}

@group(0) @binding(7) var<uniform> error_backward_params: ErrorBackwardParams;
@group(0) @binding(4) var<storage, read> target_: array<f32>;
@group(0) @binding(5) var<storage, read> image_in: array<f32>;
@group(0) @binding(6) var<storage, read_write> d_image: array<f32>;

// splats.py:50
@compute @workgroup_size(256)
fn error_backward(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= error_backward_params.thread_count { return; }
    let x = thread % error_backward_params.target_shape1;
    let y = thread / error_backward_params.target_shape1;
    let offset = (y * error_backward_params.image_shape0 + x) * 3;
    let image_index = offset;
    let d_image_index = offset;
    let target_index = (y * error_backward_params.target_shape1 + x) * 3;
    let gap = vec3f(image_in[image_index], image_in[image_index + 1], image_in[image_index + 2])
        - vec3f(target_[target_index], target_[target_index + 1], target_[target_index + 2]);
    // Backward.
    let d_gap = error_backward_params.d_total * gap + error_backward_params.d_total * gap;
    let new_ = vec3f(d_image[d_image_index], d_image[d_image_index + 1], d_image[d_image_index + 2])
        + d_gap;
    d_image[d_image_index] = new_.x;
    d_image[d_image_index + 1] = new_.y;
    d_image[d_image_index + 2] = new_.z;
}

struct RenderBackwardParams { splats_len: i32, size: i32, thread_count: i32 }

@group(0) @binding(10) var<uniform> render_backward_params: RenderBackwardParams;
@group(0) @binding(8) var<storage, read_write> d_splats: array<atomic<u32>>;
@group(0) @binding(9) var<storage, read> d_image_in: array<f32>;

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn if_used(cotangent: vec3f, value: vec3f) -> vec3f {
    // What was computed and never used adds nothing, not even a NaN.
    let value_1 = vec3<bool>(cotangent.x == 0.0, cotangent.y == 0.0, cotangent.z == 0.0)
        & vec3<bool>(is_nan(value.x), is_nan(value.y), is_nan(value.z));
    return vec3f(
        select(value.x, 0.0, value_1.x),
        select(value.y, 0.0, value_1.y),
        select(value.z, 0.0, value_1.z),
    );
}

fn if_used_1(cotangent: f32, value: f32) -> f32 {
    // What was computed and never used adds nothing, not even a NaN.
    return select(value, 0.0, (cotangent == 0.0) & is_nan(value));
}

fn if_used_2(cotangent: f32, value: vec2f) -> vec2f {
    // What was computed and never used adds nothing, not even a NaN.
    let value_1 = vec2<bool>(cotangent == 0.0) & vec2<bool>(is_nan(value.x), is_nan(value.y));
    return vec2f(select(value.x, 0.0, value_1.x), select(value.y, 0.0, value_1.y));
}

fn if_used_3(cotangent: vec2f, value: vec2f) -> vec2f {
    // What was computed and never used adds nothing, not even a NaN.
    let value_1 = vec2<bool>(cotangent.x == 0.0, cotangent.y == 0.0)
        & vec2<bool>(is_nan(value.x), is_nan(value.y));
    return vec2f(select(value.x, 0.0, value_1.x), select(value.y, 0.0, value_1.y));
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&d_splats[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&d_splats[index], old, new_);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

// splats.py:42
@compute @workgroup_size(256)
fn render_backward(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= render_backward_params.thread_count { return; }
    let x = thread % render_backward_params.size;
    let y = thread / render_backward_params.size;
    let point = (vec2f(f32(x), f32(y)) + 0.5) / f32(render_backward_params.size);
    var colour = vec3f(0.0);
    let d_image_index = (y * render_backward_params.size + x) * 3;
    // Backward.
    var d_colour = vec3f(
        d_image_in[d_image_index], d_image_in[d_image_index + 1], d_image_in[d_image_index + 2],
    );
    var saved_colour = array<vec3f, 32>();
    saved_colour[0] = colour;
    for (var round = render_backward_params.splats_len - 1; round > -1; round--) {
        // Go on from the last checkpoint before this round.
        let first = select((round + 1) & round, 0, round == render_backward_params.splats_len - 1);
        let slot = countOneBits(first);
        colour = saved_colour[slot];
        for (var earlier = first; earlier < round; earlier++) {
            let splats_index = earlier * 9;
            let splat_centre = vec2f(splats[splats_index], splats[splats_index + 1]);
            let splats_index_1 = splats_index + 2;
            let splat_log_size = vec2f(splats[splats_index_1], splats[splats_index_1 + 1]);
            let splat_angle = splats[splats_index + 4];
            let splats_index_2 = splats_index + 5;
            let splat_colour = vec3f(
                splats[splats_index_2], splats[splats_index_2 + 1], splats[splats_index_2 + 2],
            );
            let splat_logit = splats[splats_index + 8];
            let gap = point - splat_centre;
            let cos_1 = cos(splat_angle);
            let sin_1 = sin(splat_angle);
            let own = vec2f(cos_1 * gap.x + sin_1 * gap.y, cos_1 * gap.y - sin_1 * gap.x)
                / exp(splat_log_size);
            var colour_1 = vec3f();
            if dot(own, own) < 16.0 {
                let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat_logit));
                colour_1 = colour + opacity * (splat_colour - colour);
            } else {
                colour_1 = colour;
            }
            colour = colour_1;
            let slot_1 = countOneBits(earlier + 1);
            saved_colour[slot_1] = colour;
        }
        let splats_index = round * 9;
        let d_splats_index = round * 9;
        let splat_centre = vec2f(splats[splats_index], splats[splats_index + 1]);
        let splats_index_3 = splats_index + 2;
        let d_splats_index_1 = d_splats_index + 2;
        let splat_log_size = vec2f(splats[splats_index_3], splats[splats_index_3 + 1]);
        let splat_angle = splats[splats_index + 4];
        let splats_index_4 = splats_index + 5;
        let d_splats_index_2 = d_splats_index + 5;
        let splat_colour =
            vec3f(splats[splats_index_4], splats[splats_index_4 + 1], splats[splats_index_4 + 2]);
        let splat_logit = splats[splats_index + 8];
        let gap = point - splat_centre;
        let cos_2 = cos(splat_angle);
        let sin_2 = sin(splat_angle);
        let gap_x = gap.x;
        let gap_y = gap.y;
        let gap_y_1 = gap.y;
        let gap_x_1 = gap.x;
        let exp_value = exp(splat_log_size);
        let own =
            vec2f(cos_2 * gap_x + sin_2 * gap_y, cos_2 * gap_y_1 - sin_2 * gap_x_1) / exp_value;
        let test = dot(own, own) < 16.0;
        var exp_value_1 = 0.0;
        var exp_value_2 = 0.0;
        var sum = 0.0;
        var opacity = 0.0;
        var difference = vec3f();
        var colour_2 = vec3f();
        if test {
            exp_value_1 = exp(-dot(own, own) / 2.0);
            exp_value_2 = exp(-splat_logit);
            sum = 1.0 + exp_value_2;
            opacity = exp_value_1 / sum;
            difference = splat_colour - colour;
            colour_2 = colour + opacity * difference;
        } else {
            colour_2 = colour;
        }
        colour = colour_2;
        var d_colour_1 = vec3f(0.0);
        var d_splat_colour = vec3f(0.0);
        var d_splat_logit = 0.0;
        var d_own = vec2f(0.0);
        if test {
            d_colour_1 += d_colour;
            let if_used_result = if_used(d_colour, d_colour * difference);
            let d_opacity = if_used_result.x + if_used_result.y + if_used_result.z;
            let if_used_result_1 = if_used(d_colour, d_colour * opacity);
            d_splat_colour += if_used_result_1;
            d_colour_1 += -if_used_result_1;
            let if_used_result_2 = if_used_1(d_opacity, d_opacity / sum);
            let if_used_result_3 = if_used_1(d_opacity, -d_opacity * opacity / sum);
            d_splat_logit += -if_used_1(if_used_result_3, if_used_result_3 * exp_value_2);
            let difference_1 = -(if_used_1(if_used_result_2, if_used_result_2 * exp_value_1) / 2.0);
            d_own += if_used_2(difference_1, difference_1 * own);
            d_own += if_used_2(difference_1, difference_1 * own);
        } else {
            d_colour_1 += d_colour;
        }
        let if_used_result = if_used_3(d_own, d_own / exp_value);
        let if_used_result_4 = if_used_3(d_own, -d_own * own / exp_value);
        let d_splat_log_size = if_used_3(if_used_result_4, if_used_result_4 * exp_value);
        let value = if_used_result.x;
        let value_1 = if_used_result.y;
        let difference_2 = -value_1;
        let d_sin =
            if_used_1(difference_2, difference_2 * gap_x_1) + if_used_1(value, value * gap_y);
        let d_cos = if_used_1(value_1, value_1 * gap_y_1) + if_used_1(value, value * gap_x);
        let d_gap = vec2f(
            if_used_1(difference_2, difference_2 * sin_2) + if_used_1(value, value * cos_2),
            if_used_1(value_1, value_1 * cos_2) + if_used_1(value, value * sin_2),
        );
        let d_splat_centre = -d_gap;
        atomic_add_f32(d_splats_index + 8, d_splat_logit);
        atomic_add_f32(d_splats_index_2, d_splat_colour.x);
        atomic_add_f32(d_splats_index_2 + 1, d_splat_colour.y);
        atomic_add_f32(d_splats_index_2 + 2, d_splat_colour.z);
        let d_splat_angle = if_used_1(d_sin, d_sin * cos(splat_angle))
            + if_used_1(d_cos, -d_cos * sin(splat_angle));
        atomic_add_f32(d_splats_index + 4, d_splat_angle);
        atomic_add_f32(d_splats_index_1, d_splat_log_size.x);
        atomic_add_f32(d_splats_index_1 + 1, d_splat_log_size.y);
        atomic_add_f32(d_splats_index, d_splat_centre.x);
        atomic_add_f32(d_splats_index + 1, d_splat_centre.y);
        d_colour = d_colour_1;
    }
}

struct FitParams { x_len: i32, rate: f32 }

@group(0) @binding(15) var<uniform> fit_params: FitParams;
@group(0) @binding(11) var<storage, read_write> values: array<f32>;
@group(0) @binding(12) var<storage, read_write> means: array<f32>;
@group(0) @binding(13) var<storage, read_write> squares: array<f32>;
@group(0) @binding(14) var<storage, read> slopes: array<f32>;

// splats.py:64
@compute @workgroup_size(256)
fn fit(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= fit_params.x_len { return; }
    means[i] += 0.1 * (slopes[i] - means[i]);
    let slopes_value = slopes[i];
    squares[i] += 0.01 * (slopes_value * slopes_value - squares[i]);
    values[i] -= fit_params.rate * means[i] / (sqrt(squares[i]) + 1e-9);
}
