// sample, from kernels.py
// A thread finds the taps of `repeats` points, and samples `together` elements there.
// With Pixel=f32, Point=f32, Out=f32, how=Sampling(mode='bilinear', padding='border',
// align_corners=True), abreast=1, together=2, repeats=1, width=None

const FAR = 1000000000.0;
const TOGETHER = 2;

struct Params {
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    points: i32,
    groups: i32,
    bands: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

struct Tap { index: i32, inside: bool, weight: f32 }

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size - 1);
}

fn positions_of(point_start: i32, sizes: array<i32, 3>) -> array<f32, 3> {
    var coordinates = array<f32, 3>();
    for (var k = 0; k < 3; k++) {
        coordinates[k] = grid[point_start + k];
    }
    // The grid lists x first, and the input has it last.
    return array(
        pixel_position(coordinates[2], sizes[0]),
        pixel_position(coordinates[1], sizes[1]),
        pixel_position(coordinates[0], sizes[2]),
    );
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// Move a position that lies outside onto the pixels.
fn padded_position(position: f32, size: i32) -> f32 {
    return select(clamp(position, 0.0, f32(size) - 1.0), 0.0, is_nan(position));
}

fn taps_at(position: f32, size: i32) -> array<Tap, 2> {
    let new_position = padded_position(position, size);
    let base = floor(new_position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    let t = new_position - base;
    let indices = first + 1;
    return array(
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, 1.0 - t),
        Tap(clamp(indices, 0, size - 1), 0 <= indices && indices < size, t),
    );
}

fn taps_around(positions: array<f32, 3>, sizes: array<i32, 3>) -> array<array<Tap, 2>, 3> {
    return array(
        taps_at(positions[0], sizes[0]),
        taps_at(positions[1], sizes[1]),
        taps_at(positions[2], sizes[2]),
    );
}

fn weighted(values: array<f32, 2>, taps: array<Tap, 2>) -> f32 {
    return taps[0].weight * select(0.0, values[0], taps[0].inside)
        + taps[1].weight * select(0.0, values[1], taps[1].inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 8>, axes: array<array<Tap, 2>, 3>) -> f32 {
    var other_values = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        other_values[k] = weighted(array(values[k * 2], values[k * 2 + 1]), axes[2]);
    }
    for (var k = 0; k < 2; k++) {
        other_values[k] = weighted(array(other_values[k * 2], other_values[k * 2 + 1]), axes[1]);
    }
    other_values[0] = weighted(array(other_values[0], other_values[1]), axes[0]);
    return other_values[0];
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 2>, 3>) -> array<f32, 8> {
    var rows_start = array<i32, 4>();
    var other_rows_start = array<i32, 2>();
    for (var k = 0; k < 2; k++) {
        rows_start[k] = plane_start + axes[0][k].index * params.sizes_1 * params.sizes_2;
    }
    for (var k = 0; k < 2; k++) {
        other_rows_start[k] = rows_start[0] + axes[1][k].index * params.sizes_2;
    }
    for (var k = 0; k < 2; k++) {
        rows_start[k + 2] = rows_start[1] + axes[1][k].index * params.sizes_2;
    }
    return array(
        input[other_rows_start[0] + axes[2][0].index],
        input[other_rows_start[0] + axes[2][1].index],
        input[other_rows_start[1] + axes[2][0].index],
        input[other_rows_start[1] + axes[2][1].index],
        input[rows_start[2] + axes[2][0].index],
        input[rows_start[2] + axes[2][1].index],
        input[rows_start[3] + axes[2][0].index],
        input[rows_start[3] + axes[2][1].index],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in these planes of an image.
fn sample_point(image_start: i32, point_start: i32, planes: array<i32, 2>) -> array<f32, 2> {
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    var samples = array<f32, 2>();
    for (var k = 0; k < 2; k++) {
        samples[k] = blend(
            pixels_at(
                image_start
                    + min(planes[k], params.planes - 1) * params.sizes_0 * params.sizes_1
                        * params.sizes_2,
                axes,
            ),
            axes,
        );
    }
    return array(marked(samples[0], 0u), marked(samples[1], 0u));
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let band = thread % params.bands;
    let rest = thread / params.bands;
    let group = rest % params.groups;
    let n = rest / params.groups;
    var taken = array<i32, 2>();
    for (var k = 0; k < TOGETHER; k++) {
        taken[k] = group * TOGETHER + k;
    }
    // All loads come before the first store, so that they are in flight together.
    let samples = sample_point(
        n * params.planes * params.sizes_0 * params.sizes_1 * params.sizes_2,
        (n * params.grid_shape1 + min(band, params.points - 1)) * params.grid_shape2,
        taken,
    );
    for (var k = 0; k < 2; k++) {
        let value = samples[k];
        if taken[k] < params.channels && band < params.points {
            out[(n * params.channels + taken[k]) * params.points + band] = value;
        }
    }
}
