// pool_planes, from kernels.py
// For a window that is a whole small plane. Direct loads would lie far apart, so a workgroup copies
// some planes to shared memory, and a thread adds up each.
// With In=vec4f, Out=f32, area=49

const AREA = 49;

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
        var total = 0.0;
        for (var k = 0; k < AREA; k++) {
            total += stage[t * 49 + k];
        }
        out[plane] = total / params.divisor;
    }
}
