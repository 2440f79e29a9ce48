// transpose_tiles, from mapping.py
// A workgroup reads a tile down its columns, and writes it along its rows.
// With rows=64, columns=32

const COLUMNS = 32;
const ROWS = 64;

struct Params {
    height: i32,
    width: i32,
    down_count: i32,
    across_count: i32,
    workgroup_count: i32,
    source_stride0: i32,
    source_stride1: i32,
    source_stride2: i32,
    source_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
var<workgroup> tile: array<u32, 2112>;

@compute @workgroup_size(256)
fn transpose_tiles(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let slot = i32(local_invocation_index);
    let across = group % params.across_count;
    let rest = group / params.across_count;
    let down = rest % params.down_count;
    let point = rest / params.down_count;
    let top = down * ROWS;
    let left = across * COLUMNS;
    let plane_start = point * params.source_stride0;
    var loaded = array<u32, 8>();
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        loaded[k] = source[
            plane_start + min(top + offset % ROWS, params.height - 1) * params.source_stride1
                + min(left + offset / ROWS, params.width - 1) * params.source_stride2
                + params.source_offset
        ];
    }
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        tile[offset % ROWS * 33 + offset / ROWS] = loaded[k];
    }
    workgroupBarrier();
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        let y = offset / COLUMNS;
        let x = offset % COLUMNS;
        if top + y < params.height && left + x < params.width {
            out[(point * params.height + top + y) * params.width + left + x] = tile[y * 33 + x];
        }
    }
}
