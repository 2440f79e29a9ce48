// select_staged, from kernels.py
// For much of a long row: a workgroup copies it to shared memory, and picks from there.
// With Position=i32, room=2048, size=256

const SIZE = 256;

struct Params { height: i32, length: i32, index_len: i32, out_columns: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<workgroup> stage: array<u32, 2048>;
var<private> raised = false;

// Copy a row to shared memory, with all its loads in flight together.
fn fill_stage(row_start: i32, local_id: i32) {
    var loaded = array<u32, 8>();
    for (var k = 0; k < 8; k++) {
        loaded[k] = source[row_start + min(k * 256 + local_id, params.length - 1)];
    }
    for (var k = 0; k < 8; k++) {
        stage[k * 256 + local_id] = loaded[k];
    }
    workgroupBarrier();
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
    let row = i32(id.y * groups.x + id.x);
    if row >= params.height { return; }
    let local_id = i32(local_invocation_index);
    fill_stage(row * params.length, local_id);
    for (var first = local_id; first < params.index_len; first += 4 * SIZE) {
        var positions = array<i32, 4>();
        for (var k = 0; k < 4; k++) {
            positions[k] = index[min(first + k * 256, max(params.index_len - 1, 0))];
        }
        for (var k = 0; k < 4; k++) {
            let offset = first + k * 256;
            if offset < params.index_len {
                let checked_position_result = checked_position(positions[k], params.length);
                if raised { return; }
                out[row * params.out_columns + offset] = stage[checked_position_result];
            }
        }
    }
}
