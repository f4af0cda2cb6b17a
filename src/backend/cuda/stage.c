/* Packing host rows into the pinned ring. */
#include "backend/cuda/bin.h"

qw_stage qw_stage_of(qw_sample rows) {
    const qw_source *first = rows.parts[0].source;
    int32_t dtype = qw_source_packed_type(first);
    bool is_alike = true;
    bool is_narrow = true;
    for (int64_t i = 0; i < rows.n_parts; i++) {
        const qw_source *source = rows.parts[i].source;
        is_alike &= qw_source_packed_type(source) == dtype &&
                    qw_source_is_row_major(source) == qw_source_is_row_major(first);
        is_narrow &= source->is_narrow;
    }
    if (!is_alike) dtype = is_narrow ? QW_TYPE_FLOAT32 : QW_TYPE_FLOAT64;
    return (qw_stage){
        rows, {0, rows.n_columns, dtype}, !qw_source_is_row_major(first), rows.n_rows};
}

static void pack_rows(const qw_sample *sample, qw_packing packing, int64_t first, int64_t count,
                      uint8_t *to) {
    for (const qw_sample_part *part = sample->parts; count > 0; part++) {
        if (first >= part->rows.count) {
            first -= part->rows.count;
            continue;
        }
        const qw_row_block rows = qw_block_part(part->rows, first, count);
        qw_source_pack(part->source, rows, packing, to);
        to += (int64_t)rows.count * packing.n_columns * qw_type_size(packing.dtype);
        count -= rows.count;
        first = 0;
    }
}

static void gather_rows(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    (void)thread;
    const qw_stage *stage = context;
    pack_rows(&stage->rows, stage->packing, first, count, to);
}

static void gather_values(void *context, void *to, int64_t first, int64_t count, int32_t thread) {
    (void)thread;
    const qw_stage *stage = context;
    const qw_packing all = stage->packing;
    const int64_t chunk_items = stage->chunk_rows * all.n_columns;
    for (int64_t done = 0, run = 0; done < count; done += run) {
        const int64_t chunk_start = (first + done) / chunk_items * stage->chunk_rows;
        const int64_t n_rows = QW_MIN(stage->chunk_rows, stage->rows.n_rows - chunk_start);
        const int64_t item = (first + done) % chunk_items;
        const qw_packing one = {all.first_column + (int32_t)(item / n_rows), 1, all.dtype};
        run = QW_MIN(count - done, n_rows - item % n_rows);
        pack_rows(&stage->rows, one, chunk_start + item % n_rows, run,
                  (uint8_t *)to + done * qw_type_size(all.dtype));
    }
}

int64_t qw_stage_row_items(const qw_stage *stage) {
    return stage->is_by_column ? stage->packing.n_columns : 1;
}

qw_feed qw_stage_feed(qw_stage *stage) {
    const int64_t row_items = qw_stage_row_items(stage);
    const int64_t item_values = stage->packing.n_columns / row_items;
    return (qw_feed){.n_items = stage->rows.n_rows * row_items,
                     .item_bytes = (size_t)(item_values * qw_type_size(stage->packing.dtype)),
                     .chunk_items = stage->chunk_rows * row_items,
                     .gather = stage->is_by_column ? gather_values : gather_rows,
                     .context = stage};
}

qw_matrix qw_stage_matrix(const qw_stage *stage, const void *chunk, int64_t n_rows) {
    const int32_t dtype = stage->packing.dtype;
    const int64_t size = qw_type_size(dtype);
    if (stage->is_by_column) return (qw_matrix){chunk, size, n_rows * size, dtype};
    return (qw_matrix){chunk, stage->packing.n_columns * size, size, dtype};
}
