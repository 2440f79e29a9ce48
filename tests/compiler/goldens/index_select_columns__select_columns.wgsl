// select_columns, from kernels.py
// For slices of one element: a thread reads its index once, and uses it for several rows.
// With T=u32, Position=i32, rows=4

struct Params { source_columns: i32, height: i32, width: i32, thread_count: i32, kernel_id: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> index: array<i32>;
@group(0) @binding(2) var<storage, read> source: array<u32>;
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

@compute @workgroup_size(256)
fn select_columns(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let k = thread % params.width;
    let band = thread / params.width;
    let column = checked_position(index[k], params.source_columns);
    if raised { return; }
    var values = array<u32, 4>();
    for (var r = 0; r < 4; r++) {
        values[r] = source[min(band * 4 + r, params.height - 1) * params.source_columns + column];
    }
    for (var r = 0; r < 4; r++) {
        let offset = band * 4 + r;
        if offset < params.height {
            out[offset * params.width + k] = values[r];
        }
    }
}
