/* The arguments of the kernels in predict.cu and explain.cu. */
#ifndef QW_KERNELS_PREDICT_H
#define QW_KERNELS_PREDICT_H

#include "math/interactions.h"
#include "math/interventional.h"
#include "math/values.h"

enum {
    QW_KEY_TILE = 32, /* keys are stored for this many rows at a time: [tile][slot][row] */
    QW_MAX_WALK_THREADS = 1024,
    QW_EXPLAIN_THREADS = 128,
};

/* Rows in device memory, from row 0 of whichever of `matrix` and `csr` has values. */
typedef struct qw_device_rows {
    int64_t n_rows;
    int64_t first_in_batch; /* of these rows, for reporting */
    int32_t n_columns;
    bool is_compact; /* the matrix has only the columns that the forest uses */
    qw_matrix matrix;
    qw_csr csr;
    int64_t first_entry; /* the offset at which the CSR's indices and values begin */
    const void *offsets; /* of the scores; or NULL */
    int32_t offsets_dtype;
} qw_device_rows;

typedef struct qw_predict_args {
    qw_forest forest;
    qw_scoring scoring;
    qw_device_rows rows;
    const int32_t *first_slots; /* for each of the model's columns, and one more */
    int32_t n_model_columns;
    uint64_t *keys;     /* wide; NULL for the kernels that keep them in shared memory */
    uint64_t *fraction; /* as in qw_predict_batch; NULL if the forest has no categories */
    double *out;
    int64_t width;
} qw_predict_args;

/* A block takes QW_EXPLAIN_THREADS rows through one part of the rounds of one class. Blocks are
 * numbered [class][part][rows], and so is their working memory. */
typedef struct qw_explain_args {
    qw_predict_args common;
    qw_shap_paths paths;
    const int32_t *columns; /* of each input in the output; NULL if that is compact */
    int32_t n_inputs;
    int32_t n_parts;
    int64_t n_row_blocks;
    qw_patterns patterns; /* for interventional values */
    int32_t n_values;     /* of a row and class: the inputs', and then the pairs' */
    bool has_pairs;       /* the output is a matrix */
    bool adds;            /* it holds the values of earlier parts of a background */
    double *frames;
    uint8_t *standings;
    uint64_t *masks;
    double *values;
} qw_explain_args;

QW_INLINE int64_t qw_first_key(int64_t row, int32_t n_slots) {
    return row / QW_KEY_TILE * QW_KEY_TILE * n_slots + row % QW_KEY_TILE;
}

QW_INLINE double qw_row_offset(const qw_predict_args *args, int64_t row, int32_t k) {
    if (!args->rows.offsets) return 0;
    const int64_t at = row * args->forest.n_classes + k;
    return qw_load_item(args->rows.offsets, args->rows.offsets_dtype, at);
}

#endif
