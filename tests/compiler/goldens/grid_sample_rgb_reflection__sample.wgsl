// sample, from kernels.py
// A thread finds the taps of the points in `repeats` elements of `out`, and samples there.
// With Pixel=f32, Point=vec2f, Out=f32, how=Sampling(mode='bilinear', padding='reflection',
// align_corners=False), together=3, repeats=1
struct Params {
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    slots: i32,
    groups: i32,
    bands: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

struct Tap { index: i32, inside: bool, weight: f32 }

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size) - 0.5;
}

fn positions_of(point_start: i32, sizes: array<i32, 2>) -> array<f32, 2> {
    let coordinates = grid[point_start];
    // The grid lists x first, and the input has it last.
    return array(pixel_position(coordinates.y, sizes[0]), pixel_position(coordinates.x, sizes[1]));
}

// The distance from the first mirror, and the period of the reflections.
fn reflection(position: f32, size: i32) -> array<f32, 2> {
    return array(position + 0.5, 2.0 * f32(size));
}

fn phase_of(distance: f32, period: f32) -> f32 {
    // `%` would be exact, which takes a long division, and a position needs no more than this.
    return abs(distance) - period * floor(abs(distance) / period);
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// Move a position that lies outside onto the pixels.
fn padded_position(position: f32, size: i32) -> f32 {
    let reflection_result = reflection(position, size);
    let distance = reflection_result[0];
    let period = reflection_result[1];
    let phase = phase_of(distance, period);
    let position_1 = min(phase, period - phase) - 0.5;
    return select(clamp(position_1, 0.0, f32(size) - 1.0), 0.0, is_nan(position_1));
}

fn taps_at(position: f32, size: i32) -> array<Tap, 2> {
    let position_1 = padded_position(position, size);
    let base = floor(position_1);
    let first = i32(select(clamp(base, -1e9, 1e9), -1e9, is_nan(base)));
    let t = position_1 - base;
    let indices_1 = first + 1;
    let weights_0 = 1.0 - t;
    return array(
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, weights_0),
        Tap(clamp(indices_1, 0, size - 1), 0 <= indices_1 && indices_1 < size, t),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 2>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

fn weighted(values: array<f32, 2>, taps: array<Tap, 2>) -> f32 {
    return taps[0].weight * select(0.0, values[0], taps[0].inside)
        + taps[1].weight * select(0.0, values[1], taps[1].inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 4>, axes: array<array<Tap, 2>, 2>) -> f32 {
    let values_0 = weighted(array(values[0], values[1]), axes[1]);
    let values_1 = weighted(array(values[2], values[3]), axes[1]);
    return weighted(array(values_0, values_1), axes[0]);
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 2>, 2>) -> array<f32, 4> {
    let rows_0_start = plane_start + axes[0][0].index * params.sizes_1;
    let rows_1_start = plane_start + axes[0][1].index * params.sizes_1;
    return array(
        input[rows_0_start + axes[1][0].index],
        input[rows_0_start + axes[1][1].index],
        input[rows_1_start + axes[1][0].index],
        input[rows_1_start + axes[1][1].index],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in `together` elements of an image, from the element `first` on.
fn sample_point(image_start: i32, point_start: i32, first: i32) -> array<f32, 3> {
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    let samples_0 = blend(
        pixels_at(
            image_start + min(first, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_1 = blend(
        pixels_at(
            image_start + min(first + 1, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_2 = blend(
        pixels_at(
            image_start + min(first + 2, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    return array(marked(samples_0, 0u), marked(samples_1, 0u), marked(samples_2, 0u));
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let band = thread % params.bands;
    let rest = thread / params.bands;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let first = group * 3;
    // All loads come before the first store, so that they are in flight together.
    let samples_0_0 = sample_point(
        n * params.planes * params.sizes_0 * params.sizes_1,
        (n * params.grid_shape1 + min(band, params.slots - 1)) * params.grid_shape2,
        first,
    );
    if first < params.channels && band < params.slots {
        out[(n * params.channels + first) * params.slots + band] = samples_0_0[0];
    }
    let channel = first + 1;
    if channel < params.channels && band < params.slots {
        out[(n * params.channels + channel) * params.slots + band] = samples_0_0[1];
    }
    let channel_1 = first + 2;
    if channel_1 < params.channels && band < params.slots {
        out[(n * params.channels + channel_1) * params.slots + band] = samples_0_0[2];
    }
}
