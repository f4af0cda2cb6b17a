#include "backend/bin.h"

#include "backend/steps.h"
#include "base/memory.h"
#include "base/switches.h"

static void free_spill(const qw_spill *spill) {
    QW_DEVICE_FREE(spill->backend, spill->counts);
    QW_DEVICE_FREE(spill->backend, spill->cells);
}

qw_status qw_spills_add(qw_spills *spills, qw_spill spill, qw_error *err) {
    const qw_status status =
        spill.n_cells ? QW_RESERVE(&spills->items, &spills->capacity, spills->count + 1, err)
                      : QW_OK;
    if (spill.n_cells && status == QW_OK)
        spills->items[spills->count++] = spill;
    else
        free_spill(&spill);
    return status;
}

void qw_spills_cut(qw_spills *spills, size_t count) {
    while (spills->count > count) free_spill(&spills->items[--spills->count]);
    if (count) return;
    qw_free(spills->items);
    *spills = (qw_spills){0};
}

int64_t qw_chunk_items(qw_backend *backend, int64_t wanted_bytes, int64_t item_bytes) {
    const int64_t limit_kb = qw_switch("QUICKWOOD_CHUNK_KB", 0);
    if (limit_kb > 0 && limit_kb < wanted_bytes >> 10) wanted_bytes = limit_kb << 10;
    const int64_t free_bytes = (int64_t)backend->memory->free_bytes(backend);
    return QW_MAX(QW_MIN(wanted_bytes, free_bytes / 4) / item_bytes, 1);
}

qw_status qw_rows_upload(qw_backend *backend, qw_row_block rows, qw_row_block *out, qw_error *err) {
    *out = (qw_row_block){rows.first, rows.count, NULL};
    return rows.list ? QW_DEVICE_DUPLICATE(backend, &out->list, rows.list, rows.count, err) : QW_OK;
}

qw_status qw_rows_measure(qw_backend *backend, qw_csr_rows *rows, int32_t n_extra, int64_t *total,
                          qw_error *err) {
    const int64_t n_items = (int64_t)rows->rows.count + 1;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &rows->starts, n_items, err));
    const qw_measure_row_args args = {*rows, n_extra};
    QW_CHECK(qw_steps_total(backend, QW_STEP(qw_measure_row, &args, n_items), total, 1, err));
    return qw_steps_scan(backend, rows->starts, n_items, err);
}
