// invert_index, from gradients.py
// Note for each slice the first few that took it, counting from 1, and list the others.
// With Position=i32, Out=u16

struct Params { thread_count: i32, others_len: i32, length: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> index: array<i32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<i32>>;
@group(0) @binding(3) var<storage, read_write> others: array<i32>;
@group(0) @binding(4) var<storage, read_write> takers: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> report: array<atomic<u32>>;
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

fn packed_bits(value: i32) -> u32 {
    return u32(value) & 0xFFFFu;
}

fn store_u16(index: i32, value: i32) {
    let at = index >> 1u;
    let shift = (index & 1) * 16;
    let mask = 0xFFFFu << u32(shift);
    let placed = packed_bits(value) << u32(shift);
    // Other threads write the rest of this word, so a plain store would undo their work.
    atomicAnd(&takers[at], ~mask | placed);
    atomicOr(&takers[at], placed);
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

@compute @workgroup_size(256)
fn invert_index(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let k = i32(id.y * groups.x * 256u + id.x);
    if k >= params.thread_count { return; }
    let position = checked_position(index[k], params.length);
    if raised { return; }
    let rank = atomicAdd(&counts[position], 1);
    if rank < 4 {
        store_u16(position * 4 + wrap_index(rank, 4), k + 1);
    } else {
        let old = atomicAdd(&counts[params.length], 1);
        others[wrap_index(old, params.others_len)] = k;
    }
}
