// select_staged, from kernels.py
// For much of a long row: a workgroup copies it to shared memory, and picks from there.
// With Position=i32, room=2048, size=256
struct Params { height: i32, length: i32, index_len: i32, out_shape1: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = false;
var<workgroup> stage: array<u32, 2048>;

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

@compute @workgroup_size(256)
fn select_staged(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.height { return; }
    let slot = i32(local_invocation_index);
    let slots_1 = 256 + slot;
    let slots_2 = 512 + slot;
    let slots_3 = 768 + slot;
    let slots_4 = 1024 + slot;
    let slots_5 = 1280 + slot;
    let slots_6 = 1536 + slot;
    let slots_7 = 1792 + slot;
    let loaded_0 = source[row * params.length + min(slot, params.length - 1)];
    let loaded_1 = source[row * params.length + min(slots_1, params.length - 1)];
    let loaded_2 = source[row * params.length + min(slots_2, params.length - 1)];
    let loaded_3 = source[row * params.length + min(slots_3, params.length - 1)];
    let loaded_4 = source[row * params.length + min(slots_4, params.length - 1)];
    let loaded_5 = source[row * params.length + min(slots_5, params.length - 1)];
    let loaded_6 = source[row * params.length + min(slots_6, params.length - 1)];
    let loaded_7 = source[row * params.length + min(slots_7, params.length - 1)];
    stage[slot] = loaded_0;
    stage[slots_1] = loaded_1;
    stage[slots_2] = loaded_2;
    stage[slots_3] = loaded_3;
    stage[slots_4] = loaded_4;
    stage[slots_5] = loaded_5;
    stage[slots_6] = loaded_6;
    stage[slots_7] = loaded_7;
    workgroupBarrier();
    for (var first = slot; first < params.index_len; first += 1024) {
        let places_1 = first + 256;
        let places_2 = first + 512;
        let places_3 = first + 768;
        let offset = max(params.index_len - 1, 0);
        let positions_0 = index[min(first, offset)];
        let positions_1 = index[min(places_1, offset)];
        let positions_2 = index[min(places_2, offset)];
        let positions_3 = index[min(places_3, offset)];
        if first < params.index_len {
            let checked_position_result = checked_position(positions_0, params.length);
            if raised { return; }
            out[row * params.out_shape1 + first] = stage[checked_position_result];
        }
        if places_1 < params.index_len {
            let checked_position_result = checked_position(positions_1, params.length);
            if raised { return; }
            out[row * params.out_shape1 + places_1] = stage[checked_position_result];
        }
        if places_2 < params.index_len {
            let checked_position_result = checked_position(positions_2, params.length);
            if raised { return; }
            out[row * params.out_shape1 + places_2] = stage[checked_position_result];
        }
        if places_3 < params.index_len {
            let checked_position_result = checked_position(positions_3, params.length);
            if raised { return; }
            out[row * params.out_shape1 + places_3] = stage[checked_position_result];
        }
    }
}
