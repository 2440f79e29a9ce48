// select_slices, from kernels.py
// A thread moves one element, as wide a vector as they allow, of each of `together` slices.
// With T=vec4u, Position=i32, together=2

struct Params {
    length: i32,
    start: i32,
    chunk: i32,
    held: i32,
    source_shape2: i32,
    count: i32,
    width: i32,
    bands: i32,
    part_count: i32,
    thread_count: i32,
    kernel_id: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<vec4u>;
@group(0) @binding(2) var<storage, read> index: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4u>;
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
fn select_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % params.chunk;
    var rest = thread / params.chunk;
    let band = rest % params.bands;
    rest /= params.bands;
    let part = rest % params.part_count;
    let outer = rest / params.part_count;
    let slots = band + params.bands;
    let inner = part * params.chunk + lane;
    let positions = array(index[min(band, params.count - 1)], index[min(slots, params.count - 1)]);
    var places = array<i32, 2>();
    for (var k = 0; k < 2; k++) {
        let checked_position_result = checked_position(positions[k], params.length);
        if raised { return; }
        places[k] = checked_position_result - params.start;
    }
    if inner < params.width {
        var values = array<vec4u, 2>();
        for (var k = 0; k < 2; k++) {
            values[k] = source[
                (outer * params.held + clamp(places[k], 0, params.held - 1)) * params.source_shape2
                    + inner
            ];
        }
        for (var k = 0; k < 2; k++) {
            let value = array<i32, 2>(band, slots)[k];
            if value < params.count && 0 <= places[k] && places[k] < params.held {
                out[(outer * params.count + value) * params.width + inner] = values[k];
            }
        }
    }
}
