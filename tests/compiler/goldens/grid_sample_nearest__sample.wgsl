// sample, from kernels.py
// A thread finds the taps of `repeats` points, and samples `together` elements there.
// With Pixel=f32, Point=vec2f, Out=f32, how=Sampling(mode='nearest', padding='zeros',
// align_corners=False), abreast=1, together=8, repeats=1, width=None

const FAR = 1000000000.0;
const TOGETHER = 8;

struct Params {
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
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
@group(0) @binding(2) var<storage, read> grid: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

struct Tap { index: i32, inside: bool }

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size) - 0.5;
}

fn positions_of(point_start: i32, sizes: array<i32, 2>) -> array<f32, 2> {
    let coordinates = grid[point_start];
    // The grid lists x first, and the input has it last.
    return array(pixel_position(coordinates.y, sizes[0]), pixel_position(coordinates.x, sizes[1]));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn taps_at(position: f32, size: i32) -> Tap {
    let base = round(position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    return Tap(clamp(first, 0, size - 1), 0 <= first && first < size);
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<Tap, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

fn weighted(values: f32, taps: Tap) -> f32 {
    return select(0.0, values, taps.inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values_0_in: f32, axes: array<Tap, 2>) -> f32 {
    var values_0 = values_0_in;
    for (var k = 0; k < 2; k++) {
        values_0 = weighted(values_0, axes[1 - k]);
    }
    return values_0;
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<Tap, 2>) -> f32 {
    return input[plane_start + axes[0].index * params.sizes_1 + axes[1].index];
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in these planes of an image.
fn sample_point(image_start: i32, point_start: i32, planes: array<i32, 8>) -> array<f32, 8> {
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    var samples = array<f32, 8>();
    for (var k = 0; k < 8; k++) {
        samples[k] = blend(
            pixels_at(
                image_start + min(planes[k], params.planes - 1) * params.sizes_0 * params.sizes_1,
                axes,
            ),
            axes,
        );
    }
    return array(
        marked(samples[0], 0u), marked(samples[1], 0u), marked(samples[2], 0u),
        marked(samples[3], 0u), marked(samples[4], 0u), marked(samples[5], 0u),
        marked(samples[6], 0u), marked(samples[7], 0u),
    );
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let band = thread % params.bands;
    let rest = thread / params.bands;
    let group = rest % params.groups;
    let n = rest / params.groups;
    var taken = array<i32, 8>();
    for (var k = 0; k < TOGETHER; k++) {
        taken[k] = group * TOGETHER + k;
    }
    // All loads come before the first store, so that they are in flight together.
    let samples = sample_point(
        n * params.planes * params.sizes_0 * params.sizes_1,
        (n * params.grid_shape1 + min(band, params.points - 1)) * params.grid_shape2,
        taken,
    );
    for (var k = 0; k < 8; k++) {
        let value = samples[k];
        if taken[k] < params.channels && band < params.points {
            out[(n * params.channels + taken[k]) * params.points + band] = value;
        }
    }
}
