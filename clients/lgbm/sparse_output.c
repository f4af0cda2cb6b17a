/* Contributions as LightGBM returns them: a sparse matrix for each class, one after another, each
 * with offsets of its own from 0, in the input's types and orientation. */
#include "adapter.h"

typedef struct output {
    bool by_column;
    int64_t n_rows;
    int64_t n_lines; /* the rows or columns of one class's matrix */
    int offset_type;
    int value_type;
    void *offsets;
    int32_t *indices;
    void *values;
    int64_t *next; /* for each line, where its next entry goes */
} output;

static void set_offset(const output *to, int64_t index, int64_t offset) {
    if (to->offset_type == C_API_DTYPE_INT32) {
        ((int32_t *)to->offsets)[index] = (int32_t)offset;
    } else {
        ((int64_t *)to->offsets)[index] = offset;
    }
}

static void set_entry(const output *to, int64_t line, int64_t index, double value) {
    const int64_t at = to->next[line]++;
    to->indices[at] = (int32_t)index;
    if (to->value_type == C_API_DTYPE_FLOAT32) {
        ((float *)to->values)[at] = (float)value;
    } else {
        ((double *)to->values)[at] = value;
    }
}

static int copy_class(const qw_sparse_result *from, int32_t class_index, const output *to) {
    const int64_t *rows = from->offsets + class_index * to->n_rows;
    if (to->offset_type == C_API_DTYPE_INT32 && rows[to->n_rows] - rows[0] > INT32_MAX) {
        return REFUSE("The contributions are too many for int32 offsets: give int64 ones");
    }
    memset(to->next, 0, (size_t)(to->n_lines + 1) * sizeof *to->next);
    for (int64_t row = 0; row < to->n_rows; row++) {
        for (int64_t i = rows[row]; i < rows[row + 1]; i++) {
            to->next[(to->by_column ? from->indices[i] : row) + 1]++;
        }
    }
    to->next[0] = rows[0];
    for (int64_t line = 0; line <= to->n_lines; line++) {
        if (line > 0) to->next[line] += to->next[line - 1];
        set_offset(to, class_index * (to->n_lines + 1) + line, to->next[line] - rows[0]);
    }
    for (int64_t row = 0; row < to->n_rows; row++) {
        for (int64_t i = rows[row]; i < rows[row + 1]; i++) {
            const int32_t column = from->indices[i];
            set_entry(to, to->by_column ? column : row, to->by_column ? row : column,
                      from->values[i]);
        }
    }
    return 0;
}

static int convert(const qw_sparse_result *from, int32_t n_classes, output *to, int64_t *out_len) {
    out_len[0] = from->offsets[n_classes * to->n_rows];
    out_len[1] = n_classes * (to->n_lines + 1);
    CHECK(allocate_bytes((void *)&to->offsets, out_len[1],
                         to->offset_type == C_API_DTYPE_INT32 ? 4 : 8));
    CHECK(allocate_bytes((void *)&to->values, out_len[0],
                         to->value_type == C_API_DTYPE_FLOAT32 ? 4 : 8));
    CHECK(ALLOCATE(&to->indices, out_len[0]));
    CHECK(ALLOCATE(&to->next, to->n_lines + 1));
    for (int32_t k = 0; k < n_classes; k++) CHECK(copy_class(from, k, to));
    return 0;
}

static int explain(BoosterHandle booster, prediction wanted, const qw_table *table, output *to,
                   int64_t *out_len) {
    const qw_model_info info = qw_model_describe(booster->model);
    qw_predictor *predictor;
    qw_sparse_result found = {0};
    to->n_rows = table->n_rows;
    to->n_lines = to->by_column ? info.n_features + 1 : table->n_rows;
    CHECK(create_predictor(booster, wanted, &predictor));
    int outcome = result(qw_predictor_run_sparse(predictor, table, &found, ERR));
    if (!outcome) outcome = convert(&found, info.n_trees_per_round, to, out_len);
    qw_predictor_free(predictor);
    qw_free(found.offsets);
    qw_free(found.indices);
    qw_free(found.values);
    free(to->next);
    return outcome;
}

int LGBM_BoosterPredictSparseOutput(BoosterHandle h, const void *indptr, int indptr_type,
                                    const int32_t *indices, const void *data, int data_type,
                                    int64_t nindptr, int64_t nelem, int64_t num_col_or_row,
                                    int predict_type, int start_iter, int n_iter,
                                    const char *params, int matrix_type, int64_t *out_len,
                                    void **out_indptr, int32_t **out_indices, void **out_data) {
    const sparse_input input = {indptr,    indptr_type, indices, data,
                                data_type, nindptr,     nelem,   num_col_or_row};
    const prediction wanted = {predict_type, {start_iter, n_iter}, params};
    output to = {.by_column = matrix_type == C_API_MATRIX_TYPE_CSC,
                 .offset_type = indptr_type,
                 .value_type = data_type};
    qw_table table;
    NEED(h, out_len, (void *)out_indptr, (void *)out_indices, (void *)out_data);
    if (predict_type != C_API_PREDICT_CONTRIB)
        return REFUSE("Only contributions have sparse output");
    if (!to.by_column && matrix_type != C_API_MATRIX_TYPE_CSR) {
        return REFUSE("Unknown matrix type %d", matrix_type);
    }
    CHECK(sparse_table(to.by_column ? QW_TABLE_CSC : QW_TABLE_CSR, input, &table));
    if (READING(h, explain(h, wanted, &table, &to, out_len)) != 0) {
        LGBM_BoosterFreePredictSparse(to.offsets, to.indices, to.values, indptr_type, data_type);
        return -1;
    }
    *out_indptr = to.offsets;
    *out_indices = to.indices;
    *out_data = to.values;
    return 0;
}

int LGBM_BoosterFreePredictSparse(void *indptr, int32_t *indices, void *data, int indptr_type,
                                  int data_type) {
    (void)indptr_type;
    (void)data_type;
    free(indptr);
    free(indices);
    free(data);
    return 0;
}
