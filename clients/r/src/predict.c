#include <limits.h>

#include "bridge.h"

SEXP qwr_predictor_create(SEXP trees, SEXP kind, SEXP rounds, SEXP params) {
    const qw_model *model = qwr_object(trees, QWR_MODEL);
    const qw_predict_kind which = (qw_predict_kind)Rf_asInteger(kind);
    const qw_rounds range = qwr_rounds(rounds);
    const char *text = qwr_text(params);
    SEXP handle = PROTECT(qwr_handle(QWR_PREDICTOR));
    QWR_MAKE(handle, qw_predictor, qw_predictor_create(model, which, range, text, &made, err));
    UNPROTECT(1);
    return handle;
}

SEXP qwr_predictor_add_background(SEXP handle, SEXP rows) {
    qw_predictor *predictor = qwr_object(handle, QWR_PREDICTOR);
    const qw_table table = qwr_table(rows);
    QWR_RUN(qw_predictor_add_background(predictor, &table, err));
    return R_NilValue;
}

static SEXP column_for_each_row(const qw_predictor *predictor, int64_t n_rows) {
    const int64_t width = qw_predictor_width(predictor);
    if (width > INT_MAX || n_rows > INT_MAX) Rf_error("The result is too large for a matrix");
    return Rf_allocMatrix(REALSXP, (int)width, (int)n_rows);
}

/* `scores` is NULL, or raw scores to start from, with a column for each row. */
SEXP qwr_predict_from(SEXP handle, SEXP rows, SEXP scores) {
    const qw_predictor *predictor = qwr_object(handle, QWR_PREDICTOR);
    const qw_table table = qwr_table(rows);
    SEXP out = PROTECT(column_for_each_row(predictor, table.n_rows));
    const qw_array start = qwr_array(scores);
    const qw_array *offsets = Rf_isNull(scores) ? NULL : &start;
    QWR_RUN(qw_predictor_run(predictor, &table, offsets, REAL(out), XLENGTH(out), err));
    UNPROTECT(1);
    return out;
}

SEXP qwr_predict(SEXP handle, SEXP rows) {
    return qwr_predict_from(handle, rows, R_NilValue);
}

/* The slots of a dgRMatrix of `n_result_rows` rows: the table's, class after class. */
SEXP qwr_predict_sparse(SEXP handle, SEXP rows, SEXP n_result_rows) {
    const qw_predictor *predictor = qwr_object(handle, QWR_PREDICTOR);
    const qw_table table = qwr_table(rows);
    const R_xlen_t n_rows = (R_xlen_t)Rf_asReal(n_result_rows);
    SEXP owners = PROTECT(Rf_allocVector(VECSXP, 3));
    for (int i = 0; i < 3; i++) SET_VECTOR_ELT(owners, i, qwr_handle(QWR_MEMORY));
    qw_sparse_result result = {0};
    const qw_status status = qw_predictor_run_sparse(predictor, &table, &result, qwr_enter());
    qwr_hold(VECTOR_ELT(owners, 0), result.offsets);
    qwr_hold(VECTOR_ELT(owners, 1), result.indices);
    qwr_hold(VECTOR_ELT(owners, 2), result.values);
    qwr_leave(status);

    const int64_t count = result.offsets[n_rows];
    if (count > INT_MAX) Rf_error("The result has more values than a sparse matrix can hold");
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"p", "j", "x", ""}));
    int *offsets = INTEGER(SET_VECTOR_ELT(out, 0, Rf_allocVector(INTSXP, n_rows + 1)));
    int *indices = INTEGER(SET_VECTOR_ELT(out, 1, Rf_allocVector(INTSXP, count)));
    double *values = REAL(SET_VECTOR_ELT(out, 2, Rf_allocVector(REALSXP, count)));
    for (R_xlen_t i = 0; i <= n_rows; i++) offsets[i] = (int)result.offsets[i];
    for (int64_t i = 0; i < count; i++) {
        indices[i] = result.indices[i];
        values[i] = result.values[i];
    }
    for (int i = 0; i < 3; i++) qwr_release(VECTOR_ELT(owners, i));
    UNPROTECT(2);
    return out;
}

/* Gives the number of values on each line of the result. */
SEXP qwr_predict_file(SEXP handle, SEXP data, SEXP params, SEXP result) {
    const qw_predictor *predictor = qwr_object(handle, QWR_PREDICTOR);
    const char *data_path = qwr_path(data);
    const char *text = qwr_text(params);
    const char *result_path = qwr_path(result);
    QWR_RUN(qw_predictor_run_file(predictor, data_path, text, result_path, err));
    return Rf_ScalarReal((double)qw_predictor_width(predictor));
}
