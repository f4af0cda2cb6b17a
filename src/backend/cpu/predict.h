/* What prediction and SHAP values share on the CPU: a thread's block of rows, as keys. */
#ifndef QW_BACKEND_CPU_PREDICT_H
#define QW_BACKEND_CPU_PREDICT_H

#include "backend/predict.h"

enum { QW_MAX_BLOCK_ROWS = 512, QW_MAX_EXPLAINED_ROWS = 32 };

/* Rows lie in groups of `lanes`, and a group's keys for one slot are adjacent: with QW_LANES they
 * fill a cache line. */
typedef struct qw_key_block {
    const qw_packed_model *model;
    const qw_predict_batch *batch;
    int64_t first; /* within the batch */
    int32_t n_rows;
    int32_t lanes; /* 1 or QW_LANES */
    uint64_t *keys;
} qw_key_block;

static inline qw_row_keys qw_block_keys(const qw_key_block *block, int32_t row) {
    const int32_t lane = row & (block->lanes - 1);
    const int64_t start = (int64_t)(row - lane) * block->model->forest.n_slots + lane;
    return (qw_row_keys){block->keys + start, (uint32_t)block->lanes};
}

static inline double *qw_block_out(const qw_key_block *block, int32_t row) {
    return block->batch->out + (block->first + row) * block->batch->width;
}

static inline double qw_block_offset(const qw_key_block *block, int32_t row, int32_t k) {
    const qw_array *offsets = block->batch->offsets;
    if (!offsets) return 0;
    const int64_t at = block->batch->first_row + block->first + row;
    return qw_load_item(offsets->data, offsets->dtype, at * block->model->forest.n_classes + k);
}

/* The working memory that qw_cpu_explain() needs for each row, in doubles. */
int64_t qw_cpu_explain_room(const qw_packed_model *model);

/* Writes the contributions or the interactions of up to QW_MAX_EXPLAINED_ROWS rows. */
void qw_cpu_explain(const qw_key_block *block, double *room);

/* The same for interventional values, of any number of rows in lanes. */
int64_t qw_cpu_interventional_room(const qw_packed_model *model);
void qw_cpu_intervene(const qw_key_block *block, double *room);

/* One class of a row, from its inputs' values, which lie `stride` apart. */
void qw_cpu_write_contributions(const qw_key_block *block, int32_t row, int32_t k,
                                const double *values, int64_t stride);

#endif
