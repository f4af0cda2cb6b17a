#include "bridge.h"

SEXP qwr_trainer_create(SEXP rows, SEXP params, SEXP base) {
    qw_dataset *dataset = qwr_object(rows, QWR_DATASET);
    const qw_model *model = qwr_optional(base, QWR_MODEL);
    const char *text = qwr_text(params);
    SEXP handle = PROTECT(qwr_handle(QWR_TRAINER));
    QWR_MAKE(handle, qw_trainer, qw_trainer_create(dataset, text, model, NULL, &made, err));
    UNPROTECT(1);
    return handle;
}

SEXP qwr_trainer_model(SEXP handle) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    SEXP model = qwr_handle(QWR_MODEL);
    qwr_hold(model, qw_trainer_model(trainer));
    return model;
}

SEXP qwr_trainer_device(SEXP handle) {
    return Rf_ScalarString(qwr_utf8(qw_trainer_device(qwr_object(handle, QWR_TRAINER))));
}

SEXP qwr_trainer_use(SEXP handle, SEXP rows, SEXP is_validation) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    qw_dataset *dataset = qwr_object(rows, QWR_DATASET);
    if (Rf_asLogical(is_validation))
        QWR_RUN(qw_trainer_add_validation(trainer, dataset, NULL, err));
    else
        QWR_RUN(qw_trainer_set_dataset(trainer, dataset, NULL, err));
    return R_NilValue;
}

SEXP qwr_trainer_set_params(SEXP handle, SEXP params) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    const char *text = qwr_text(params);
    QWR_RUN(qw_trainer_set_params(trainer, text, err));
    return R_NilValue;
}

/* The derivatives are NULL for a built-in objective. Says whether no tree could split. */
SEXP qwr_trainer_update(SEXP handle, SEXP gradients, SEXP hessians) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    const qw_array first = qwr_array(gradients);
    const qw_array second = qwr_array(hessians);
    bool no_split = false;
    if (Rf_isNull(gradients))
        QWR_RUN(qw_trainer_update(trainer, &no_split, err));
    else
        QWR_RUN(qw_trainer_update_custom(trainer, &first, &second, &no_split, err));
    return Rf_ScalarLogical(no_split);
}

SEXP qwr_trainer_rollback(SEXP handle) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    QWR_RUN(qw_trainer_rollback(trainer, err));
    return R_NilValue;
}

SEXP qwr_trainer_fit_baseline(SEXP handle, SEXP n_rounds) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    const int32_t count = Rf_asInteger(n_rounds);
    QWR_RUN(qw_trainer_fit_baseline(trainer, count, err));
    return R_NilValue;
}

SEXP qwr_metrics(const qw_metric_info *metrics, int32_t count, SEXP values) {
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"name", "value", "higher_better", ""}));
    SET_VECTOR_ELT(out, 1, values);
    SEXP names = SET_VECTOR_ELT(out, 0, Rf_allocVector(STRSXP, count));
    int *is_higher_better = LOGICAL(SET_VECTOR_ELT(out, 2, Rf_allocVector(LGLSXP, count)));
    for (int32_t i = 0; i < count; i++) {
        SET_STRING_ELT(names, i, qwr_utf8(metrics[i].name));
        is_higher_better[i] = metrics[i].higher_is_better;
    }
    UNPROTECT(1);
    return out;
}

SEXP qwr_trainer_metrics(const qw_trainer *trainer, SEXP values) {
    const int32_t count = qw_trainer_n_metrics(trainer);
    qw_metric_info *metrics = (qw_metric_info *)R_alloc((size_t)count + 1, sizeof *metrics);
    for (int32_t i = 0; i < count; i++) metrics[i] = qw_trainer_metric(trainer, i);
    return qwr_metrics(metrics, count, values);
}

SEXP qwr_trainer_evaluate(SEXP handle, SEXP set) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    const int32_t which = Rf_asInteger(set);
    SEXP values = PROTECT(Rf_allocVector(REALSXP, qw_trainer_n_metrics(trainer)));
    if (XLENGTH(values)) QWR_RUN(qw_trainer_evaluate(trainer, which, REAL(values), err));
    SEXP out = qwr_trainer_metrics(trainer, values);
    UNPROTECT(1);
    return out;
}

SEXP qwr_trainer_scores(SEXP handle, SEXP set, SEXP length) {
    qw_trainer *trainer = qwr_object(handle, QWR_TRAINER);
    const int32_t which = Rf_asInteger(set);
    SEXP out = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)Rf_asReal(length)));
    QWR_RUN(qw_trainer_scores(trainer, which, false, REAL(out), XLENGTH(out), NULL, err));
    UNPROTECT(1);
    return out;
}
