#include <string.h>

#include "bridge.h"

/* `source` is a file's path, or a model's text as raw bytes. */
SEXP qwr_model_load(SEXP source) {
    SEXP handle = PROTECT(qwr_handle(QWR_MODEL));
    if (Rf_isString(source)) {
        const char *path = qwr_path(source);
        QWR_MAKE(handle, qw_model, qw_model_load(path, &made, err));
    } else {
        const char *text = (const char *)RAW(source);
        QWR_MAKE(handle, qw_model, qw_model_from_text(text, (size_t)XLENGTH(source), &made, err));
    }
    UNPROTECT(1);
    return handle;
}

SEXP qwr_model_save(SEXP handle, SEXP rounds, SEXP importance, SEXP file) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    const qw_rounds range = qwr_rounds(rounds);
    const qw_importance kind = (qw_importance)Rf_asInteger(importance);
    const char *path = qwr_path(file);
    QWR_RUN(qw_model_save(model, QW_FORMAT_TEXT, range, kind, path, err));
    return R_NilValue;
}

/* Raw bytes, since a string of R's holds less than 2 GB. */
SEXP qwr_model_bytes(SEXP handle, SEXP rounds, SEXP importance, SEXP as_json) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    const qw_rounds range = qwr_rounds(rounds);
    const qw_importance kind = (qw_importance)Rf_asInteger(importance);
    const qw_model_format format = Rf_asLogical(as_json) ? QW_FORMAT_JSON : QW_FORMAT_TEXT;
    size_t size_bytes = 0;
    SEXP text = PROTECT(qwr_handle(QWR_MEMORY));
    QWR_MAKE(text, char, qw_model_to_text(model, format, range, kind, &made, &size_bytes, err));
    SEXP out = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)size_bytes));
    memcpy(RAW(out), qwr_object(text, QWR_MEMORY), size_bytes);
    qwr_release(text);
    UNPROTECT(2);
    return out;
}

SEXP qwr_model_describe(SEXP handle) {
    const qw_model_info info = qw_model_describe(qwr_object(handle, QWR_MODEL));
    const char *names[] = {"n_features", "n_classes", "n_trees_per_round", "n_rounds", ""};
    const int counts[] = {info.n_features, info.n_classes, info.n_trees_per_round, info.n_rounds};
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, names));
    for (int i = 0; i < Rf_length(out); i++) SET_VECTOR_ELT(out, i, Rf_ScalarInteger(counts[i]));
    UNPROTECT(1);
    return out;
}

SEXP qwr_model_names(SEXP handle) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    SEXP names = PROTECT(Rf_allocVector(STRSXP, qw_model_describe(model).n_features));
    for (int32_t i = 0; i < Rf_length(names); i++) {
        qw_feature_info feature = {0};
        QWR_RUN(qw_model_feature(model, i, &feature, err));
        SET_STRING_ELT(names, i, qwr_utf8(feature.name));
    }
    UNPROTECT(1);
    return names;
}

static SEXP json_of(SEXP handle, qw_status (*write)(const qw_model *, char **, qw_error *)) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    SEXP text = PROTECT(qwr_handle(QWR_MEMORY));
    QWR_MAKE(text, char, write(model, &made, err));
    SEXP out = qwr_take_text(text);
    UNPROTECT(1);
    return out;
}

SEXP qwr_model_params(SEXP handle) {
    return json_of(handle, qw_model_params);
}

SEXP qwr_model_classes(SEXP handle) {
    return json_of(handle, qw_model_class_names);
}

/* `names` is a list in JSON. */
SEXP qwr_model_name_classes(SEXP handle, SEXP names) {
    qw_model *model = qwr_object(handle, QWR_MODEL);
    const char *json = qwr_text(names);
    QWR_RUN(qw_model_name_classes(model, json, err));
    return R_NilValue;
}

/* A matrix of two columns: the times, and the cumulative hazard at each. */
SEXP qwr_model_baseline(SEXP handle, SEXP rounds) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    const qw_rounds range = qwr_rounds(rounds);
    int64_t n_times = 0;
    SEXP values = PROTECT(qwr_handle(QWR_MEMORY));
    QWR_MAKE(values, double, qw_model_baseline(model, range, &made, &n_times, err));
    SEXP out = PROTECT(Rf_allocMatrix(REALSXP, (int)n_times, 2));
    if (n_times)
        memcpy(REAL(out), qwr_object(values, QWR_MEMORY), 2 * (size_t)n_times * sizeof(double));
    qwr_release(values);
    UNPROTECT(2);
    return out;
}

SEXP qwr_model_bounds(SEXP handle) {
    const qw_model *model = qwr_object(handle, QWR_MODEL);
    SEXP out = Rf_allocVector(REALSXP, 2);
    qw_model_bounds(model, REAL(out), REAL(out) + 1);
    return out;
}
