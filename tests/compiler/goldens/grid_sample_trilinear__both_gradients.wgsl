// both_gradients, from slopes.py
// With few channels the taps are much of the work, and loads can hide behind the atomics.
// With Out=f32, Pixel=f32, Point=f32, how=Sampling(mode='bilinear', padding='border',
// align_corners=True), channels=2, width=None, noted=None

const CHANNELS = 2;
const FAR = 1000000000.0;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    input_shape1: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    totals_shape1: i32,
    totals_shape2: i32,
    totals_shape3: i32,
    totals_shape4: i32,
    slopes_shape1: i32,
    slopes_shape2: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> input: array<f32>;
@group(0) @binding(3) var<storage, read> grid: array<f32>;
@group(0) @binding(4) var<storage, read_write> totals: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> slopes: array<f32>;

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

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&totals[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&totals[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

fn scatter_row(row_start: i32, taps: array<Tap, 2>, grad: f32) {
    for (var k = 0; k < 2; k++) {
        if taps[k].inside {
            atomic_add_f32(row_start + taps[k].index, grad * taps[k].weight);
        }
    }
}

fn scatter(plane_start: i32, axes: array<array<Tap, 2>, 3>, grad: f32) {
    for (var k = 0; k < 2; k++) {
        for (var j = 0; j < 2; j++) {
            if axes[0][k].inside && axes[1][j].inside {
                let row_start = plane_start
                    + (axes[0][k].index * params.totals_shape3 + axes[1][j].index)
                        * params.totals_shape4;
                scatter_row(row_start, axes[2], grad * (axes[0][k].weight * axes[1][j].weight));
            }
        }
    }
}

// The derivative of `padded_position`.
fn padding_slope(position: f32, size: i32) -> f32 {
    let padded = padded_position(position, size);
    return select(0.0, 1.0, 0.0 < padded && padded < f32(size) - 1.0);
}

// The derivatives of the taps' weights by the grid's coordinate.
fn slopes_at(position: f32, size: i32) -> array<f32, 2> {
    var scale = 0.5 * f32(size - 1);
    scale *= padding_slope(position, size);
    return array(-scale, scale);
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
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

// `sums` has, for each combination of taps, its pixel times the gradient over the channels.
fn store_slopes(
    point_start: i32,
    sums: array<f32, 8>,
    positions: array<f32, 3>,
    sizes: array<i32, 3>,
) {
    let axes = taps_around(positions, sizes);
    // The derivative along an axis is a sample with slopes for that axis's weights.
    var slopes_1 = slopes_at(positions[0], sizes[0]);
    slopes[point_start + 2] = marked(
        blend(
            sums,
            array(
                array(
                    Tap(axes[0][0].index, axes[0][0].inside, slopes_1[0]),
                    Tap(axes[0][1].index, axes[0][1].inside, slopes_1[1]),
                ),
                axes[1],
                axes[2],
            ),
        ),
        0u,
    );
    slopes_1 = slopes_at(positions[1], sizes[1]);
    slopes[point_start + 1] = marked(
        blend(
            sums,
            array(
                axes[0],
                array(
                    Tap(axes[1][0].index, axes[1][0].inside, slopes_1[0]),
                    Tap(axes[1][1].index, axes[1][1].inside, slopes_1[1]),
                ),
                axes[2],
            ),
        ),
        0u,
    );
    slopes_1 = slopes_at(positions[2], sizes[2]);
    slopes[point_start] = marked(
        blend(
            sums,
            array(
                axes[0],
                axes[1],
                array(
                    Tap(axes[2][0].index, axes[2][0].inside, slopes_1[0]),
                    Tap(axes[2][1].index, axes[2][1].inside, slopes_1[1]),
                ),
            ),
        ),
        0u,
    );
}

@compute @workgroup_size(256)
fn both_gradients(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let turn = thread % params.grid_shape1;
    let n = thread / params.grid_shape1;
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
    let positions = positions_of((n * params.grid_shape1 + turn) * params.grid_shape2, sizes);
    let axes = taps_around(positions, sizes);
    var grads = array<f32, 2>();
    for (var channel = 0; channel < CHANNELS; channel++) {
        grads[channel] = grad[(n * params.grad_shape1 + channel) * params.grad_shape2 + turn];
    }
    var terms = array<array<f32, 8>, 2>();
    for (var k = 0; k < CHANNELS; k++) {
        let pixels_at_result = pixels_at(
            (n * params.input_shape1 + k) * params.sizes_0 * params.sizes_1 * params.sizes_2, axes,
        );
        for (var k_1 = 0; k_1 < 8; k_1++) {
            terms[k][k_1] = grads[k] * pixels_at_result[k_1];
        }
    }
    for (var k = 0; k < 2; k++) {
        scatter(
            (n * params.totals_shape1 + k) * params.totals_shape2 * params.totals_shape3
                * params.totals_shape4,
            axes,
            grads[k],
        );
    }
    var sums = array<f32, 8>();
    for (var k = 0; k < 8; k++) {
        sums[k] = terms[0][k] + terms[1][k];
    }
    store_slopes((n * params.slopes_shape1 + turn) * params.slopes_shape2, sums, positions, sizes);
}
