// select_staged, from kernels.py
// For much of a long row: a workgroup picks from shared memory, and reads its indices once.
// With Position=i32, how=Staging(room=2048, size=256, each=8)

const HOW_EACH = 8;
const HOW_SIZE = 256;

struct Params {
    rows: i32,
    height: i32,
    length: i32,
    count: i32,
    out_columns: i32,
    parts: i32,
    workgroup_count: i32,
    kernel_id: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<workgroup> stage: array<u32, 2048>;
var<private> raised = false;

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
fn fetched(row_start: i32, local_id: i32) -> array<u32, 8> {
    return array(
        source[row_start + min(local_id, params.length - 1)],
        source[row_start + min(256 + local_id, params.length - 1)],
        source[row_start + min(512 + local_id, params.length - 1)],
        source[row_start + min(768 + local_id, params.length - 1)],
        source[row_start + min(1024 + local_id, params.length - 1)],
        source[row_start + min(1280 + local_id, params.length - 1)],
        source[row_start + min(1536 + local_id, params.length - 1)],
        source[row_start + min(1792 + local_id, params.length - 1)],
    );
}

fn fill(loaded: array<u32, 8>, local_id: i32) {
    workgroupBarrier();
    storageBarrier();
    for (var k = 0; k < 8; k++) {
        stage[k * 256 + local_id] = loaded[k];
    }
    workgroupBarrier();
    storageBarrier();
}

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
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    let part = group % params.parts;
    let band = group / params.parts;
    let places = places_in(part, local_id);
    let stop = min((band + 1) * params.rows, params.height);
    var given = array<i32, 8>();
    for (var k = 0; k < 8; k++) {
        given[k] = index[min(places[k], params.count - 1)];
    }
    var positions = array<i32, 8>();
    for (var k = 0; k < 8; k++) {
        positions[k] = clamp(given[k], 0, params.length - 1);
    }
    var fetched_result = fetched(band * params.rows * params.length, local_id);
    var loaded = fetched_result;
    for (var row = band * params.rows; row < stop; row++) {
        fill(loaded, local_id);
        // The next row loads while this one is read.
        if row + 1 < stop {
            fetched_result = fetched((row + 1) * params.length, local_id);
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
            if place < params.count {
                out[row * params.out_columns + place] = stage[positions[k]];
            }
        }
    }
    // A thread that raises leaves, so this has to follow the last barrier.
    if band == 0 {
        let min_value = min(places[7] + 1, params.count);
        for (var k = places[0]; k < min_value; k += HOW_SIZE) {
            checked_position(index[k], params.length);
            if raised { return; }
        }
    }
}
