// error, from splats.py
//
// Its steps, each with its arrays:
//     render(splats, image)
//     error(target, image, partials)
//     error_values(partials, result)

struct RenderParams { splats_len: i32, size: i32, image_columns: i32, thread_count: i32 }

@group(0) @binding(3) var<uniform> render_params: RenderParams;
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
    let params = render_params;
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

// splats.py:42
@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = render_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.size;
    let y = thread / params.size;
    store_image(
        y * params.image_columns + x, colour_at((vec2f(f32(x), f32(y)) + 0.5) / f32(params.size)),
    );
}

struct ErrorParams { target_columns: i32, columns: i32, thread_count: i32, workgroup_count: i32 }

@group(0) @binding(7) var<uniform> error_params: ErrorParams;
@group(0) @binding(4) var<storage, read> target_: array<f32>;
@group(0) @binding(5) var<storage, read> image_in: array<f32>;
@group(0) @binding(6) var<storage, read_write> partials: array<f32>;
var<private> total = 0.0;
var<workgroup> partial: array<f32, 256>;

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn load_image(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(image_in[at], image_in[at + 1], image_in[at + 2]);
}

fn load_target(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(target_[at], target_[at + 1], target_[at + 2]);
}

fn iteration(thread: i32) {
    let params = error_params;
    let x = thread % params.target_columns;
    let y = thread / params.target_columns;
    let gap = load_image(y * params.columns + x) - load_target(y * params.target_columns + x);
    total += dot(gap, gap);
}

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    for (var level = 7; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial[local_id] += partial[local_id + step];
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

fn leave_partial(row: i32, group: i32, value: f32, local_id: i32) {
    let params = error_params;
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// splats.py:50
@compute @workgroup_size(256)
fn error(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = error_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    total = 0.0;
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.thread_count, stride);
    let whole = rounds & -4;
    for (var k = 0; k < whole; k = advance(k, whole, 4)) {
        iteration(first + k * stride);
        iteration(first + (k + 1) * stride);
        iteration(first + (k + 2) * stride);
        iteration(first + (k + 3) * stride);
    }
    for (var k = whole; k < rounds; k++) {
        iteration(first + k * stride);
    }
    leave_partial(0, group, total, local_id);
}

struct ErrorValuesParams { workgroup_count: i32, partials_shape1: i32, product: f32 }

@group(0) @binding(10) var<uniform> error_values_params: ErrorValuesParams;
@group(0) @binding(8) var<storage, read> partials_in: array<f32>;
@group(0) @binding(9) var<storage, read_write> result: array<f32>;

fn finish_total(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = error_values_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total += value;
    }
    return reduce_workgroup(total, local_id);
}

// splats.py:50
@compute @workgroup_size(256)
fn error_values(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = error_values_params;
    let local_id = i32(local_invocation_index);
    let total = finish_total(0, params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        result[0] = total / params.product;
    }
}
