// sample, from kernels.py
// A thread finds the taps of one point, and samples `together` channels there.
// With how=Sampling(mode='bilinear', padding='zeros', align_corners=False), together=2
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

struct TapsAtResult {
    item_0_index: i32,
    item_0_inside: bool,
    item_0_weight: f32,
    item_1_index: i32,
    item_1_inside: bool,
    item_1_weight: f32,
}

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size) - 0.5;
}

fn positions_of(point_start: i32, sizes_0: i32, sizes_1: i32) -> PositionsOfResult {
    // The grid lists x first, and the input has it last.
    return PositionsOfResult(pixel_position(grid[point_start + 1], sizes_0), pixel_position(grid[point_start], sizes_1));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn taps_at(position: f32, size: i32) -> TapsAtResult {
    let base = floor(position);
    let first = i32(select(clamp(base, -1000000000.0, 1000000000.0), -1000000000.0, is_nan(base)));
    let t = position - base;
    let indices_1 = first + 1;
    let weights_0 = 1.0 - t;
    return TapsAtResult(clamp(first, 0, size - 1), 0 <= first && first < size, weights_0, clamp(indices_1, 0, size - 1), 0 <= indices_1 && indices_1 < size, t);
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
    axes_0_0_inside: bool,
    axes_0_0_weight: f32,
    axes_0_1_index: i32,
    axes_0_1_inside: bool,
    axes_0_1_weight: f32,
    axes_1_0_index: i32,
    axes_1_0_inside: bool,
    axes_1_0_weight: f32,
    axes_1_1_index: i32,
    axes_1_1_inside: bool,
    axes_1_1_weight: f32,
) -> f32 {
    let row_start = plane_start + axes_0_0_index * params.sizes_1;
    let along = axes_1_0_weight * select(0.0, input[row_start + axes_1_0_index], axes_1_0_inside) + axes_1_1_weight * select(0.0, input[row_start + axes_1_1_index], axes_1_1_inside);
    let terms_0 = axes_0_0_weight * select(0.0, along, axes_0_0_inside);
    let row_start_1 = plane_start + axes_0_1_index * params.sizes_1;
    let along_1 = axes_1_0_weight * select(0.0, input[row_start_1 + axes_1_0_index], axes_1_0_inside) + axes_1_1_weight * select(0.0, input[row_start_1 + axes_1_1_index], axes_1_1_inside);
    let terms_1 = axes_0_1_weight * select(0.0, along_1, axes_0_1_inside);
    return terms_0 + terms_1;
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
    // All loads come before the first store, so that they are in flight together.
    let first = group * 2;
    let values_0 = interpolate((n * params.channels + min(first, params.channels - 1)) * params.sizes_0 * params.sizes_1, axes_0.item_0_index, axes_0.item_0_inside, axes_0.item_0_weight, axes_0.item_1_index, axes_0.item_1_inside, axes_0.item_1_weight, axes_1.item_0_index, axes_1.item_0_inside, axes_1.item_0_weight, axes_1.item_1_index, axes_1.item_1_inside, axes_1.item_1_weight);
    let values_1 = interpolate((n * params.channels + min(first + 1, params.channels - 1)) * params.sizes_0 * params.sizes_1, axes_0.item_0_index, axes_0.item_0_inside, axes_0.item_0_weight, axes_0.item_1_index, axes_0.item_1_inside, axes_0.item_1_weight, axes_1.item_0_index, axes_1.item_0_inside, axes_1.item_0_weight, axes_1.item_1_index, axes_1.item_1_inside, axes_1.item_1_weight);
    if first < params.channels {
        out[(n * params.out_shape1 + first) * params.out_shape2 + point] = bitcast<f32>(bitcast<u32>(values_0) | nan);
    }
    if first + 1 < params.channels {
        out[(n * params.out_shape1 + (first + 1)) * params.out_shape2 + point] = bitcast<f32>(bitcast<u32>(values_1) | nan);
    }
}
