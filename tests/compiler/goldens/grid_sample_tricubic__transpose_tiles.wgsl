// transpose_tiles, from mapping.py
// A workgroup reads a tile down its columns, and writes it along its rows.
// With rows=2, columns=1024

const COLUMNS = 1024;
const ROWS = 2;

struct Params {
    height: i32,
    width: i32,
    across_count: i32,
    workgroup_count: i32,
    source_row_stride: i32,
    source_column_stride: i32,
    source_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
var<workgroup> tile: array<u32, 2080>;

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
    let down = group / params.across_count;
    let top = down * ROWS;
    let left = across * COLUMNS;
    var loaded = array<u32, 8>();
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        loaded[k] = source[
            min(top + offset % ROWS, params.height - 1) * params.source_row_stride
                + min(left + offset / ROWS, params.width - 1) * params.source_column_stride
                + params.source_offset
        ];
    }
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        tile[offset % ROWS * 1040 + offset / ROWS] = loaded[k];
    }
    workgroupBarrier();
    for (var k = 0; k < 8; k++) {
        let offset = k * 256 + slot;
        let y = offset / COLUMNS;
        let x = offset % COLUMNS;
        if top + y < params.height && left + x < params.width {
            out[(top + y) * params.width + left + x] = tile[y * 1040 + x];
        }
    }
}
