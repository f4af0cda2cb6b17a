/* A run whose loop is in R: the rounds of its folds, their summary, and early stopping. */
#include "bridge.h"

SEXP qwr_summaries(const qw_fold_summary *summaries, R_xlen_t count) {
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"mean", "deviation", ""}));
    double *means = REAL(SET_VECTOR_ELT(out, 0, Rf_allocVector(REALSXP, count)));
    double *deviations = REAL(SET_VECTOR_ELT(out, 1, Rf_allocVector(REALSXP, count)));
    for (R_xlen_t i = 0; i < count; i++) {
        means[i] = summaries[i].mean;
        deviations[i] = summaries[i].deviation;
    }
    UNPROTECT(1);
    return out;
}

/* `values` has a row for each fold and a column for each result. */
SEXP qwr_summarise_folds(SEXP values) {
    const int n_folds = Rf_nrows(values), count = Rf_ncols(values);
    qw_fold_summary *summaries = (qw_fold_summary *)R_alloc((size_t)count + 1, sizeof *summaries);
    for (R_xlen_t i = 0; i < count; i++)
        summaries[i] = qw_summarise_folds(REAL_RO(values) + i * n_folds, n_folds);
    return qwr_summaries(summaries, count);
}

/* Trains a round of each trainer, which has its count in `n_sets`. Gives the first one's metrics,
 * and their values from `first_set` on: set after set, and trainer after trainer. */
SEXP qwr_step_folds(SEXP handles, SEXP first_set, SEXP n_sets) {
    const int32_t count = Rf_length(handles), first = Rf_asInteger(first_set);
    qw_trainer **trainers = (qw_trainer **)R_alloc((size_t)count, sizeof *trainers);
    R_xlen_t n_values = 0;
    for (int32_t i = 0; i < count; i++) {
        trainers[i] = qwr_object(VECTOR_ELT(handles, i), QWR_TRAINER);
        if (INTEGER(n_sets)[i] > first)
            n_values += (R_xlen_t)(INTEGER(n_sets)[i] - first) * qw_trainer_n_metrics(trainers[i]);
    }
    SEXP values = PROTECT(Rf_allocVector(REALSXP, n_values));
    double *metrics = n_values ? REAL(values) : NULL;
    QWR_RUN(qw_trainer_step_folds(trainers, count, first, metrics, NULL, err));
    SEXP out = qwr_trainer_metrics(trainers[0], values);
    UNPROTECT(1);
    return out;
}

/* The members of a scoreboard. */
enum { HIGHER_BETTER, CAN_STOP, MIN_DELTA, PATIENCE, BEST_VALUE, BEST_ROUND, IS_STALLED };

/* The scoreboard after `n_rounds` more rounds, whose `values` follow one another. */
SEXP qwr_watch_metrics(SEXP board, SEXP values, SEXP first_round, SEXP n_rounds) {
    SEXP out = PROTECT(Rf_duplicate(board));
    const int32_t count = Rf_length(VECTOR_ELT(out, BEST_VALUE));
    const int32_t patience = Rf_asInteger(VECTOR_ELT(out, PATIENCE));
    double *best_values = REAL(VECTOR_ELT(out, BEST_VALUE));
    int *best_rounds = INTEGER(VECTOR_ELT(out, BEST_ROUND));
    bool is_stalled = false;
    for (int32_t i = 0; i < count; i++) {
        qw_watched_metric metric = {.min_delta = Rf_asReal(VECTOR_ELT(out, MIN_DELTA)),
                                    .best_value = best_values[i],
                                    .best_round = best_rounds[i],
                                    .higher_is_better = LOGICAL(VECTOR_ELT(out, HIGHER_BETTER))[i],
                                    .can_stop = LOGICAL(VECTOR_ELT(out, CAN_STOP))[i]};
        for (int32_t n_done = 0; n_done < Rf_asInteger(n_rounds); n_done++) {
            const int32_t round = Rf_asInteger(first_round) + n_done;
            metric.value = REAL_RO(values)[(R_xlen_t)n_done * count + i];
            is_stalled |= qw_watch_metrics(&metric, 1, round, patience, false) >= 0;
        }
        best_values[i] = metric.best_value;
        best_rounds[i] = metric.best_round;
    }
    SET_VECTOR_ELT(out, IS_STALLED, Rf_ScalarLogical(is_stalled));
    UNPROTECT(1);
    return out;
}
