// select_bytes, from kernels.py
// For slices that are no whole words: a thread fills one word of `out`, in `unit` bytes.
// With Position=i32, unit=2

const UNIT = 2;

struct Params { rows: i32, length: i32, width: i32, count: i32, out_len: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = false;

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

fn load_u8(index: i32) -> i32 {
    return i32((source[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

@compute @workgroup_size(256)
fn select_bytes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let word = i32(id.y * groups.x * 256u + id.x);
    if word >= params.out_len { return; }
    let product = 4 * word;
    let whole = product / params.width;
    var inner = product % params.width;
    var outer = whole / params.count;
    var k = whole % params.count;
    // The last word may reach past the end.
    var checked_position_result = checked_position(index[k], params.length);
    if raised { return; }
    var taken_start =
        (min(outer, params.rows - 1) * params.length + checked_position_result) * params.width;
    var bits = u32(load_u8(taken_start + inner));
    bits |= u32(load_u8(taken_start + inner + 1)) << 8u;
    inner += UNIT;
    if inner == params.width {
        inner = 0;
        k += 1;
        if k == params.count {
            k = 0;
            outer += 1;
        }
    }
    checked_position_result = checked_position(index[k], params.length);
    if raised { return; }
    taken_start =
        (min(outer, params.rows - 1) * params.length + checked_position_result) * params.width;
    for (var byte = 0; byte < UNIT; byte++) {
        bits |= u32(load_u8(taken_start + inner + byte)) << u32(byte * 8 + 16);
    }
    inner += UNIT;
    out[word] = bits;
}
