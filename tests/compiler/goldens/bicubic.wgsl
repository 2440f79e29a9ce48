// sample, from kernels.py
// A thread finds the taps of one point, and samples `together` channels there.
// With how=Sampling(mode='bicubic', padding='reflection', align_corners=True), together=1
struct Params {
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    out_shape1: i32,
    out_shape2: i32,
    groups: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

struct PositionsOfResult { item_0: f32, item_1: f32 }

struct CubicWeightsResult { item_0: f32, item_1: f32, item_2: f32, item_3: f32 }

struct TapsAtResult {
    item_0_index: i32,
    item_0_weight: f32,
    item_1_index: i32,
    item_1_weight: f32,
    item_2_index: i32,
    item_2_weight: f32,
    item_3_index: i32,
    item_3_weight: f32,
}

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size - 1);
}

fn positions_of(point_start: i32, sizes_0: i32, sizes_1: i32) -> PositionsOfResult {
    // The grid lists x first, and the input has it last.
    return PositionsOfResult(pixel_position(grid[point_start + 1], sizes_0), pixel_position(grid[point_start], sizes_1));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn floor_div(a: i32, b: i32) -> i32 {
    // Signed division of negative numbers is wrong on some drivers, so this uses magnitudes.
    let size_a = u32(abs(a));
    let size_b = u32(abs(b));
    if (a < 0) != (b < 0) {
        return i32(0u - (size_a + size_b - 1u) / size_b);
    }
    return i32(size_a / size_b);
}

fn floor_mod(a: i32, b: i32) -> i32 {
    return a - floor_div(a, b) * b;
}

// Bicubic sampling pads each tap, not the position.
fn cubic_index(index: i32, size: i32) -> i32 {
    let period = max(2 * size - 2, 1);
    let phase = floor_mod(index, period);
    return min(phase, period - phase);
}

// Keys' kernel at the four pixels around a position that is `t` past the second.
fn cubic_weights(t: f32) -> CubicWeightsResult {
    let s = 1.0 - t;
    let near_0 = (1.25 * t - 2.25) * t * t + 1.0;
    let near_1 = (1.25 * s - 2.25) * s * s + 1.0;
    return CubicWeightsResult(-0.75 * t * s * s, near_0, near_1, -0.75 * s * t * t);
}

fn taps_at(position: f32, size: i32) -> TapsAtResult {
    let base = floor(position);
    let first = i32(select(clamp(base, -1000000000.0, 1000000000.0), -1000000000.0, is_nan(base)));
    let t = position - base;
    let indices_0 = cubic_index(first - 1, size);
    let indices_1 = cubic_index(first, size);
    let indices_2 = cubic_index(first + 1, size);
    let indices_3 = cubic_index(first + 2, size);
    let weights = cubic_weights(t);
    return TapsAtResult(clamp(indices_0, 0, size - 1), weights.item_0, clamp(indices_1, 0, size - 1), weights.item_1, clamp(indices_2, 0, size - 1), weights.item_2, clamp(indices_3, 0, size - 1), weights.item_3);
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions_0: f32, positions_1: f32) -> u32 {
    return u32(select(2143289344, 0, is_finite(positions_0) && is_finite(positions_1)));
}

fn interpolate(
    plane_start: i32,
    axes_0_0_index: i32,
    axes_0_0_weight: f32,
    axes_0_1_index: i32,
    axes_0_1_weight: f32,
    axes_0_2_index: i32,
    axes_0_2_weight: f32,
    axes_0_3_index: i32,
    axes_0_3_weight: f32,
    axes_1_0_index: i32,
    axes_1_0_weight: f32,
    axes_1_1_index: i32,
    axes_1_1_weight: f32,
    axes_1_2_index: i32,
    axes_1_2_weight: f32,
    axes_1_3_index: i32,
    axes_1_3_weight: f32,
) -> f32 {
    let row_start = plane_start + axes_0_0_index * params.sizes_1;
    let along = axes_1_0_weight * select(0.0, input[row_start + axes_1_0_index], true) + axes_1_1_weight * select(0.0, input[row_start + axes_1_1_index], true) + axes_1_2_weight * select(0.0, input[row_start + axes_1_2_index], true) + axes_1_3_weight * select(0.0, input[row_start + axes_1_3_index], true);
    let terms_0 = axes_0_0_weight * select(0.0, along, true);
    let row_start_1 = plane_start + axes_0_1_index * params.sizes_1;
    let along_1 = axes_1_0_weight * select(0.0, input[row_start_1 + axes_1_0_index], true) + axes_1_1_weight * select(0.0, input[row_start_1 + axes_1_1_index], true) + axes_1_2_weight * select(0.0, input[row_start_1 + axes_1_2_index], true) + axes_1_3_weight * select(0.0, input[row_start_1 + axes_1_3_index], true);
    let terms_1 = axes_0_1_weight * select(0.0, along_1, true);
    let row_start_2 = plane_start + axes_0_2_index * params.sizes_1;
    let along_2 = axes_1_0_weight * select(0.0, input[row_start_2 + axes_1_0_index], true) + axes_1_1_weight * select(0.0, input[row_start_2 + axes_1_1_index], true) + axes_1_2_weight * select(0.0, input[row_start_2 + axes_1_2_index], true) + axes_1_3_weight * select(0.0, input[row_start_2 + axes_1_3_index], true);
    let terms_2 = axes_0_2_weight * select(0.0, along_2, true);
    let row_start_3 = plane_start + axes_0_3_index * params.sizes_1;
    let along_3 = axes_1_0_weight * select(0.0, input[row_start_3 + axes_1_0_index], true) + axes_1_1_weight * select(0.0, input[row_start_3 + axes_1_1_index], true) + axes_1_2_weight * select(0.0, input[row_start_3 + axes_1_2_index], true) + axes_1_3_weight * select(0.0, input[row_start_3 + axes_1_3_index], true);
    let terms_3 = axes_0_3_weight * select(0.0, along_3, true);
    return terms_0 + terms_1 + terms_2 + terms_3;
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let rest = thread / params.grid_shape1;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, params.sizes_0, params.sizes_1);
    let axes_0 = taps_at(positions.item_0, params.sizes_0);
    let axes_1 = taps_at(positions.item_1, params.sizes_1);
    let nan = nan_bits(positions.item_0, positions.item_1);
    let values_0 = interpolate((n * params.channels + min(group, params.channels - 1)) * params.sizes_0 * params.sizes_1, axes_0.item_0_index, axes_0.item_0_weight, axes_0.item_1_index, axes_0.item_1_weight, axes_0.item_2_index, axes_0.item_2_weight, axes_0.item_3_index, axes_0.item_3_weight, axes_1.item_0_index, axes_1.item_0_weight, axes_1.item_1_index, axes_1.item_1_weight, axes_1.item_2_index, axes_1.item_2_weight, axes_1.item_3_index, axes_1.item_3_weight);
    if group < params.channels {
        out[(n * params.out_shape1 + group) * params.out_shape2 + point] = bitcast<f32>(bitcast<u32>(values_0) | nan);
    }
}
