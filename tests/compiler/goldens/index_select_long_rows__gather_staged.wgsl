// gather_staged, from gradients.py
// The same for slices of one element, from a row in shared memory. A taker has 16 bits.
// With In=f32, room=2048, size=256

const SIZE = 256;

struct Params { grad_columns: i32, height: i32, length: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> takers: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> total: array<f32>;
var<workgroup> stage: array<f32, 2048>;

// Copy a row to shared memory, with all its loads in flight together.
fn fill_stage(row_start: i32, local_id: i32) {
    var loaded = array<f32, 8>();
    for (var k = 0; k < 8; k++) {
        loaded[k] = grad[row_start + min(k * 256 + local_id, params.grad_columns - 1)];
    }
    for (var k = 0; k < 8; k++) {
        stage[k * 256 + local_id] = loaded[k];
    }
    workgroupBarrier();
}

@compute @workgroup_size(256)
fn gather_staged(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.height { return; }
    let local_id = i32(local_invocation_index);
    fill_stage(row * params.grad_columns, local_id);
    for (var first = local_id; first < params.length; first += 4 * SIZE) {
        var packed = array<vec2u, 4>();
        for (var k = 0; k < 4; k++) {
            packed[k] = takers[min(first + k * 256, params.length - 1)];
        }
        for (var k = 0; k < 4; k++) {
            let words_x = packed[k].x;
            let words_y = packed[k].y;
            let listed = array(
                i32(words_x & 0xFFFFu),
                i32((words_x >> 16u) & 0xFFFFu),
                i32(words_y & 0xFFFFu),
                i32((words_y >> 16u) & 0xFFFFu),
            );
            let offset = first + k * 256;
            if offset < params.length {
                var chosen = 0.0;
                if listed[0] > 0 {
                    chosen = stage[listed[0] - 1];
                }
                var other_chosen = 0.0;
                if listed[1] > 0 {
                    other_chosen = stage[listed[1] - 1];
                }
                var chosen_1 = 0.0;
                if listed[2] > 0 {
                    chosen_1 = stage[listed[2] - 1];
                }
                var chosen_2 = 0.0;
                if listed[3] > 0 {
                    chosen_2 = stage[listed[3] - 1];
                }
                total[row * params.length + offset] = chosen + other_chosen + chosen_1 + chosen_2;
            }
        }
    }
}
