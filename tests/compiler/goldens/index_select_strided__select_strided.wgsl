// select_strided, from kernels.py
// For a source with gaps, whose axes cannot be merged.
// With T=u32, Position=i32, axis=1

struct Params {
    source_shape1: i32,
    out_shape1: i32,
    out_shape2: i32,
    out_shape3: i32,
    thread_count: i32,
    source_stride0: i32,
    source_stride1: i32,
    source_stride2: i32,
    source_stride3: i32,
    source_offset: i32,
    kernel_id: i32,
}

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

@compute @workgroup_size(256)
fn select_strided(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let rest = thread / params.out_shape3;
    let other_rest = rest / params.out_shape2;
    let point = array(
        other_rest / params.out_shape1,
        other_rest % params.out_shape1,
        rest % params.out_shape2,
        thread % params.out_shape3,
    );
    let position = checked_position(index[point[1]], params.source_shape1);
    if raised { return; }
    out[
        ((point[0] * params.out_shape1 + point[1]) * params.out_shape2 + point[2])
            * params.out_shape3 + point[3]
    ] = source[
        point[0] * params.source_stride0 + position * params.source_stride1
            + point[2] * params.source_stride2 + point[3] * params.source_stride3
            + params.source_offset
    ];
}
