/* Many trainings, or many cross-validations, in one call of the library. */
#include <string.h>

#include "bridge.h"

/* The members of a trial's list. */
enum { NUMBER, PARAMS, SETS };

typedef struct search {
    qw_trial *trials;
    qw_trial_result *results;
    int32_t count;
} search;

static SEXP take_model(qw_trial_model *own) {
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"handle", "device", ""}));
    qwr_hold(SET_VECTOR_ELT(out, 0, qwr_handle(QWR_MODEL)), own->model);
    own->model = NULL;
    SET_VECTOR_ELT(out, 1, Rf_ScalarString(qwr_utf8(own->device)));
    UNPROTECT(1);
    return out;
}

static SEXP take_result(const qw_trial *trial, const qw_trial_result *result) {
    const R_xlen_t n_measured = trial->n_sets - !trial->measures_training;
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"metrics", "n_rounds", "models", ""}));
    SEXP values =
        PROTECT(qwr_summaries(result->values, n_measured * result->n_metrics * result->n_reports));
    SET_VECTOR_ELT(out, 0, qwr_metrics(result->metrics, result->n_metrics, values));
    SEXP n_rounds =
        SET_VECTOR_ELT(out, 1, Rf_allocMatrix(INTSXP, trial->n_folds, result->n_reports));
    for (R_xlen_t i = 0; i < XLENGTH(n_rounds); i++) INTEGER(n_rounds)[i] = result->n_rounds[i];
    SEXP models = SET_VECTOR_ELT(out, 2, Rf_allocVector(VECSXP, result->n_models));
    for (int32_t i = 0; i < result->n_models; i++)
        SET_VECTOR_ELT(models, i, take_model(&result->models[i]));
    UNPROTECT(2);
    return out;
}

static SEXP run(void *context) {
    const search *self = context;
    const bool has_folds = self->trials[0].n_folds > 1;
    QWR_RUN(
        (has_folds ? qw_cv_many : qw_train_many)(self->trials, self->count, self->results, err));
    SEXP out = PROTECT(Rf_allocVector(VECSXP, self->count));
    for (int32_t i = 0; i < self->count; i++)
        SET_VECTOR_ELT(out, i, take_result(&self->trials[i], &self->results[i]));
    UNPROTECT(1);
    return out;
}

static void free_results(void *context) {
    const search *self = context;
    qw_trial_results_free(self->results, self->count);
}

/* Each trial's sets are fold after fold. There is at least one trial. */
SEXP qwr_run_trials(SEXP trials, SEXP n_folds, SEXP measures_training, SEXP keeps_models) {
    search self = {.count = Rf_length(trials)};
    self.trials = (qw_trial *)R_alloc((size_t)self.count, sizeof *self.trials);
    self.results = (qw_trial_result *)R_alloc((size_t)self.count, sizeof *self.results);
    memset(self.results, 0, (size_t)self.count * sizeof *self.results);
    for (int32_t i = 0; i < self.count; i++) {
        SEXP trial = VECTOR_ELT(trials, i), handles = VECTOR_ELT(trial, SETS);
        qw_dataset **sets = (qw_dataset **)R_alloc((size_t)XLENGTH(handles), sizeof *sets);
        for (R_xlen_t set = 0; set < XLENGTH(handles); set++)
            sets[set] = qwr_object(VECTOR_ELT(handles, set), QWR_DATASET);
        self.trials[i] = (qw_trial){.params = qwr_text(VECTOR_ELT(trial, PARAMS)),
                                    .sets = sets,
                                    .n_sets = Rf_length(handles) / Rf_asInteger(n_folds),
                                    .n_folds = Rf_asInteger(n_folds),
                                    .number = Rf_asInteger(VECTOR_ELT(trial, NUMBER)),
                                    .measures_training = Rf_asLogical(measures_training),
                                    .discards_models = !Rf_asLogical(keeps_models),
                                    .keeps_history = true};
    }
    return R_ExecWithCleanup(run, &self, free_results, &self);
}
