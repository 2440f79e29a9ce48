// note_points, from gathering.py
// `noted` starts as zeros, and counts points from 1.
// With Point=vec2f, how=Sampling(mode='bilinear', padding='zeros', align_corners=False)

const FAR = 1000000000.0;

struct Params {
    grid_shape1: i32,
    grid_shape2: i32,
    noted_shape1: i32,
    noted_shape2: i32,
    sizes_0: i32,
    sizes_1: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grid: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> noted: array<atomic<i32>>;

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

fn taps_at(position: f32, size: i32) -> array<Tap, 2> {
    let base = floor(position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    let t = position - base;
    let indices = first + 1;
    return array(
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, 1.0 - t),
        Tap(clamp(indices, 0, size - 1), 0 <= indices && indices < size, t),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 2>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

// Where the last tap lies, even past the edge; or -1 if that does not tell all their pixels.
fn cell_along(taps: array<Tap, 2>) -> i32 {
    var ends = array<i32, 2>();
    for (var k = 0; k < 2; k++) {
        ends[k] = select(-1, taps[k].index + 2 - k - 1, taps[k].inside);
    }
    let end = max(max(-1, ends[0]), ends[1]);
    return select(-1, end, (ends[0] == end || ends[0] < 0) && (ends[1] == end || ends[1] < 0));
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 2>) -> u32 {
    return select(0x7FC00000u, 0u, is_finite(positions[0]) && is_finite(positions[1]));
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

@compute @workgroup_size(256)
fn note_points(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let n = thread / params.grid_shape1;
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, sizes);
    let taps_around_result = taps_around(positions, sizes);
    var cell = array<i32, 2>();
    for (var k = 0; k < 2; k++) {
        cell[k] = cell_along(taps_around_result[k]);
    }
    if min(cell[0], cell[1]) >= 0 && nan_bits(positions) == 0u {
        atomicMax(
            &noted[
                (n * params.noted_shape1 + wrap_index(cell[0], params.noted_shape1))
                    * params.noted_shape2 + wrap_index(cell[1], params.noted_shape2)
            ],
            point + 1,
        );
    }
}
