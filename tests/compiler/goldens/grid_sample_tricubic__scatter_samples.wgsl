// scatter_samples, from scattering.py
// The gradient for the input. A thread takes `together` channels of one point.
// With Out=f32, Point=f32, how=Sampling(mode='bicubic', padding='border', align_corners=True),
// abreast=2, together=1, noted=None

const A = -0.75;
const ABREAST = 2;
const FAR = 1000000000.0;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
    groups: i32,
    thread_count: i32,
    totals_stride0: i32,
    totals_stride1: i32,
    totals_stride2: i32,
    totals_stride3: i32,
    totals_stride4: i32,
    totals_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<f32>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

struct Tap { index: i32, weight: f32 }

struct Tap_1 { index: i32, inside: bool, weight: f32 }

struct MergedResult { first: Tap_1, second: Tap_1, third: Tap_1, fourth: Tap }

struct Taps { first: Tap_1, second: Tap_1, third: Tap_1, fourth: Tap }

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
        Tap(clamp(first - 1, 0, size - 1), weights[0]),
        Tap(clamp(first, 0, size - 1), weights[1]),
        Tap(clamp(first + 1, 0, size - 1), weights[2]),
        Tap(clamp(first + 2, 0, size - 1), weights[3]),
    );
}

fn taps_around(positions: array<f32, 3>, sizes: array<i32, 3>) -> array<array<Tap, 4>, 3> {
    return array(
        taps_at(positions[0], sizes[0]),
        taps_at(positions[1], sizes[1]),
        taps_at(positions[2], sizes[2]),
    );
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 3>) -> u32 {
    return select(
        0x7FC00000u,
        0u,
        is_finite(positions[0]) && is_finite(positions[1]) && is_finite(positions[2]),
    );
}

// Of neighbours that padding has put on one pixel, the last takes all their weight.
fn merged(taps: array<Tap, 4>) -> MergedResult {
    var weight = array<f32, 3>();
    var done_inside = array<bool, 3>();
    var is_same = taps[0].index == taps[1].index;
    weight[0] = taps[1].weight + select(0.0, taps[0].weight, is_same);
    done_inside[0] = !is_same;
    is_same = taps[1].index == taps[2].index;
    weight[1] = taps[2].weight + select(0.0, weight[0], is_same);
    done_inside[1] = !is_same;
    is_same = taps[2].index == taps[3].index;
    weight[2] = taps[3].weight + select(0.0, weight[1], is_same);
    done_inside[2] = !is_same;
    return MergedResult(
        Tap_1(taps[0].index, done_inside[0], taps[0].weight),
        Tap_1(taps[1].index, done_inside[1], weight[0]),
        Tap_1(taps[2].index, done_inside[2], weight[1]),
        Tap(taps[3].index, weight[2]),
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

fn scatter_row(row_start: i32, taps: Taps, grad: f32) {
    if taps.first.inside {
        atomic_add_f32(
            row_start + taps.first.index * params.totals_stride4 + params.totals_offset,
            grad * taps.first.weight,
        );
    }
    if taps.second.inside {
        atomic_add_f32(
            row_start + taps.second.index * params.totals_stride4 + params.totals_offset,
            grad * taps.second.weight,
        );
    }
    if taps.third.inside {
        atomic_add_f32(
            row_start + taps.third.index * params.totals_stride4 + params.totals_offset,
            grad * taps.third.weight,
        );
    }
    atomic_add_f32(
        row_start + taps.fourth.index * params.totals_stride4 + params.totals_offset,
        grad * taps.fourth.weight,
    );
}

fn scatter(plane_start: i32, axes: array<array<Tap, 4>, 3>, grad: f32) {
    let others = array(merged(axes[0]), merged(axes[1]));
    let last = merged(axes[2]);
    let taps = Taps(last.first, last.second, last.third, last.fourth);
    if others[0].first.inside && others[1].first.inside {
        let row_start = plane_start + others[0].first.index * params.totals_stride2
            + others[1].first.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].first.weight * others[1].first.weight));
    }
    if others[0].first.inside && others[1].second.inside {
        let row_start = plane_start + others[0].first.index * params.totals_stride2
            + others[1].second.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].first.weight * others[1].second.weight));
    }
    if others[0].first.inside && others[1].third.inside {
        let row_start = plane_start + others[0].first.index * params.totals_stride2
            + others[1].third.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].first.weight * others[1].third.weight));
    }
    if others[0].first.inside {
        let row_start = plane_start + others[0].first.index * params.totals_stride2
            + others[1].fourth.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].first.weight * others[1].fourth.weight));
    }
    if others[0].second.inside && others[1].first.inside {
        let row_start = plane_start + others[0].second.index * params.totals_stride2
            + others[1].first.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].second.weight * others[1].first.weight));
    }
    if others[0].second.inside && others[1].second.inside {
        let row_start = plane_start + others[0].second.index * params.totals_stride2
            + others[1].second.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].second.weight * others[1].second.weight));
    }
    if others[0].second.inside && others[1].third.inside {
        let row_start = plane_start + others[0].second.index * params.totals_stride2
            + others[1].third.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].second.weight * others[1].third.weight));
    }
    if others[0].second.inside {
        let row_start = plane_start + others[0].second.index * params.totals_stride2
            + others[1].fourth.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].second.weight * others[1].fourth.weight));
    }
    if others[0].third.inside && others[1].first.inside {
        let row_start = plane_start + others[0].third.index * params.totals_stride2
            + others[1].first.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].third.weight * others[1].first.weight));
    }
    if others[0].third.inside && others[1].second.inside {
        let row_start = plane_start + others[0].third.index * params.totals_stride2
            + others[1].second.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].third.weight * others[1].second.weight));
    }
    if others[0].third.inside && others[1].third.inside {
        let row_start = plane_start + others[0].third.index * params.totals_stride2
            + others[1].third.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].third.weight * others[1].third.weight));
    }
    if others[0].third.inside {
        let row_start = plane_start + others[0].third.index * params.totals_stride2
            + others[1].fourth.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].third.weight * others[1].fourth.weight));
    }
    if others[1].first.inside {
        let row_start = plane_start + others[0].fourth.index * params.totals_stride2
            + others[1].first.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].fourth.weight * others[1].first.weight));
    }
    if others[1].second.inside {
        let row_start = plane_start + others[0].fourth.index * params.totals_stride2
            + others[1].second.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].fourth.weight * others[1].second.weight));
    }
    if others[1].third.inside {
        let row_start = plane_start + others[0].fourth.index * params.totals_stride2
            + others[1].third.index * params.totals_stride3;
        scatter_row(row_start, taps, grad * (others[0].fourth.weight * others[1].third.weight));
    }
    let row_start = plane_start + others[0].fourth.index * params.totals_stride2
        + others[1].fourth.index * params.totals_stride3;
    scatter_row(row_start, taps, grad * (others[0].fourth.weight * others[1].fourth.weight));
}

@compute @workgroup_size(256)
fn scatter_samples(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % ABREAST;
    var rest = thread / ABREAST;
    let point = rest % params.grid_shape1;
    rest /= params.grid_shape1;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, sizes);
    let axes = taps_around(positions, sizes);
    let own = group * ABREAST + lane;
    let grads =
        grad[(n * params.grad_shape1 + min(own, params.channels - 1)) * params.grad_shape2 + point];
    if own < params.channels && !(nan_bits(positions) != 0u) {
        scatter(n * params.totals_stride0 + own * params.totals_stride1, axes, grads);
    }
}
