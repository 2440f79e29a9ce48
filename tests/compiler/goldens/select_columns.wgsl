// select_columns, from kernels.py
// For slices of one element: a thread reads its index once, and uses it for several rows.
// With T=u32, Position=i32, rows=4
struct Params { source_shape1: i32, height: i32, width: i32, kernel_id: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<atomic<u32>>;
var<private> raised = array<bool, 1>();

fn checked_position(position: i32, length: i32) -> i32 {
    if position < 0 || position >= length {
        // IndexError: index {} is out of range for an axis of length {}
        if atomicExchange(&report[0], 1u) == 0u {
            atomicStore(&report[1], u32(params.kernel_id));
            atomicStore(&report[2], 1u);
            atomicStore(&report[3], u32(position));
            atomicStore(&report[4], u32(length));
        }
        raised[0] = true;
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
    if raised[0] { return; }
    let values_0 = source[min(band * 4, params.height - 1) * params.source_shape1 + column];
    let values_1 = source[min(band * 4 + 1, params.height - 1) * params.source_shape1 + column];
    let values_2 = source[min(band * 4 + 2, params.height - 1) * params.source_shape1 + column];
    let values_3 = source[min(band * 4 + 3, params.height - 1) * params.source_shape1 + column];
    if band * 4 < params.height {
        out[band * 4 * params.width + k] = values_0;
    }
    if band * 4 + 1 < params.height {
        out[(band * 4 + 1) * params.width + k] = values_1;
    }
    if band * 4 + 2 < params.height {
        out[(band * 4 + 2) * params.width + k] = values_2;
    }
    if band * 4 + 3 < params.height {
        out[(band * 4 + 3) * params.width + k] = values_3;
    }
}
