/* The GPU's side of backend/bin.h. Its kernels are the steps of steps/bin.h. */
#ifndef QW_BACKEND_CUDA_BIN_H
#define QW_BACKEND_CUDA_BIN_H

#include "backend/bin.h"
#include "backend/cuda/backend.h"

qw_status qw_cuda_survey(qw_backend *backend, const qw_survey *survey, qw_error *err);

/* Dense host rows on their way to the card, in chunks. A chunk lies row after row or column after
 * column, whichever the host can read in order. */
typedef struct qw_stage {
    qw_sample rows;
    qw_packing packing;
    bool is_by_column;
    int64_t chunk_rows;
} qw_stage;

/* All the columns, in one chunk. */
qw_stage qw_stage_of(qw_sample rows);

/* A feed without its `consume`. The context is `stage`. */
qw_feed qw_stage_feed(qw_stage *stage);

/* How many of the feed's items make a row. */
int64_t qw_stage_row_items(const qw_stage *stage);
qw_matrix qw_stage_matrix(const qw_stage *stage, const void *chunk, int64_t n_rows);

#endif
