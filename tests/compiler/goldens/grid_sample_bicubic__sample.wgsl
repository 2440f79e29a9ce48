// sample, from kernels.py
// A thread finds the taps of `repeats` points, and samples `together` elements there.
// With Pixel=vec4f, Point=vec2f, Out=f32, how=Sampling(mode='bicubic', padding='zeros',
// align_corners=False), abreast=4, together=1, repeats=1, width=None

const A = -0.75;
const ABREAST = 4;
const FAR = 1000000000.0;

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
    input_stride0: i32,
    input_stride1: i32,
    input_stride2: i32,
    input_stride3: i32,
    input_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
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

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// Keys' kernel at the four pixels around a position that is `t` past the second.
fn cubic_weights(t: f32) -> array<f32, 4> {
    let s = 1.0 - t;
    let near =
        array(((A + 2.0) * t - (A + 3.0)) * t * t + 1.0, ((A + 2.0) * s - (A + 3.0)) * s * s + 1.0);
    return array(A * t * s * s, near[0], near[1], A * s * t * t);
}

fn taps_at(position: f32, size: i32) -> array<Tap, 4> {
    let base = floor(position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    let t = position - base;
    let weights = cubic_weights(t);
    return array(
        Tap(clamp(first - 1, 0, size - 1), 0 <= first - 1 && first - 1 < size, weights[0]),
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, weights[1]),
        Tap(clamp(first + 1, 0, size - 1), 0 <= first + 1 && first + 1 < size, weights[2]),
        Tap(clamp(first + 2, 0, size - 1), 0 <= first + 2 && first + 2 < size, weights[3]),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 4>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 2>) -> u32 {
    return select(0x7FC00000u, 0u, is_finite(positions[0]) && is_finite(positions[1]));
}

fn weighted(values: array<vec4f, 4>, taps: array<Tap, 4>) -> vec4f {
    return taps[0].weight * select(vec4f(0.0), values[0], taps[0].inside)
        + taps[1].weight * select(vec4f(0.0), values[1], taps[1].inside)
        + taps[2].weight * select(vec4f(0.0), values[2], taps[2].inside)
        + taps[3].weight * select(vec4f(0.0), values[3], taps[3].inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<vec4f, 16>, axes: array<array<Tap, 4>, 2>) -> vec4f {
    var other_values = array<vec4f, 4>();
    for (var k = 0; k < 4; k++) {
        other_values[k] = weighted(
            array(values[k * 4], values[k * 4 + 1], values[k * 4 + 2], values[k * 4 + 3]), axes[1],
        );
    }
    other_values[0] = weighted(other_values, axes[0]);
    return other_values[0];
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 4>, 2>) -> array<vec4f, 16> {
    var rows_start = array<i32, 4>();
    for (var k = 0; k < 4; k++) {
        rows_start[k] = plane_start + axes[0][k].index * params.input_stride2;
    }
    return array(
        input[rows_start[0] + axes[1][0].index * params.input_stride3 + params.input_offset],
        input[rows_start[0] + axes[1][1].index * params.input_stride3 + params.input_offset],
        input[rows_start[0] + axes[1][2].index * params.input_stride3 + params.input_offset],
        input[rows_start[0] + axes[1][3].index * params.input_stride3 + params.input_offset],
        input[rows_start[1] + axes[1][0].index * params.input_stride3 + params.input_offset],
        input[rows_start[1] + axes[1][1].index * params.input_stride3 + params.input_offset],
        input[rows_start[1] + axes[1][2].index * params.input_stride3 + params.input_offset],
        input[rows_start[1] + axes[1][3].index * params.input_stride3 + params.input_offset],
        input[rows_start[2] + axes[1][0].index * params.input_stride3 + params.input_offset],
        input[rows_start[2] + axes[1][1].index * params.input_stride3 + params.input_offset],
        input[rows_start[2] + axes[1][2].index * params.input_stride3 + params.input_offset],
        input[rows_start[2] + axes[1][3].index * params.input_stride3 + params.input_offset],
        input[rows_start[3] + axes[1][0].index * params.input_stride3 + params.input_offset],
        input[rows_start[3] + axes[1][1].index * params.input_stride3 + params.input_offset],
        input[rows_start[3] + axes[1][2].index * params.input_stride3 + params.input_offset],
        input[rows_start[3] + axes[1][3].index * params.input_stride3 + params.input_offset],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in these planes of an image.
fn sample_point(image_start: i32, point_start: i32, planes: i32) -> array<f32, 4> {
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    let nan = nan_bits(positions);
    let samples = blend(
        pixels_at(image_start + min(planes, params.planes - 1) * params.input_stride1, axes), axes,
    );
    return array(
        marked(samples.x, nan), marked(samples.y, nan), marked(samples.z, nan),
        marked(samples.w, nan),
    );
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % ABREAST;
    var rest = thread / ABREAST;
    let band = rest % params.bands;
    rest /= params.bands;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let taken = group * ABREAST + lane;
    // All loads come before the first store, so that they are in flight together.
    let samples = sample_point(
        n * params.input_stride0,
        (n * params.grid_shape1 + min(band, params.points - 1)) * params.grid_shape2,
        taken,
    );
    for (var k = 0; k < 4; k++) {
        let value = samples[k];
        let channel = taken * 4 + k;
        if channel < params.channels && band < params.points {
            out[(n * params.channels + channel) * params.points + band] = value;
        }
    }
}
