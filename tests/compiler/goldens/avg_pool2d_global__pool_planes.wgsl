// pool_planes, from kernels.py
// For a window that is a whole small plane. Direct loads would lie far apart, so a workgroup copies
// some planes to shared memory, and a thread adds up each.
// With In=vec4f, area=49

struct Params { divisor: f32, input_len: i32, out_len: i32, workgroup_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> stage: array<f32, 1960>;

@compute @workgroup_size(256)
fn pool_planes(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let t = i32(local_invocation_index);
    let slots = 256 + t;
    let loaded = array(
        input[min(group * 490 + t, params.input_len - 1)],
        input[min(group * 490 + slots, params.input_len - 1)],
    );
    for (var j = 0; j < 2; j++) {
        let element = array<i32, 2>(t, slots)[j];
        if element < 490 {
            let value = loaded[j].x;
            let new_value = loaded[j].y;
            let value_1 = loaded[j].z;
            let value_2 = loaded[j].w;
            for (var k = 0; k < 4; k++) {
                let value_3 = array<f32, 4>(value, new_value, value_1, value_2)[k];
                // Planes lie an odd number of words apart, and so in different banks.
                let pixel = element * 4 + k;
                stage[pixel] = value_3;
            }
        }
    }
    workgroupBarrier();
    let plane = group * 40 + t;
    if t < 40 && plane < params.out_len {
        var sum = stage[t * 49] + stage[t * 49 + 1] + stage[t * 49 + 2] + stage[t * 49 + 3]
            + stage[t * 49 + 4] + stage[t * 49 + 5] + stage[t * 49 + 6] + stage[t * 49 + 7]
            + stage[t * 49 + 8] + stage[t * 49 + 9];
        sum = sum + stage[t * 49 + 10] + stage[t * 49 + 11] + stage[t * 49 + 12]
            + stage[t * 49 + 13] + stage[t * 49 + 14] + stage[t * 49 + 15] + stage[t * 49 + 16]
            + stage[t * 49 + 17] + stage[t * 49 + 18] + stage[t * 49 + 19];
        sum = sum + stage[t * 49 + 20] + stage[t * 49 + 21] + stage[t * 49 + 22]
            + stage[t * 49 + 23] + stage[t * 49 + 24] + stage[t * 49 + 25] + stage[t * 49 + 26]
            + stage[t * 49 + 27] + stage[t * 49 + 28] + stage[t * 49 + 29];
        sum = sum + stage[t * 49 + 30] + stage[t * 49 + 31] + stage[t * 49 + 32]
            + stage[t * 49 + 33] + stage[t * 49 + 34] + stage[t * 49 + 35] + stage[t * 49 + 36]
            + stage[t * 49 + 37] + stage[t * 49 + 38] + stage[t * 49 + 39];
        out[plane] = (
            sum + stage[t * 49 + 40] + stage[t * 49 + 41] + stage[t * 49 + 42] + stage[t * 49 + 43]
                + stage[t * 49 + 44] + stage[t * 49 + 45] + stage[t * 49 + 46] + stage[t * 49 + 47]
                + stage[t * 49 + 48]
        ) / params.divisor;
    }
}
