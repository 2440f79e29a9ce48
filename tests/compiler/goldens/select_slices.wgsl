// select_slices, from kernels.py
// Each thread moves one element of a slice, which is as wide a vector as the slice allows.
// With T=vec4u, Position=vec2i
struct Params {
    length: i32,
    start: i32,
    source_shape1: i32,
    source_shape2: i32,
    out_shape1: i32,
    out_shape2: i32,
    kernel_id: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<vec4u>;
@group(0) @binding(2) var<storage, read> index: array<vec2i>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = array<bool, 1>();

fn checked_position(position: vec2i, length: i32) -> i32 {
    let low = position.x;
    let high = position.y;
    if high != 0 && !(high == -1 && low < 0) {
        // IndexError: an index beyond 32 bits is out of range for an axis of length {}
        if atomicExchange(&report[0], 1u) == 0u {
            atomicStore(&report[1], u32(params.kernel_id));
            atomicStore(&report[2], 1u);
            atomicStore(&report[3], u32(length));
        }
        raised[0] = true;
        return 0;
    }
    if low < 0 || low >= length {
        // IndexError: index {} is out of range for an axis of length {}
        if atomicExchange(&report[0], 1u) == 0u {
            atomicStore(&report[1], u32(params.kernel_id));
            atomicStore(&report[2], 2u);
            atomicStore(&report[3], u32(low));
            atomicStore(&report[4], u32(length));
        }
        raised[0] = true;
        return 0;
    }
    return low;
}

@compute @workgroup_size(256)
fn select_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.out_shape2;
    let rest = thread / params.out_shape2;
    let k = rest % params.out_shape1;
    let outer = rest / params.out_shape1;
    let checked_position_result = checked_position(index[k], params.length);
    if raised[0] { return; }
    let position = checked_position_result - params.start;
    if 0 <= position && position < params.source_shape1 {
        out[(outer * params.out_shape1 + k) * params.out_shape2 + inner] = source[(outer * params.source_shape1 + position) * params.source_shape2 + inner];
    }
}
