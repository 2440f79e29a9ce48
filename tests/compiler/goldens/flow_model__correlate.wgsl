// correlate, from flow_model.py
// How well each pixel of one image matches those around it in the other.

const REACH = 1;

struct Params {
    channels: i32,
    height: i32,
    width: i32,
    second_shape1: i32,
    second_shape2: i32,
    second_shape3: i32,
    shape2: i32,
    shape3: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> first: array<f32>;
@group(0) @binding(2) var<storage, read> second: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn correlate(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let x = thread % params.shape3;
    var rest = thread / params.shape3;
    let y = rest % params.shape2;
    rest /= params.shape2;
    let k = rest % 9;
    let n = rest / 9;
    let row = y + k / 3 - REACH;
    let column = x + k % 3 - REACH;
    var total = 0.0;
    if 0 <= row && row < params.height && 0 <= column && column < params.width {
        for (var c = 0; c < params.channels; c++) {
            total += first[((n * params.channels + c) * params.height + y) * params.width + x]
                * second[
                    ((n * params.second_shape1 + c) * params.second_shape2 + row)
                        * params.second_shape3 + column
                ];
        }
    }
    out[((n * 9 + k) * params.shape2 + y) * params.shape3 + x] = total / sqrt(f32(params.channels));
}
