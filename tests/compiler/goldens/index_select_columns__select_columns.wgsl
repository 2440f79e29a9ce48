// select_columns, from kernels.py
// For slices of one element: a thread reads its index once, and uses it for several rows.
// With T=u32, Position=i32, rows=4
struct Params { source_shape1: i32, height: i32, width: i32, thread_count: i32, kernel_id: i32 }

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
    let column = checked_position(index[k], params.source_shape1);
    if raised { return; }
    let values_0 = source[min(band * 4, params.height - 1) * params.source_shape1 + column];
    let offset = band * 4 + 1;
    let values_1 = source[min(offset, params.height - 1) * params.source_shape1 + column];
    let offset_1 = band * 4 + 2;
    let values_2 = source[min(offset_1, params.height - 1) * params.source_shape1 + column];
    let offset_2 = band * 4 + 3;
    let values_3 = source[min(offset_2, params.height - 1) * params.source_shape1 + column];
    if band * 4 < params.height {
        out[band * 4 * params.width + k] = values_0;
    }
    if offset < params.height {
        out[offset * params.width + k] = values_1;
    }
    if offset_1 < params.height {
        out[offset_1 * params.width + k] = values_2;
    }
    if offset_2 < params.height {
        out[offset_2 * params.width + k] = values_3;
    }
}
