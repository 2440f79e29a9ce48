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

struct Splat { centre: vec2f, log_size: vec2f, angle: f32, colour: vec3f, logit: f32 }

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

fn store_image(index: i32, value: vec3f) {
    let at = index * 3;
    image[at] = value.x;
    image[at + 1] = value.y;
    image[at + 2] = value.z;
}

// splats.py:42
@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = render_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.size;
    let y = thread / params.size;
    let point = (vec2f(f32(x), f32(y)) + 0.5) / f32(params.size);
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
    store_image(y * params.size + x, colour);
}

struct ErrorBackwardParams { image_rows: i32, target_columns: i32, thread_count: i32, d_total: f32 }

@group(0) @binding(7) var<uniform> error_backward_params: ErrorBackwardParams;
@group(0) @binding(4) var<storage, read> target_: array<f32>;
@group(0) @binding(5) var<storage, read> image_in: array<f32>;
@group(0) @binding(6) var<storage, read_write> d_image: array<f32>;

fn load_image(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(image_in[at], image_in[at + 1], image_in[at + 2]);
}

fn load_target(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(target_[at], target_[at + 1], target_[at + 2]);
}

fn store_d_image(index: i32, value: vec3f) {
    let at = index * 3;
    d_image[at] = value.x;
    d_image[at + 1] = value.y;
    d_image[at + 2] = value.z;
}

fn load_d_image(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(d_image[at], d_image[at + 1], d_image[at + 2]);
}

// splats.py:50
@compute @workgroup_size(256)
fn error_backward(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let params = error_backward_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.target_columns;
    let y = thread / params.target_columns;
    let offset = y * params.image_rows + x;
    let gap = load_image(offset) - load_target(y * params.target_columns + x);
    // Backward.
    let d_gap = params.d_total * gap + params.d_total * gap;
    store_d_image(offset, load_d_image(offset) + d_gap);
}

struct RenderBackwardParams { splats_len: i32, size: i32, thread_count: i32 }

@group(0) @binding(10) var<uniform> render_backward_params: RenderBackwardParams;
@group(0) @binding(8) var<storage, read_write> d_splats: array<atomic<u32>>;
@group(0) @binding(9) var<storage, read> d_image_in: array<f32>;

fn load_d_image_in(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(d_image_in[at], d_image_in[at + 1], d_image_in[at + 2]);
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn if_used_vec3f(cotangent: vec3f, value: vec3f) -> vec3f {
    // What was computed and never used adds nothing, not even a NaN.
    let other_value = vec3<bool>(cotangent.x == 0.0, cotangent.y == 0.0, cotangent.z == 0.0)
        & vec3<bool>(is_nan(value.x), is_nan(value.y), is_nan(value.z));
    return vec3f(
        select(value.x, 0.0, other_value.x),
        select(value.y, 0.0, other_value.y),
        select(value.z, 0.0, other_value.z),
    );
}

fn if_used_f32(cotangent: f32, value: f32) -> f32 {
    // What was computed and never used adds nothing, not even a NaN.
    return select(value, 0.0, (cotangent == 0.0) & is_nan(value));
}

fn if_used_f32_vec2f(cotangent: f32, value: vec2f) -> vec2f {
    // What was computed and never used adds nothing, not even a NaN.
    let other_value = vec2<bool>(cotangent == 0.0) & vec2<bool>(is_nan(value.x), is_nan(value.y));
    return vec2f(select(value.x, 0.0, other_value.x), select(value.y, 0.0, other_value.y));
}

fn if_used_vec2f(cotangent: vec2f, value: vec2f) -> vec2f {
    // What was computed and never used adds nothing, not even a NaN.
    let other_value = vec2<bool>(cotangent.x == 0.0, cotangent.y == 0.0)
        & vec2<bool>(is_nan(value.x), is_nan(value.y));
    return vec2f(select(value.x, 0.0, other_value.x), select(value.y, 0.0, other_value.y));
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&d_splats[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&d_splats[index], old, wanted);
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
    let params = render_backward_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.size;
    let y = thread / params.size;
    let point = (vec2f(f32(x), f32(y)) + 0.5) / f32(params.size);
    var colour = vec3f(0.0);
    // Backward.
    var d_colour = load_d_image_in(y * params.size + x);
    var saved_colour = array<vec3f, 32>();
    saved_colour[0] = colour;
    for (var round = params.splats_len - 1; round > -1; round--) {
        // Go on from the last checkpoint before this round.
        let first = select((round + 1) & round, 0, round == params.splats_len - 1);
        var slot = countOneBits(first);
        colour = saved_colour[slot];
        for (var earlier = first; earlier < round; earlier++) {
            let splat = load_splats(earlier);
            let gap = point - splat.centre;
            let cos_ = cos(splat.angle);
            let sin_ = sin(splat.angle);
            let own = vec2f(cos_ * gap.x + sin_ * gap.y, cos_ * gap.y - sin_ * gap.x)
                / exp(splat.log_size);
            if dot(own, own) < 16.0 {
                let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat.logit));
                colour += opacity * (splat.colour - colour);
            }
            slot = countOneBits(earlier + 1);
            saved_colour[slot] = colour;
        }
        let d_splats_index = round * 9;
        let splat = load_splats(round);
        let other_d_splats_index = d_splats_index + 2;
        let d_splats_index_1 = d_splats_index + 5;
        let gap = point - splat.centre;
        let cos_ = cos(splat.angle);
        let sin_ = sin(splat.angle);
        let gap_x = gap.x;
        let gap_y = gap.y;
        let other_gap_y = gap.y;
        let other_gap_x = gap.x;
        let exp_value = exp(splat.log_size);
        let own =
            vec2f(cos_ * gap_x + sin_ * gap_y, cos_ * other_gap_y - sin_ * other_gap_x) / exp_value;
        let test = dot(own, own) < 16.0;
        var other_exp_value = 0.0;
        var exp_value_1 = 0.0;
        var sum = 0.0;
        var opacity = 0.0;
        var difference = vec3f();
        if test {
            other_exp_value = exp(-dot(own, own) / 2.0);
            exp_value_1 = exp(-splat.logit);
            sum = 1.0 + exp_value_1;
            opacity = other_exp_value / sum;
            difference = splat.colour - colour;
            colour += opacity * difference;
        }
        var new_d_colour = vec3f(0.0);
        var d_splat_colour = vec3f(0.0);
        var d_splat_logit = 0.0;
        var d_own = vec2f(0.0);
        if test {
            new_d_colour += d_colour;
            var if_used_result = if_used_vec3f(d_colour, d_colour * difference);
            let d_opacity = if_used_result.x + if_used_result.y + if_used_result.z;
            if_used_result = if_used_vec3f(d_colour, d_colour * opacity);
            d_splat_colour += if_used_result;
            new_d_colour -= if_used_result;
            let other_if_used_result = if_used_f32(d_opacity, d_opacity / sum);
            let if_used_result_1 = if_used_f32(d_opacity, -d_opacity * opacity / sum);
            d_splat_logit -= if_used_f32(if_used_result_1, if_used_result_1 * exp_value_1);
            let other_difference =
                -(if_used_f32(other_if_used_result, other_if_used_result * other_exp_value) / 2.0);
            d_own += if_used_f32_vec2f(other_difference, other_difference * own);
            d_own += if_used_f32_vec2f(other_difference, other_difference * own);
        } else {
            new_d_colour += d_colour;
        }
        let if_used_result = if_used_vec2f(d_own, d_own / exp_value);
        let other_if_used_result = if_used_vec2f(d_own, -d_own * own / exp_value);
        let d_splat_log_size =
            if_used_vec2f(other_if_used_result, other_if_used_result * exp_value);
        let value = if_used_result.x;
        let other_value = if_used_result.y;
        let other_difference = -other_value;
        let d_sin = if_used_f32(other_difference, other_difference * other_gap_x)
            + if_used_f32(value, value * gap_y);
        let d_cos =
            if_used_f32(other_value, other_value * other_gap_y) + if_used_f32(value, value * gap_x);
        let d_gap = vec2f(
            if_used_f32(other_difference, other_difference * sin_)
                + if_used_f32(value, value * cos_),
            if_used_f32(other_value, other_value * cos_) + if_used_f32(value, value * sin_),
        );
        let d_splat_centre = -d_gap;
        atomic_add_f32(d_splats_index + 8, d_splat_logit);
        atomic_add_f32(d_splats_index_1, d_splat_colour.x);
        atomic_add_f32(d_splats_index_1 + 1, d_splat_colour.y);
        atomic_add_f32(d_splats_index_1 + 2, d_splat_colour.z);
        let d_splat_angle = if_used_f32(d_sin, d_sin * cos(splat.angle))
            + if_used_f32(d_cos, -d_cos * sin(splat.angle));
        atomic_add_f32(d_splats_index + 4, d_splat_angle);
        atomic_add_f32(other_d_splats_index, d_splat_log_size.x);
        atomic_add_f32(other_d_splats_index + 1, d_splat_log_size.y);
        atomic_add_f32(d_splats_index, d_splat_centre.x);
        atomic_add_f32(d_splats_index + 1, d_splat_centre.y);
        d_colour = new_d_colour;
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
    let params = fit_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.x_len { return; }
    means[i] += 0.1 * (slopes[i] - means[i]);
    let slopes_value = slopes[i];
    squares[i] += 0.01 * (slopes_value * slopes_value - squares[i]);
    values[i] -= params.rate * means[i] / (sqrt(squares[i]) + 1e-9);
}
