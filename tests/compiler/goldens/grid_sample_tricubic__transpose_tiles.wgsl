// transpose_tiles, from mapping.py
// A workgroup reads a tile down its columns, and writes it along its rows.
// With rows=2, columns=1024
struct Params {
    height: i32,
    width: i32,
    across_count: i32,
    workgroup_count: i32,
    source_stride0: i32,
    source_stride1: i32,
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
    let top = down * 2;
    let left = across * 1024;
    let slots_1 = 256 + slot;
    let slots_2 = 512 + slot;
    let slots_3 = 768 + slot;
    let slots_4 = 1024 + slot;
    let slots_5 = 1280 + slot;
    let slots_6 = 1536 + slot;
    let slots_7 = 1792 + slot;
    let loaded_0 = source[
        min(top + slot % 2, params.height - 1) * params.source_stride0
            + min(left + slot / 2, params.width - 1) * params.source_stride1 + params.source_offset
    ];
    let loaded_1 = source[
        min(top + slots_1 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_1 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_2 = source[
        min(top + slots_2 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_2 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_3 = source[
        min(top + slots_3 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_3 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_4 = source[
        min(top + slots_4 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_4 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_5 = source[
        min(top + slots_5 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_5 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_6 = source[
        min(top + slots_6 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_6 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    let loaded_7 = source[
        min(top + slots_7 % 2, params.height - 1) * params.source_stride0
            + min(left + slots_7 / 2, params.width - 1) * params.source_stride1
            + params.source_offset
    ];
    tile[slot % 2 * 1040 + slot / 2] = loaded_0;
    tile[slots_1 % 2 * 1040 + slots_1 / 2] = loaded_1;
    tile[slots_2 % 2 * 1040 + slots_2 / 2] = loaded_2;
    tile[slots_3 % 2 * 1040 + slots_3 / 2] = loaded_3;
    tile[slots_4 % 2 * 1040 + slots_4 / 2] = loaded_4;
    tile[slots_5 % 2 * 1040 + slots_5 / 2] = loaded_5;
    tile[slots_6 % 2 * 1040 + slots_6 / 2] = loaded_6;
    tile[slots_7 % 2 * 1040 + slots_7 / 2] = loaded_7;
    workgroupBarrier();
    let y = slot / 1024;
    let x = slot % 1024;
    if top + y < params.height && left + x < params.width {
        out[(top + y) * params.width + left + x] = tile[y * 1040 + x];
    }
    let y_1 = slots_1 / 1024;
    let x_1 = slots_1 % 1024;
    if top + y_1 < params.height && left + x_1 < params.width {
        out[(top + y_1) * params.width + left + x_1] = tile[y_1 * 1040 + x_1];
    }
    let y_2 = slots_2 / 1024;
    let x_2 = slots_2 % 1024;
    if top + y_2 < params.height && left + x_2 < params.width {
        out[(top + y_2) * params.width + left + x_2] = tile[y_2 * 1040 + x_2];
    }
    let y_3 = slots_3 / 1024;
    let x_3 = slots_3 % 1024;
    if top + y_3 < params.height && left + x_3 < params.width {
        out[(top + y_3) * params.width + left + x_3] = tile[y_3 * 1040 + x_3];
    }
    let y_4 = slots_4 / 1024;
    let x_4 = slots_4 % 1024;
    if top + y_4 < params.height && left + x_4 < params.width {
        out[(top + y_4) * params.width + left + x_4] = tile[y_4 * 1040 + x_4];
    }
    let y_5 = slots_5 / 1024;
    let x_5 = slots_5 % 1024;
    if top + y_5 < params.height && left + x_5 < params.width {
        out[(top + y_5) * params.width + left + x_5] = tile[y_5 * 1040 + x_5];
    }
    let y_6 = slots_6 / 1024;
    let x_6 = slots_6 % 1024;
    if top + y_6 < params.height && left + x_6 < params.width {
        out[(top + y_6) * params.width + left + x_6] = tile[y_6 * 1040 + x_6];
    }
    let y_7 = slots_7 / 1024;
    let x_7 = slots_7 % 1024;
    if top + y_7 < params.height && left + x_7 < params.width {
        out[(top + y_7) * params.width + left + x_7] = tile[y_7 * 1040 + x_7];
    }
}
