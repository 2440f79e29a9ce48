// add_slices, from gradients.py
// By atomics alone. `total` holds the slices from `start` on, of `length` in all.
// With Position=i32, In=f32

struct Params {
    length: i32,
    total_shape1: i32,
    total_shape2: i32,
    count: i32,
    width: i32,
    start: i32,
    bands: i32,
    thread_count: i32,
    kernel_id: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> total: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read> grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = false;

// The first error wins. The host finds its message by `site`.
fn report_error(site: u32, value_0: u32, value_1: u32) {
    if atomicExchange(&report[0], 1u) == 0u {
        atomicStore(&report[1], u32(params.kernel_id));
        atomicStore(&report[2], site);
        atomicStore(&report[3], value_0);
        atomicStore(&report[4], value_1);
    }
}

fn checked_position(position: i32, length: i32) -> i32 {
    if position < 0 || position >= length {
        // IndexError: index {} is out of range for an axis of length {}
        report_error(1u, u32(position), u32(length));
        raised = true;
        return 0;
    }
    return position;
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&total[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&total[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

@compute @workgroup_size(256)
fn add_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.width;
    let rest = thread / params.width;
    let band = rest % params.bands;
    let outer = rest / params.bands;
    var positions = array<i32, 4>();
    for (var k = 0; k < 4; k++) {
        positions[k] = index[min(band + k * params.bands, params.count - 1)];
    }
    var values = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        values[k] = grad[
            (outer * params.count + min(band + k * params.bands, params.count - 1)) * params.width
                + inner
        ];
    }
    for (var k = 0; k < 4; k++) {
        let checked_position_result = checked_position(positions[k], params.length);
        if raised { return; }
        let place = checked_position_result - params.start;
        if band + k * params.bands < params.count && 0 <= place && place < params.total_shape1 {
            atomic_add_f32(
                (outer * params.total_shape1 + place) * params.total_shape2 + inner, values[k],
            );
        }
    }
}
