// gather_staged, from gradients.py
// The same for slices of one element, from a row in shared memory. A taker has 16 bits.
// With In=f32, how=Staging(room=2048, size=256, each=8)

const HOW_EACH = 8;
const HOW_SIZE = 256;

struct Params {
    rows: i32,
    grad_columns: i32,
    height: i32,
    length: i32,
    parts: i32,
    workgroup_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> takers: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> total: array<f32>;
var<workgroup> stage: array<f32, 2048>;

fn places_in(part: i32, local_id: i32) -> array<i32, 8> {
    return array(
        part * HOW_EACH * HOW_SIZE + local_id,
        (part * HOW_EACH + 1) * HOW_SIZE + local_id,
        (part * HOW_EACH + 2) * HOW_SIZE + local_id,
        (part * HOW_EACH + 3) * HOW_SIZE + local_id,
        (part * HOW_EACH + 4) * HOW_SIZE + local_id,
        (part * HOW_EACH + 5) * HOW_SIZE + local_id,
        (part * HOW_EACH + 6) * HOW_SIZE + local_id,
        (part * HOW_EACH + 7) * HOW_SIZE + local_id,
    );
}

// This thread's part of a row, with all its loads in flight together.
fn fetched(row_start: i32, local_id: i32) -> array<f32, 8> {
    return array(
        grad[row_start + min(local_id, params.grad_columns - 1)],
        grad[row_start + min(256 + local_id, params.grad_columns - 1)],
        grad[row_start + min(512 + local_id, params.grad_columns - 1)],
        grad[row_start + min(768 + local_id, params.grad_columns - 1)],
        grad[row_start + min(1024 + local_id, params.grad_columns - 1)],
        grad[row_start + min(1280 + local_id, params.grad_columns - 1)],
        grad[row_start + min(1536 + local_id, params.grad_columns - 1)],
        grad[row_start + min(1792 + local_id, params.grad_columns - 1)],
    );
}

fn fill(loaded: array<f32, 8>, local_id: i32) {
    workgroupBarrier();
    storageBarrier();
    for (var k = 0; k < 8; k++) {
        stage[k * 256 + local_id] = loaded[k];
    }
    workgroupBarrier();
    storageBarrier();
}

@compute @workgroup_size(256)
fn gather_staged(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    let part = group % params.parts;
    let band = group / params.parts;
    let places = places_in(part, local_id);
    let stop = min((band + 1) * params.rows, params.height);
    var packed = array<vec2u, 8>();
    for (var k = 0; k < 8; k++) {
        packed[k] = takers[min(places[k], params.length - 1)];
    }
    var fetched_result = fetched(band * params.rows * params.grad_columns, local_id);
    var loaded = fetched_result;
    for (var row = band * params.rows; row < stop; row++) {
        fill(loaded, local_id);
        if row + 1 < stop {
            fetched_result = fetched((row + 1) * params.grad_columns, local_id);
            loaded[0] = fetched_result[0];
            loaded[1] = fetched_result[1];
            loaded[2] = fetched_result[2];
            loaded[3] = fetched_result[3];
            loaded[4] = fetched_result[4];
            loaded[5] = fetched_result[5];
            loaded[6] = fetched_result[6];
            loaded[7] = fetched_result[7];
        }
        for (var k = 0; k < 8; k++) {
            let place = places[k];
            let words_x = packed[k].x;
            let words_y = packed[k].y;
            let listed = array(
                i32(words_x & 0xFFFFu),
                i32((words_x >> 16u) & 0xFFFFu),
                i32(words_y & 0xFFFFu),
                i32((words_y >> 16u) & 0xFFFFu),
            );
            if place < params.length {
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
                total[row * params.length + place] = chosen + other_chosen + chosen_1 + chosen_2;
            }
        }
    }
}
