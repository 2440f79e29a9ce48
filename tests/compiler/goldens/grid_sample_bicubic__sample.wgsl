// sample, from kernels.py
// A thread finds the taps of the points in `repeats` elements of `out`, and samples there.
// With Pixel=f32, Point=vec2f, Out=f32, how=Sampling(mode='bicubic', padding='zeros',
// align_corners=False), together=8, repeats=1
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

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// Keys' kernel at the four pixels around a position that is `t` past the second.
fn cubic_weights(t: f32) -> array<f32, 4> {
    let s = 1.0 - t;
    let near_0 = (1.25 * t - 2.25) * t * t + 1.0;
    let near_1 = (1.25 * s - 2.25) * s * s + 1.0;
    return array(-0.75 * t * s * s, near_0, near_1, -0.75 * s * t * t);
}

fn taps_at(position: f32, size: i32) -> array<Tap, 4> {
    let base = floor(position);
    let first = i32(select(clamp(base, -1e9, 1e9), -1e9, is_nan(base)));
    let t = position - base;
    let indices_0 = first - 1;
    let indices_2 = first + 1;
    let indices_3 = first + 2;
    let weights = cubic_weights(t);
    return array(
        Tap(clamp(indices_0, 0, size - 1), 0 <= indices_0 && indices_0 < size, weights[0]),
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, weights[1]),
        Tap(clamp(indices_2, 0, size - 1), 0 <= indices_2 && indices_2 < size, weights[2]),
        Tap(clamp(indices_3, 0, size - 1), 0 <= indices_3 && indices_3 < size, weights[3]),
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

fn weighted(values: array<f32, 4>, taps: array<Tap, 4>) -> f32 {
    return taps[0].weight * select(0.0, values[0], taps[0].inside)
        + taps[1].weight * select(0.0, values[1], taps[1].inside)
        + taps[2].weight * select(0.0, values[2], taps[2].inside)
        + taps[3].weight * select(0.0, values[3], taps[3].inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 16>, axes: array<array<Tap, 4>, 2>) -> f32 {
    let values_0 = weighted(array(values[0], values[1], values[2], values[3]), axes[1]);
    let values_1 = weighted(array(values[4], values[5], values[6], values[7]), axes[1]);
    let values_2 = weighted(array(values[8], values[9], values[10], values[11]), axes[1]);
    let values_3 = weighted(array(values[12], values[13], values[14], values[15]), axes[1]);
    return weighted(array(values_0, values_1, values_2, values_3), axes[0]);
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 4>, 2>) -> array<f32, 16> {
    let rows_0_start = plane_start + axes[0][0].index * params.sizes_1;
    let rows_1_start = plane_start + axes[0][1].index * params.sizes_1;
    let rows_2_start = plane_start + axes[0][2].index * params.sizes_1;
    let rows_3_start = plane_start + axes[0][3].index * params.sizes_1;
    return array(
        input[rows_0_start + axes[1][0].index],
        input[rows_0_start + axes[1][1].index],
        input[rows_0_start + axes[1][2].index],
        input[rows_0_start + axes[1][3].index],
        input[rows_1_start + axes[1][0].index],
        input[rows_1_start + axes[1][1].index],
        input[rows_1_start + axes[1][2].index],
        input[rows_1_start + axes[1][3].index],
        input[rows_2_start + axes[1][0].index],
        input[rows_2_start + axes[1][1].index],
        input[rows_2_start + axes[1][2].index],
        input[rows_2_start + axes[1][3].index],
        input[rows_3_start + axes[1][0].index],
        input[rows_3_start + axes[1][1].index],
        input[rows_3_start + axes[1][2].index],
        input[rows_3_start + axes[1][3].index],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in `together` elements of an image, from the element `first` on.
fn sample_point(image_start: i32, point_start: i32, first: i32) -> array<f32, 8> {
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    let nan = nan_bits(positions);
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
    let samples_3 = blend(
        pixels_at(
            image_start + min(first + 3, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_4 = blend(
        pixels_at(
            image_start + min(first + 4, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_5 = blend(
        pixels_at(
            image_start + min(first + 5, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_6 = blend(
        pixels_at(
            image_start + min(first + 6, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    let samples_7 = blend(
        pixels_at(
            image_start + min(first + 7, params.planes - 1) * params.sizes_0 * params.sizes_1, axes,
        ),
        axes,
    );
    return array(
        marked(samples_0, nan), marked(samples_1, nan), marked(samples_2, nan),
        marked(samples_3, nan), marked(samples_4, nan), marked(samples_5, nan),
        marked(samples_6, nan), marked(samples_7, nan),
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
    let first = group * 8;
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
    let channel_2 = first + 3;
    if channel_2 < params.channels && band < params.slots {
        out[(n * params.channels + channel_2) * params.slots + band] = samples_0_0[3];
    }
    let channel_3 = first + 4;
    if channel_3 < params.channels && band < params.slots {
        out[(n * params.channels + channel_3) * params.slots + band] = samples_0_0[4];
    }
    let channel_4 = first + 5;
    if channel_4 < params.channels && band < params.slots {
        out[(n * params.channels + channel_4) * params.slots + band] = samples_0_0[5];
    }
    let channel_5 = first + 6;
    if channel_5 < params.channels && band < params.slots {
        out[(n * params.channels + channel_5) * params.slots + band] = samples_0_0[6];
    }
    let channel_6 = first + 7;
    if channel_6 < params.channels && band < params.slots {
        out[(n * params.channels + channel_6) * params.slots + band] = samples_0_0[7];
    }
}
