// pool_planes, from kernels.py
// For a window that is a whole small plane. Direct loads would lie far apart, so a workgroup copies
// some planes to shared memory, and a thread adds up each.
// With In=vec4f, area=9
struct Params { divisor: f32, input_len: i32, out_len: i32, max_value: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> stage: array<f32, 2016>;

struct FloatsInResult { item_0: f32, item_1: f32, item_2: f32, item_3: f32 }

fn floats_in(element: vec4f) -> FloatsInResult {
    return FloatsInResult(element.x, element.y, element.z, element.w);
}

@compute @workgroup_size(256)
fn pool_planes(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.max_value { return; }
    let slots_0 = i32(local_index);
    let slots_1 = 256 + i32(local_index);
    let loaded_0 = input[min(group * 504 + slots_0, params.input_len - 1)];
    let loaded_1 = input[min(group * 504 + slots_1, params.input_len - 1)];
    if slots_0 < 504 {
        let floats_in_result = floats_in(loaded_0);
        let value = floats_in_result.item_0;
        stage[slots_0 * 4] = value;
        let value_1 = floats_in_result.item_1;
        stage[slots_0 * 4 + 1] = value_1;
        let value_2 = floats_in_result.item_2;
        stage[slots_0 * 4 + 2] = value_2;
        let value_3 = floats_in_result.item_3;
        stage[slots_0 * 4 + 3] = value_3;
    }
    if slots_1 < 504 {
        let floats_in_result = floats_in(loaded_1);
        let value = floats_in_result.item_0;
        stage[slots_1 * 4] = value;
        let value_4 = floats_in_result.item_1;
        stage[slots_1 * 4 + 1] = value_4;
        let value_5 = floats_in_result.item_2;
        stage[slots_1 * 4 + 2] = value_5;
        let value_6 = floats_in_result.item_3;
        stage[slots_1 * 4 + 3] = value_6;
    }
    workgroupBarrier();
    let plane = group * 224 + i32(local_index);
    if i32(local_index) < 224 && plane < params.out_len {
        let sum = stage[i32(local_index) * 9] + stage[i32(local_index) * 9 + 1] + stage[i32(local_index) * 9 + 2] + stage[i32(local_index) * 9 + 3] + stage[i32(local_index) * 9 + 4] + stage[i32(local_index) * 9 + 5] + stage[i32(local_index) * 9 + 6] + stage[i32(local_index) * 9 + 7] + stage[i32(local_index) * 9 + 8];
        out[plane] = sum / params.divisor;
    }
}
