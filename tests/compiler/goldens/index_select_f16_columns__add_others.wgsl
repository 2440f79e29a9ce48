// add_others, from gradients.py
// Only the device knows how many there are, so a fixed number of threads share them.
// With In=f16, Position=i32

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    rows: i32,
    length: i32,
    width: i32,
    workers: i32,
    kernel_id: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> index: array<i32>;
@group(0) @binding(2) var<storage, read> grad: array<u32>;
@group(0) @binding(3) var<storage, read_write> total: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read> counts: array<i32>;
@group(0) @binding(5) var<storage, read> others: array<i32>;
@group(0) @binding(6) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = false;

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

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

fn load_f16(index: i32) -> f32 {
    let half = grad[index >> 1u] >> u32((index & 1) * 16);
    // inf and NaN keep their bits.
    let special = ((half & 0x8000u) << 16u) | 0x7F800000u | ((half & 0x3FFu) << 13u);
    let ordinary = bitcast<u32>(unpack2x16float(half).x);
    return bitcast<f32>(select(ordinary, special, (half & 0x7C00u) == 0x7C00u));
}

@compute @workgroup_size(256)
fn add_others(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let worker = i32(id.y * groups.x * 256u + id.x);
    if worker >= params.workers { return; }
    let count = max(counts[params.length], 0);
    let product = params.rows * count * params.width;
    for (var task = worker; task < product; task = advance(task, product, params.workers)) {
        let whole = task / params.width;
        let inner = task % params.width;
        let max_value = max(count, 1);
        let outer = whole / max_value;
        let other = whole % max_value;
        let k = max(others[other], 0);
        let position = checked_position(index[k], params.length);
        if raised { return; }
        atomic_add_f32(
            (outer * params.length + position) * params.width + inner,
            load_f16((outer * params.grad_shape1 + k) * params.grad_shape2 + inner),
        );
    }
}
