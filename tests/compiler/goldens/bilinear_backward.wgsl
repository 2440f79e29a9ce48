// sample_backward, from kernels.py
// A thread takes one point of `together` channels. `grad_grid` has a part for each group.
// With how=Sampling(mode='bilinear', padding='border', align_corners=True), together=16
struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    grad_input_shape1: i32,
    grad_input_shape2: i32,
    grad_input_shape3: i32,
    grad_grid_shape1: i32,
    grad_grid_shape2: i32,
    grad_grid_shape3: i32,
    groups: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> input: array<f32>;
@group(0) @binding(3) var<storage, read> grid: array<f32>;
@group(0) @binding(4) var<storage, read_write> grad_input: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> grad_grid: array<f32>;

struct PositionsOfResult { item_0: f32, item_1: f32 }

struct TapsAtResult {
    item_0_index: i32,
    item_0_inside: bool,
    item_0_weight: f32,
    item_1_index: i32,
    item_1_inside: bool,
    item_1_weight: f32,
}

struct SlopesAtResult { item_0: f32, scale: f32 }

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

// Move a position that lies outside onto the pixels.
fn padded_position(position: f32, size: i32) -> f32 {
    return select(clamp(position, 0.0, f32(size) - 1.0), 0.0, is_nan(position));
}

fn taps_at(position: f32, size: i32) -> TapsAtResult {
    let position_1 = padded_position(position, size);
    let base = floor(position_1);
    let first = i32(select(clamp(base, -1000000000.0, 1000000000.0), -1000000000.0, is_nan(base)));
    let t = position_1 - base;
    let indices_1 = first + 1;
    let weights_0 = 1.0 - t;
    return TapsAtResult(clamp(first, 0, size - 1), 0 <= first && first < size, weights_0, clamp(indices_1, 0, size - 1), 0 <= indices_1 && indices_1 < size, t);
}

// The derivative of `padded_position`.
fn padding_slope(position: f32, size: i32) -> f32 {
    let padded = padded_position(position, size);
    return select(0.0, 1.0, 0.0 < padded && padded < f32(size) - 1.0);
}

// The derivatives of the taps' weights by the grid's coordinate.
fn slopes_at(position: f32, size: i32) -> SlopesAtResult {
    var scale = 0.5 * f32(size - 1);
    scale *= padding_slope(position, size);
    return SlopesAtResult(-scale, scale);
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

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&grad_input[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&grad_input[index], old, new_);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

fn scatter(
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
    grad: f32,
) {
    if axes_0_0_inside && axes_1_0_inside {
        let weight = axes_0_0_weight * axes_1_0_weight;
        atomic_add_f32(plane_start + (axes_0_0_index * params.grad_input_shape3 + axes_1_0_index), grad * weight);
    }
    if axes_0_0_inside && axes_1_1_inside {
        let weight = axes_0_0_weight * axes_1_1_weight;
        atomic_add_f32(plane_start + (axes_0_0_index * params.grad_input_shape3 + axes_1_1_index), grad * weight);
    }
    if axes_0_1_inside && axes_1_0_inside {
        let weight = axes_0_1_weight * axes_1_0_weight;
        atomic_add_f32(plane_start + (axes_0_1_index * params.grad_input_shape3 + axes_1_0_index), grad * weight);
    }
    if axes_0_1_inside && axes_1_1_inside {
        let weight = axes_0_1_weight * axes_1_1_weight;
        atomic_add_f32(plane_start + (axes_0_1_index * params.grad_input_shape3 + axes_1_1_index), grad * weight);
    }
}

@compute @workgroup_size(256)
fn sample_backward(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let rest = thread / params.grid_shape1;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, params.sizes_0, params.sizes_1);
    let axes_0 = taps_at(positions.item_0, params.sizes_0);
    let axes_1 = taps_at(positions.item_1, params.sizes_1);
    // The derivative along an axis is a sample with slopes for that axis's weights.
    let slopes_0 = slopes_at(positions.item_0, params.sizes_0);
    let slopes_1 = slopes_at(positions.item_1, params.sizes_1);
    var totals_0 = 0.0;
    var totals_1 = 0.0;
    let min_value = min((group + 1) * 16, params.channels);
    for (var channel = group * 16; channel < min_value; channel++) {
        let g = grad[(n * params.grad_shape1 + channel) * params.grad_shape2 + point];
        let plane_start = (n * params.channels + channel) * params.sizes_0 * params.sizes_1;
        totals_0 += g * interpolate(plane_start, axes_0.item_0_index, axes_0.item_0_inside, slopes_0.item_0, axes_0.item_1_index, axes_0.item_1_inside, slopes_0.scale, axes_1.item_0_index, axes_1.item_0_inside, axes_1.item_0_weight, axes_1.item_1_index, axes_1.item_1_inside, axes_1.item_1_weight);
        totals_1 += g * interpolate(plane_start, axes_0.item_0_index, axes_0.item_0_inside, axes_0.item_0_weight, axes_0.item_1_index, axes_0.item_1_inside, axes_0.item_1_weight, axes_1.item_0_index, axes_1.item_0_inside, slopes_1.item_0, axes_1.item_1_index, axes_1.item_1_inside, slopes_1.scale);
        scatter((n * params.grad_input_shape1 + channel) * params.grad_input_shape2 * params.grad_input_shape3, axes_0.item_0_index, axes_0.item_0_inside, axes_0.item_0_weight, axes_0.item_1_index, axes_0.item_1_inside, axes_0.item_1_weight, axes_1.item_0_index, axes_1.item_0_inside, axes_1.item_0_weight, axes_1.item_1_index, axes_1.item_1_inside, axes_1.item_1_weight, g);
    }
    grad_grid[((n * params.grad_grid_shape1 + group) * params.grad_grid_shape2 + point) * params.grad_grid_shape3] = bitcast<f32>(bitcast<u32>(totals_1));
    grad_grid[((n * params.grad_grid_shape1 + group) * params.grad_grid_shape2 + point) * params.grad_grid_shape3 + 1] = bitcast<f32>(bitcast<u32>(totals_0));
}
