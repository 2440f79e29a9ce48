// error, from splats.py
//
// Its steps, each with its arrays:
//     render(splats, image)
//     error(target, image, partials)
//     error_values(partials, result)

struct RenderParams { splats_len: i32, size: i32, image_shape1: i32, thread_count: i32 }

@group(0) @binding(3) var<uniform> render_params: RenderParams;
@group(0) @binding(1) var<storage, read> splats: array<f32>;
@group(0) @binding(2) var<storage, read_write> image: array<f32>;

// Each splat is painted over those before it.
fn colour_at(point: vec2f) -> vec3f {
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
        if dot(own, own) < 16.0 {
            let opacity = exp(-dot(own, own) / 2.0) / (1.0 + exp(-splat_logit));
            colour += opacity * (splat_colour - colour);
        }
    }
    return colour;
}

// splats.py:42
@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= render_params.thread_count { return; }
    let x = thread % render_params.size;
    let y = thread / render_params.size;
    let colour_at_result = colour_at((vec2f(f32(x), f32(y)) + 0.5) / f32(render_params.size));
    let image_index = (y * render_params.image_shape1 + x) * 3;
    image[image_index] = colour_at_result.x;
    image[image_index + 1] = colour_at_result.y;
    image[image_index + 2] = colour_at_result.z;
}

struct ErrorParams { target_shape1: i32, shape1: i32, thread_count: i32, workgroup_count: i32 }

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

fn iteration(thread: i32) {
    let x = thread % error_params.target_shape1;
    let y = thread / error_params.target_shape1;
    let image_index = (y * error_params.shape1 + x) * 3;
    let target_index = (y * error_params.target_shape1 + x) * 3;
    let gap = vec3f(image_in[image_index], image_in[image_index + 1], image_in[image_index + 2])
        - vec3f(target_[target_index], target_[target_index + 1], target_[target_index + 2]);
    total += dot(gap, gap);
}

fn add(a: f32, b: f32) -> f32 {
    return a + b;
}

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    workgroupBarrier();
    if local_id < 128 {
        partial[local_id] = add(partial[local_id], partial[local_id + 128]);
    }
    workgroupBarrier();
    if local_id < 64 {
        partial[local_id] = add(partial[local_id], partial[local_id + 64]);
    }
    workgroupBarrier();
    if local_id < 32 {
        partial[local_id] = add(partial[local_id], partial[local_id + 32]);
    }
    workgroupBarrier();
    if local_id < 16 {
        partial[local_id] = add(partial[local_id], partial[local_id + 16]);
    }
    workgroupBarrier();
    if local_id < 8 {
        partial[local_id] = add(partial[local_id], partial[local_id + 8]);
    }
    workgroupBarrier();
    if local_id < 4 {
        partial[local_id] = add(partial[local_id], partial[local_id + 4]);
    }
    workgroupBarrier();
    if local_id < 2 {
        partial[local_id] = add(partial[local_id], partial[local_id + 2]);
    }
    workgroupBarrier();
    if local_id < 1 {
        partial[local_id] = add(partial[local_id], partial[local_id + 1]);
    }
    return workgroupUniformLoad(&partial[0]);
}

fn leave_partial(row: i32, group: i32, value: f32, local_id: i32) {
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * error_params.workgroup_count + group] = total;
    }
}

// splats.py:50
@compute @workgroup_size(256)
fn error(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= error_params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    total = f32();
    let first = group * 256 + local_id;
    let stride = error_params.workgroup_count * 256;
    let rounds = rounds_from(first, error_params.thread_count, stride);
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

fn finish_total(row: i32, count: i32, total: f32, local_id: i32) -> f32 {
    var total_1 = total;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * error_values_params.partials_shape1 + group];
        total_1 = add(total_1, value);
    }
    return reduce_workgroup(total_1, local_id);
}

// splats.py:50
@compute @workgroup_size(256)
fn error_values(@builtin(local_invocation_index) local_invocation_index: u32) {
    let local_id = i32(local_invocation_index);
    let total = finish_total(0, error_values_params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        result[0] = total / error_values_params.product;
    }
}
