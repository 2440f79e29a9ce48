// transpose_tiles, from mapping.py
// A workgroup reads a tile down its columns, and writes it along its rows.
// With rows=32, columns=64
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
    let rest = group / params.across_count;
    let down = rest % params.down_count;
    let point_0 = rest / params.down_count;
    let top = down * 32;
    let left = across * 64;
    let slots_1 = 256 + slot;
    let slots_2 = 512 + slot;
    let slots_3 = 768 + slot;
    let slots_4 = 1024 + slot;
    let slots_5 = 1280 + slot;
    let slots_6 = 1536 + slot;
    let slots_7 = 1792 + slot;
    let plane_start = point_0 * params.source_stride0;
    let loaded_0 = source[
        plane_start + min(top + slot % 32, params.height - 1) * params.source_stride1
            + min(left + slot / 32, params.width - 1) * params.source_stride2 + params.source_offset
    ];
    let loaded_1 = source[
        plane_start + min(top + slots_1 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_1 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_2 = source[
        plane_start + min(top + slots_2 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_2 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_3 = source[
        plane_start + min(top + slots_3 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_3 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_4 = source[
        plane_start + min(top + slots_4 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_4 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_5 = source[
        plane_start + min(top + slots_5 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_5 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_6 = source[
        plane_start + min(top + slots_6 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_6 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    let loaded_7 = source[
        plane_start + min(top + slots_7 % 32, params.height - 1) * params.source_stride1
            + min(left + slots_7 / 32, params.width - 1) * params.source_stride2
            + params.source_offset
    ];
    tile[slot % 32 * 65 + slot / 32] = loaded_0;
    tile[slots_1 % 32 * 65 + slots_1 / 32] = loaded_1;
    tile[slots_2 % 32 * 65 + slots_2 / 32] = loaded_2;
    tile[slots_3 % 32 * 65 + slots_3 / 32] = loaded_3;
    tile[slots_4 % 32 * 65 + slots_4 / 32] = loaded_4;
    tile[slots_5 % 32 * 65 + slots_5 / 32] = loaded_5;
    tile[slots_6 % 32 * 65 + slots_6 / 32] = loaded_6;
    tile[slots_7 % 32 * 65 + slots_7 / 32] = loaded_7;
    workgroupBarrier();
    let y = slot / 64;
    let x = slot % 64;
    if top + y < params.height && left + x < params.width {
        out[(point_0 * params.height + top + y) * params.width + left + x] = tile[y * 65 + x];
    }
    let y_1 = slots_1 / 64;
    let x_1 = slots_1 % 64;
    if top + y_1 < params.height && left + x_1 < params.width {
        out[(point_0 * params.height + top + y_1) * params.width + left + x_1] =
            tile[y_1 * 65 + x_1];
    }
    let y_2 = slots_2 / 64;
    let x_2 = slots_2 % 64;
    if top + y_2 < params.height && left + x_2 < params.width {
        out[(point_0 * params.height + top + y_2) * params.width + left + x_2] =
            tile[y_2 * 65 + x_2];
    }
    let y_3 = slots_3 / 64;
    let x_3 = slots_3 % 64;
    if top + y_3 < params.height && left + x_3 < params.width {
        out[(point_0 * params.height + top + y_3) * params.width + left + x_3] =
            tile[y_3 * 65 + x_3];
    }
    let y_4 = slots_4 / 64;
    let x_4 = slots_4 % 64;
    if top + y_4 < params.height && left + x_4 < params.width {
        out[(point_0 * params.height + top + y_4) * params.width + left + x_4] =
            tile[y_4 * 65 + x_4];
    }
    let y_5 = slots_5 / 64;
    let x_5 = slots_5 % 64;
    if top + y_5 < params.height && left + x_5 < params.width {
        out[(point_0 * params.height + top + y_5) * params.width + left + x_5] =
            tile[y_5 * 65 + x_5];
    }
    let y_6 = slots_6 / 64;
    let x_6 = slots_6 % 64;
    if top + y_6 < params.height && left + x_6 < params.width {
        out[(point_0 * params.height + top + y_6) * params.width + left + x_6] =
            tile[y_6 * 65 + x_6];
    }
    let y_7 = slots_7 / 64;
    let x_7 = slots_7 % 64;
    if top + y_7 < params.height && left + x_7 < params.width {
        out[(point_0 * params.height + top + y_7) * params.width + left + x_7] =
            tile[y_7 * 65 + x_7];
    }
}
