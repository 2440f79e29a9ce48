// scatter_samples, from scattering.py
// The gradient for the input. A thread takes `together` channels of one point.
// With Out=f32, Point=vec2f, how=Sampling(mode='nearest', padding='zeros', align_corners=False),
// abreast=1, together=4, noted=None

const FAR = 1000000000.0;
const TOGETHER = 4;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    groups: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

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

fn scatter_row(row_start: i32, taps: Tap, grad: f32) {
    if taps.inside {
        atomic_add_f32(row_start + taps.index, grad);
    }
}

fn scatter(plane_start: i32, axes: array<Tap, 2>, grad: f32) {
    if axes[0].inside {
        let row_start = plane_start + axes[0].index * params.sizes_1;
        scatter_row(row_start, axes[1], grad);
    }
}

@compute @workgroup_size(256)
fn scatter_samples(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let rest = thread / params.grid_shape1;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, sizes);
    let axes = taps_around(positions, sizes);
    var own = array<i32, 4>();
    for (var k = 0; k < TOGETHER; k++) {
        own[k] = group * TOGETHER + k;
    }
    var grads = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(own[k], params.channels - 1)) * params.grad_shape2 + point
        ];
    }
    for (var k = 0; k < 4; k++) {
        if own[k] < params.channels {
            scatter(
                (n * params.channels + own[k]) * params.sizes_0 * params.sizes_1, axes, grads[k],
            );
        }
    }
}
