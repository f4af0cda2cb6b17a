/* Prediction. */
#include <stdio.h>

#include "adapter.h"

struct lgbm_fast_config {
    BoosterHandle booster;
    prediction wanted; /* with a copy of the parameters */
    int data_type;
    int32_t n_columns;
    kept_predictor kept;
};

int create_predictor(BoosterHandle booster, prediction wanted, qw_predictor **out) {
    static const qw_predict_kind kinds[] = {QW_PREDICT_VALUE, QW_PREDICT_RAW, QW_PREDICT_LEAF,
                                            QW_PREDICT_CONTRIBUTION};
    char *params;
    if (wanted.type < 0 || wanted.type > C_API_PREDICT_CONTRIB) {
        return REFUSE("Unknown prediction type %d", wanted.type);
    }
    CHECK(with_verbosity(wanted.params, &params));
    const qw_status status =
        qw_predictor_create(booster->model, kinds[wanted.type], wanted.rounds, params, out, ERR);
    free(params);
    return result(status);
}

static void clear(kept_predictor *kept) {
    qw_predictor_free(kept->core);
    free((void *)kept->made_for.params);
    kept->core = NULL;
    kept->made_for.params = NULL;
}

/* What another thread of the parent was using may be half made, so it is left alone. */
static void adopt(kept_predictor *kept) {
    if (!begin_adoption(&kept->process)) return;
    if (kept->is_busy) {
        kept->core = NULL;
        kept->made_for.params = NULL;
        kept->is_busy = false;
    }
    kept->lock = (qw_mutex)QW_MUTEX_INIT;
    end_adoption(&kept->process);
}

void kept_predictor_free(kept_predictor *kept) {
    adopt(kept);
    clear(kept);
}

static int copy_params(prediction *wanted) {
    wanted->params = strdup(wanted->params ? wanted->params : "");
    return wanted->params ? 0 : REFUSE("Out of memory");
}

static int renew(kept_predictor *kept, BoosterHandle booster, prediction wanted) {
    const prediction *had = &kept->made_for;
    if (kept->core && kept->generation == booster->generation && had->type == wanted.type &&
        had->rounds.first == wanted.rounds.first && had->rounds.count == wanted.rounds.count &&
        strcmp(had->params, wanted.params ? wanted.params : "") == 0) {
        return 0;
    }
    clear(kept);
    CHECK(copy_params(&wanted));
    kept->made_for = wanted;
    kept->generation = booster->generation;
    return create_predictor(booster, wanted, &kept->core);
}

/* Where the rows come from and where their results go. */
typedef struct request {
    const qw_table *tables;
    int64_t n_tables;
    int64_t *out_len;
    double *out;
} request;

static int run(const qw_predictor *predictor, request rows) {
    *rows.out_len = 0;
    for (int64_t i = 0; i < rows.n_tables; i++) {
        const int64_t length = rows.tables[i].n_rows * qw_predictor_width(predictor);
        CHECK(result(qw_predictor_run(predictor, &rows.tables[i], NULL, rows.out + *rows.out_len,
                                      length, ERR)));
        *rows.out_len += length;
    }
    return 0;
}

/* Calls tend to repeat, so the last predictor is kept. A batch that finds it busy makes its own,
 * which costs a single row more than waiting does. */
static int run_kept(kept_predictor *kept, BoosterHandle booster, prediction wanted, request rows) {
    const bool waits = rows.n_tables == 1 && rows.tables->n_rows == 1;
    adopt(kept);
    if (waits) qw_mutex_lock(&kept->lock);
    if (waits || qw_mutex_try_lock(&kept->lock)) {
        kept->is_busy = true;
        const int outcome = renew(kept, booster, wanted) ? -1 : run(kept->core, rows);
        kept->is_busy = false;
        qw_mutex_unlock(&kept->lock);
        return outcome;
    }
    qw_predictor *predictor;
    CHECK(create_predictor(booster, wanted, &predictor));
    const int outcome = run(predictor, rows);
    qw_predictor_free(predictor);
    return outcome;
}

static int predict(BoosterHandle booster, prediction wanted, request rows) {
    NEED(booster, rows.out_len, rows.out);
    return READING(booster, run_kept(&booster->kept, booster, wanted, rows));
}

/* Every prediction call has these arguments. */
#define WANTED ((prediction){predict_type, {start_iter, n_iter}, params})

int LGBM_BoosterCalcNumPredict(BoosterHandle h, int num_row, int predict_type, int start_iter,
                               int n_iter, int64_t *out_len) {
    const char *params = "device_type=cpu";
    qw_predictor *predictor = NULL;
    NEED(h, out_len);
    CHECK(READING(h, create_predictor(h, WANTED, &predictor)));
    *out_len = num_row * qw_predictor_width(predictor);
    qw_predictor_free(predictor);
    return 0;
}

int LGBM_BoosterPredictForMat(BoosterHandle h, const void *data, int data_type, int32_t nrow,
                              int32_t ncol, int is_row_major, int predict_type, int start_iter,
                              int n_iter, const char *params, int64_t *out_len,
                              double *out_result) {
    qw_table table;
    CHECK(dense_table(data, data_type, nrow, ncol, is_row_major, &table));
    return predict(h, WANTED, (request){&table, 1, out_len, out_result});
}

int LGBM_BoosterPredictForMatSingleRow(BoosterHandle h, const void *data, int data_type, int ncol,
                                       int is_row_major, int predict_type, int start_iter,
                                       int n_iter, const char *params, int64_t *out_len,
                                       double *out_result) {
    return LGBM_BoosterPredictForMat(h, data, data_type, 1, ncol, is_row_major, predict_type,
                                     start_iter, n_iter, params, out_len, out_result);
}

int LGBM_BoosterPredictForMats(BoosterHandle h, const void **data, int data_type, int32_t nrow,
                               int32_t ncol, int predict_type, int start_iter, int n_iter,
                               const char *params, int64_t *out_len, double *out_result) {
    qw_table table;
    char *matrix;
    NEED((void *)data);
    CHECK(dense_table(NULL, data_type, nrow, ncol, true, &table));
    if (ncol < 1) return REFUSE("A row cannot have %d columns", ncol);
    for (int32_t row = 0; row < nrow; row++) NEED(data[row]);
    const size_t row_bytes = (size_t)table.row_stride_bytes;
    CHECK(allocate_bytes((void *)&matrix, nrow, row_bytes));
    for (int32_t row = 0; row < nrow; row++) memcpy(matrix + row * row_bytes, data[row], row_bytes);
    table.values = matrix;
    const int outcome = predict(h, WANTED, (request){&table, 1, out_len, out_result});
    free(matrix);
    return outcome;
}

int LGBM_BoosterPredictForCSR(BoosterHandle h, const void *indptr, int indptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t nindptr, int64_t nelem, int64_t num_col, int predict_type,
                              int start_iter, int n_iter, const char *params, int64_t *out_len,
                              double *out_result) {
    const sparse_input input = {indptr,    indptr_type, indices, data,
                                data_type, nindptr,     nelem,   num_col};
    qw_table table;
    CHECK(sparse_table(QW_TABLE_CSR, input, &table));
    return predict(h, WANTED, (request){&table, 1, out_len, out_result});
}

/* There is room for one row's results, whatever the offsets say. */
int LGBM_BoosterPredictForCSRSingleRow(BoosterHandle h, const void *indptr, int indptr_type,
                                       const int32_t *indices, const void *data, int data_type,
                                       int64_t nindptr, int64_t nelem, int64_t num_col,
                                       int predict_type, int start_iter, int n_iter,
                                       const char *params, int64_t *out_len, double *out_result) {
    return LGBM_BoosterPredictForCSR(h, indptr, indptr_type, indices, data, data_type,
                                     nindptr < 2 ? 0 : 2, nelem, num_col, predict_type, start_iter,
                                     n_iter, params, out_len, out_result);
}

int LGBM_BoosterPredictForCSC(BoosterHandle h, const void *col_ptr, int col_ptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t ncol_ptr, int64_t nelem, int64_t num_row, int predict_type,
                              int start_iter, int n_iter, const char *params, int64_t *out_len,
                              double *out_result) {
    const sparse_input input = {col_ptr,   col_ptr_type, indices, data,
                                data_type, ncol_ptr,     nelem,   num_row};
    qw_table table;
    CHECK(sparse_table(QW_TABLE_CSC, input, &table));
    return predict(h, WANTED, (request){&table, 1, out_len, out_result});
}

static int predict_arrow(arrow_input *input, int outcome, BoosterHandle booster, prediction wanted,
                         request results) {
    if (!outcome) outcome = arrow_make_tables(input);
    results.tables = input->tables;
    results.n_tables = input->n_chunks;
    if (!outcome) outcome = predict(booster, wanted, results);
    arrow_release(input);
    return outcome;
}

int LGBM_BoosterPredictForArrow(BoosterHandle h, int64_t n_chunks, struct ArrowArray *chunks,
                                struct ArrowSchema *schema, int predict_type, int start_iter,
                                int n_iter, const char *params, int64_t *out_len,
                                double *out_result) {
    arrow_input input = {.schema = schema, .chunks = chunks, .n_chunks = n_chunks};
    return predict_arrow(&input, 0, h, WANTED, (request){NULL, 0, out_len, out_result});
}

int LGBM_BoosterPredictForArrowStream(BoosterHandle h, struct ArrowArrayStream *stream,
                                      int predict_type, int start_iter, int n_iter,
                                      const char *params, int64_t *out_len, double *out_result) {
    arrow_input input;
    return predict_arrow(&input, arrow_read_stream(stream, &input), h, WANTED,
                         (request){NULL, 0, out_len, out_result});
}

int LGBM_BoosterPredictForFile(BoosterHandle h, const char *data_filename, int data_has_header,
                               int predict_type, int start_iter, int n_iter, const char *params,
                               const char *result_filename) {
    qw_predictor *predictor = NULL;
    char *given = NULL;
    char *all = NULL;
    NEED(h);
    CHECK(READING(h, create_predictor(h, WANTED, &predictor)));
    int outcome = with_verbosity(params, &given);
    const size_t size_bytes = outcome ? 0 : strlen(given) + sizeof "header=0 ";
    if (!outcome) outcome = ALLOCATE(&all, (int64_t)size_bytes);
    if (!outcome) {
        (void)snprintf(all, size_bytes, "header=%d %s", data_has_header != 0, given);
        outcome =
            result(qw_predictor_run_file(predictor, data_filename, all, result_filename, ERR));
    }
    free(given);
    free(all);
    qw_predictor_free(predictor);
    return outcome;
}

/* ---- Single rows with their settings made once ---------------------------------------------- */

int LGBM_FastConfigFree(FastConfigHandle fastConfig) {
    if (!fastConfig) return 0;
    kept_predictor_free(&fastConfig->kept);
    free((void *)fastConfig->wanted.params);
    free(fastConfig);
    return 0;
}

int LGBM_BoosterPredictForMatSingleRowFastInit(BoosterHandle h, int predict_type, int start_iter,
                                               int n_iter, int data_type, int32_t ncol,
                                               const char *params, FastConfigHandle *out) {
    FastConfigHandle config;
    qw_table unused;
    NEED(h, (void *)out);
    CHECK(dense_table(NULL, data_type, 1, ncol, true, &unused));
    CHECK(allocate_bytes((void *)&config, 1, sizeof *config));
    *config = (struct lgbm_fast_config){h, WANTED, data_type, .n_columns = ncol};
    if (copy_params(&config->wanted) || READING(h, renew(&config->kept, h, config->wanted))) {
        LGBM_FastConfigFree(config);
        return -1;
    }
    *out = config;
    return 0;
}

int LGBM_BoosterPredictForCSRSingleRowFastInit(BoosterHandle h, int predict_type, int start_iter,
                                               int n_iter, int data_type, int64_t num_col,
                                               const char *params, FastConfigHandle *out) {
    if (num_col < 1 || num_col >= INT32_MAX)
        return REFUSE("A row cannot have %lld columns", (long long)num_col);
    return LGBM_BoosterPredictForMatSingleRowFastInit(h, predict_type, start_iter, n_iter,
                                                      data_type, (int32_t)num_col, params, out);
}

static int predict_fast(FastConfigHandle config, request row) {
    NEED(row.out_len, row.out);
    return READING(config->booster, run_kept(&config->kept, config->booster, config->wanted, row));
}

int LGBM_BoosterPredictForMatSingleRowFast(FastConfigHandle cfg, const void *data, int64_t *out_len,
                                           double *out_result) {
    qw_table table;
    NEED(cfg);
    CHECK(dense_table(data, cfg->data_type, 1, cfg->n_columns, true, &table));
    return predict_fast(cfg, (request){&table, 1, out_len, out_result});
}

int LGBM_BoosterPredictForCSRSingleRowFast(FastConfigHandle cfg, const void *indptr,
                                           int indptr_type, const int32_t *indices,
                                           const void *data, int64_t nindptr, int64_t nelem,
                                           int64_t *out_len, double *out_result) {
    NEED(cfg);
    const sparse_input input = {indptr,         indptr_type,         indices, data,
                                cfg->data_type, nindptr < 2 ? 0 : 2, nelem,   cfg->n_columns};
    qw_table table;
    CHECK(sparse_table(QW_TABLE_CSR, input, &table));
    return predict_fast(cfg, (request){&table, 1, out_len, out_result});
}
