#include "bridge.h"

/* `data` is a table or a file's path. */
SEXP qwr_dataset_create(SEXP data, SEXP params, SEXP names, SEXP reference, SEXP base) {
    const qw_dataset_options options = {.params = qwr_text(params),
                                        .feature_names = qwr_texts(names),
                                        .reference = qwr_optional(reference, QWR_DATASET),
                                        .base = qwr_optional(base, QWR_MODEL)};
    SEXP handle = PROTECT(qwr_handle(QWR_DATASET));
    if (Rf_isString(data)) {
        const char *path = qwr_path(data);
        QWR_MAKE(handle, qw_dataset, qw_dataset_read(path, &options, &made, err));
    } else {
        const qw_table table = qwr_table(data);
        QWR_MAKE(handle, qw_dataset, qw_dataset_create(&table, 1, &options, &made, err));
    }
    UNPROTECT(1);
    return handle;
}

SEXP qwr_dataset_subset(SEXP parent, SEXP rows) {
    const qw_dataset *dataset = qwr_object(parent, QWR_DATASET);
    const qw_array chosen = qwr_array(rows);
    SEXP handle = PROTECT(qwr_handle(QWR_DATASET));
    QWR_MAKE(handle, qw_dataset, qw_dataset_subset(dataset, &chosen, &made, err));
    UNPROTECT(1);
    return handle;
}

/* `data` is a table, a file's path, or the Dataset of which these are the given `rows`. Without
 * `base`, the scores are dropped. */
SEXP qwr_dataset_score(SEXP handle, SEXP base, SEXP data, SEXP rows, SEXP params) {
    qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    const qw_model *model = qwr_optional(base, QWR_MODEL);
    qw_raw_rows raw = {.params = qwr_text(params), .parent_rows = qwr_array(rows)};
    qw_table table;
    if (Rf_isString(data)) {
        raw.path = qwr_path(data);
    } else if (TYPEOF(data) == EXTPTRSXP) {
        raw.parent = qwr_object(data, QWR_DATASET);
    } else if (model) {
        table = qwr_table(data);
        raw.table = &table;
    }
    QWR_RUN(qw_dataset_score(dataset, model, &raw, err));
    return R_NilValue;
}

SEXP qwr_dataset_is_saved(SEXP file) {
    const char *path = qwr_path(file);
    bool is_saved = false;
    QWR_RUN(qw_dataset_is_saved(path, &is_saved, err));
    return Rf_ScalarLogical(is_saved);
}

SEXP qwr_dataset_save(SEXP handle, SEXP file) {
    const qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    const char *path = qwr_path(file);
    QWR_RUN(qw_dataset_save(dataset, path, err));
    return R_NilValue;
}

/* Only labels may be a matrix. */
SEXP qwr_dataset_set_field(SEXP handle, SEXP field, SEXP values) {
    qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    const qw_array array = qwr_array(values);
    const qw_field which = (qw_field)Rf_asInteger(field);
    if (Rf_isMatrix(values))
        QWR_RUN(qw_dataset_set_labels(dataset, &array, Rf_ncols(values), err));
    else
        QWR_RUN(qw_dataset_set_field(dataset, which, &array, err));
    return R_NilValue;
}

SEXP qwr_dataset_field(SEXP handle, SEXP field) {
    const qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    qw_field which = (qw_field)Rf_asInteger(field);
    const int32_t n_columns = which == QW_FIELD_LABEL ? qw_dataset_n_label_columns(dataset) : 1;
    if (which == QW_FIELD_LABEL && qw_dataset_field_length(dataset, QW_FIELD_PRECISE_LABEL))
        which = QW_FIELD_PRECISE_LABEL;
    qw_array array = {0};
    QWR_RUN(qw_dataset_field(dataset, which, &array, err));
    if (array.length == 0) return R_NilValue;
    const SEXPTYPE type = array.dtype == QW_INT32 ? INTSXP : REALSXP;
    SEXP values = n_columns > 1 ? Rf_allocMatrix(type, (int)(array.length / n_columns), n_columns)
                                : Rf_allocVector(type, array.length);
    for (int64_t i = 0; i < array.length; i++) {
        if (array.dtype == QW_INT32)
            INTEGER(values)[i] = ((const int32_t *)array.data)[i];
        else if (array.dtype == QW_FLOAT32)
            REAL(values)[i] = ((const float *)array.data)[i];
        else
            REAL(values)[i] = ((const double *)array.data)[i];
    }
    return values;
}

/* The number of rows, each feature's name and number of bins, and the least and greatest
 * min_data_in_leaf that would keep the same features. */
SEXP qwr_dataset_describe(SEXP handle) {
    const qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    const int32_t n_features = qw_dataset_n_features(dataset);
    SEXP out = PROTECT(
        Rf_mkNamed(VECSXP, (const char *[]){"n_rows", "names", "n_bins", "leaf_sizes", ""}));
    SET_VECTOR_ELT(out, 0, Rf_ScalarReal((double)qw_dataset_n_rows(dataset)));
    SEXP names = SET_VECTOR_ELT(out, 1, Rf_allocVector(STRSXP, n_features));
    SEXP n_bins = SET_VECTOR_ELT(out, 2, Rf_allocVector(INTSXP, n_features));
    int *leaf_sizes = INTEGER(SET_VECTOR_ELT(out, 3, Rf_allocVector(INTSXP, 2)));
    leaf_sizes[0] = qw_dataset_leaf_sizes(dataset).least;
    leaf_sizes[1] = qw_dataset_leaf_sizes(dataset).most;
    for (int32_t i = 0; i < n_features; i++) {
        qw_feature_info feature = {0};
        QWR_RUN(qw_dataset_feature(dataset, i, &feature, err));
        SET_STRING_ELT(names, i, qwr_utf8(feature.name));
        INTEGER(n_bins)[i] = feature.n_bins;
    }
    UNPROTECT(1);
    return out;
}

SEXP qwr_dataset_set_names(SEXP handle, SEXP names) {
    qw_dataset *dataset = qwr_object(handle, QWR_DATASET);
    const char *const *texts = qwr_texts(names);
    QWR_RUN(qw_dataset_set_feature_names(dataset, texts, Rf_length(names), err));
    return R_NilValue;
}
