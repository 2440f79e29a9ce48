// select_staged, from kernels.py
// For much of a long row: a workgroup copies it to shared memory, and picks from there.
// With Position=i32, room=2048, size=256
struct Params { height: i32, length: i32, index_len: i32, out_shape1: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = array<bool, 1>();
var<workgroup> stage: array<u32, 2048>;

fn checked_position(position: i32, length: i32) -> i32 {
    if position < 0 || position >= length {
        // IndexError: index {} is out of range for an axis of length {}
        if atomicExchange(&report[0], 1u) == 0u {
            atomicStore(&report[1], u32(params.kernel_id));
            atomicStore(&report[2], 1u);
            atomicStore(&report[3], u32(position));
            atomicStore(&report[4], u32(length));
        }
        raised[0] = true;
        return 0;
    }
    return position;
}

@compute @workgroup_size(256)
fn select_staged(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.height { return; }
    let slots_0 = i32(local_index);
    let slots_1 = 256 + i32(local_index);
    let slots_2 = 512 + i32(local_index);
    let slots_3 = 768 + i32(local_index);
    let slots_4 = 1024 + i32(local_index);
    let slots_5 = 1280 + i32(local_index);
    let slots_6 = 1536 + i32(local_index);
    let slots_7 = 1792 + i32(local_index);
    let loaded_0 = source[row * params.length + min(slots_0, params.length - 1)];
    let loaded_1 = source[row * params.length + min(slots_1, params.length - 1)];
    let loaded_2 = source[row * params.length + min(slots_2, params.length - 1)];
    let loaded_3 = source[row * params.length + min(slots_3, params.length - 1)];
    let loaded_4 = source[row * params.length + min(slots_4, params.length - 1)];
    let loaded_5 = source[row * params.length + min(slots_5, params.length - 1)];
    let loaded_6 = source[row * params.length + min(slots_6, params.length - 1)];
    let loaded_7 = source[row * params.length + min(slots_7, params.length - 1)];
    stage[slots_0] = loaded_0;
    stage[slots_1] = loaded_1;
    stage[slots_2] = loaded_2;
    stage[slots_3] = loaded_3;
    stage[slots_4] = loaded_4;
    stage[slots_5] = loaded_5;
    stage[slots_6] = loaded_6;
    stage[slots_7] = loaded_7;
    workgroupBarrier();
    storageBarrier();
    for (var first = i32(local_index); first < params.index_len; first += 1024) {
        let places_0 = min(first, max(params.index_len - 1, 0));
        let places_1 = min(first + 256, max(params.index_len - 1, 0));
        let places_2 = min(first + 512, max(params.index_len - 1, 0));
        let places_3 = min(first + 768, max(params.index_len - 1, 0));
        let positions_0 = index[places_0];
        let positions_1 = index[places_1];
        let positions_2 = index[places_2];
        let positions_3 = index[places_3];
        let checked_position_result = checked_position(positions_0, params.length);
        if raised[0] { return; }
        out[row * params.out_shape1 + places_0] = stage[checked_position_result];
        let checked_position_result_1 = checked_position(positions_1, params.length);
        if raised[0] { return; }
        out[row * params.out_shape1 + places_1] = stage[checked_position_result_1];
        let checked_position_result_2 = checked_position(positions_2, params.length);
        if raised[0] { return; }
        out[row * params.out_shape1 + places_2] = stage[checked_position_result_2];
        let checked_position_result_3 = checked_position(positions_3, params.length);
        if raised[0] { return; }
        out[row * params.out_shape1 + places_3] = stage[checked_position_result_3];
    }
}
