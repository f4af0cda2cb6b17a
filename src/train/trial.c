#include "train/trial.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/folds.h"
#include "train/stopping.h"

/* ---- Planning ------------------------------------------------------------------------------- */

static qw_status check_shape(const qw_trial_run *run, qw_error *err) {
    const qw_trial *trial = run->trial;
    if (!trial->sets || trial->n_sets < 1 || trial->n_folds < 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It needs sets, and n_sets and n_folds of 1 or more");
    if (!run->is_cv && trial->n_folds > 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "It has %d folds, which is for qw_cv_many()",
                       trial->n_folds);
    return QW_OK;
}

static int32_t first_measured_set(const qw_trial *trial) {
    return !trial->measures_training;
}

/* Whether it measures every iteration, and its models keep the rounds after the best. */
static bool has_all_rounds(const qw_trial_run *run) {
    return run->is_cv || run->trial->keeps_history;
}

static int32_t count_values(const qw_trial_run *run) {
    return (run->trial->n_sets - first_measured_set(run->trial)) * run->trainers[0]->n_metrics;
}

qw_status qw_trial_plan(qw_trial_run *run, qw_error *err) {
    const qw_trial *trial = run->trial;
    QW_CHECK(check_shape(run, err));
    QW_CHECK(QW_CALLOC(&run->trainers, trial->n_folds, err));
    for (int64_t i = 0; i < trial->n_folds; i++)
        QW_CHECK(qw_trainer_plan(trial->sets + i * trial->n_sets, trial->n_sets, trial->params,
                                 &run->trainers[i], err));
    if (qw_stops_early(run->trainers[0]->params) && count_values(run) == 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "For early stopping, at least one dataset and eval metric is required for "
                       "evaluation");
    return QW_OK;
}

void qw_trial_free_trainers(qw_trial_run *run) {
    for (int32_t i = 0; run->trainers && i < run->trial->n_folds; i++)
        qw_trainer_free(run->trainers[i]);
    qw_free((void *)run->trainers);
    run->trainers = NULL;
}

/* ---- Training ------------------------------------------------------------------------------- */

/* An iteration in which no tree can split adds no round, so the two are counted apart. */
typedef struct course {
    qw_trial_run *run;
    qw_folds folds;
    int32_t n_threads;
    int32_t n_values; /* metrics, over the measured sets */
    double *measured; /* fold after fold */
    double *of_folds; /* one of the values */
    double *means;
    qw_stopping stopping;

    /* For each iteration that was measured. */
    int32_t n_reports;
    qw_fold_summary *summaries;
    size_t summary_capacity;
    int32_t *n_rounds; /* of each fold */
    size_t round_capacity;
} course;

static qw_status allocate(course *self, qw_error *err) {
    QW_CHECK(QW_MALLOC(&self->measured, (int64_t)self->folds.count * self->n_values, err));
    QW_CHECK(QW_MALLOC(&self->of_folds, self->folds.count, err));
    QW_CHECK(QW_MALLOC(&self->means, self->n_values, err));
    return qw_stopping_follow(&self->stopping, self->folds.trainers[0], err);
}

static qw_status begin(course *self, bool is_alone, qw_error *err) {
    qw_trainer *first = self->folds.trainers[0];
    QW_CHECK(qw_trainer_gate(first, allocate(self, err), err));
    QW_CHECK(qw_folds_share_threads(self->folds, self->n_threads, err));
    for (int32_t i = 0; i < self->folds.count; i++) {
        self->folds.trainers[i]->waits_for_memory = !is_alone;
        QW_CHECK(qw_trainer_begin(self->folds.trainers[i], err));
    }
    qw_stopping_advise(first);
    self->run->has_begun = true;
    return QW_OK;
}

/* More threads mean working out the scores again, which would round those of DART differently. */
static qw_status take_spare_threads(course *self, qw_error *err) {
    const qw_params *params = self->folds.trainers[0]->params;
    const int32_t n_offered = self->run->n_threads;
    if (n_offered < 2 * self->n_threads || params->boosting == QW_BOOSTING_DART ||
        self->run->n_done > params->num_iterations / 4 * 3)
        return QW_OK;
    self->n_threads = n_offered;
    return qw_folds_share_threads(self->folds, n_offered, err);
}

static qw_status make_room(course *self, qw_error *err) {
    const int64_t count = (int64_t)self->n_reports + 1;
    QW_CHECK(QW_RESERVE(&self->summaries, &self->summary_capacity, count * self->n_values, err));
    return QW_RESERVE(&self->n_rounds, &self->round_capacity, count * self->folds.count, err);
}

static qw_status step_and_measure(course *self, qw_error *err) {
    const qw_trainer *first = self->folds.trainers[0];
    const int32_t first_set = first_measured_set(self->run->trial);
    const int64_t report = self->n_reports;
    QW_CHECK(qw_trainer_gate(self->folds.trainers[0], make_room(self, err), err));
    QW_CHECK(qw_folds_step(self->folds, first_set, self->measured,
                           self->n_rounds + report * self->folds.count, err));
    for (int32_t i = 0; i < self->n_values; i++) {
        for (int64_t fold = 0; fold < self->folds.count; fold++)
            self->of_folds[fold] = self->measured[fold * self->n_values + i];
        const qw_fold_summary summary = qw_summarise_folds(self->of_folds, self->folds.count);
        self->summaries[report * self->n_values + i] = summary;
        self->means[i] = summary.mean;
    }
    self->n_reports++;
    for (int32_t set = 1; set < first->n_sets; set++)
        if (qw_stopping_watches(first, set))
            qw_stopping_take(&self->stopping, first, set,
                             self->means + (int64_t)(set - first_set) * first->n_metrics);
    qw_stopping_judge(&self->stopping, first, self->n_reports,
                      self->run->n_done + 1 == first->params->num_iterations);
    return QW_OK;
}

/* `*best` is the best iteration, or 0. */
static qw_status iterate(course *self, int32_t *best, qw_error *err) {
    qw_trial_run *run = self->run;
    const qw_trainer *first = self->folds.trainers[0];
    const int32_t n_wanted = first->params->num_iterations;
    /* The rounding of DART's metrics depends on how often they are taken. */
    const bool measures_all = has_all_rounds(run) || qw_stops_early(first->params) ||
                              first->params->boosting == QW_BOOSTING_DART;
    for (; run->n_done < n_wanted && !self->stopping.best_round; run->n_done++) {
        QW_CHECK(take_spare_threads(self, err));
        if (measures_all || run->n_done == n_wanted - 1)
            QW_CHECK(step_and_measure(self, err));
        else
            QW_CHECK(qw_folds_step(self->folds, first->n_sets, NULL, NULL, err));
    }
    *best = self->stopping.best_round;
    return QW_OK;
}

/* ---- Results -------------------------------------------------------------------------------- */

void qw_trial_results_free(qw_trial_result *results, int32_t count) {
    for (int32_t i = 0; results && i < count; i++) {
        qw_trial_result *result = &results[i];
        for (int32_t fold = 0; fold < result->n_models; fold++) {
            qw_model_free(result->models[fold].model);
            qw_free((void *)result->models[fold].device);
        }
        for (int32_t metric = 0; metric < result->n_metrics; metric++)
            qw_free((void *)result->metrics[metric].name);
        qw_free(result->models);
        qw_free(result->metrics);
        qw_free(result->values);
        qw_free(result->n_rounds);
        *result = (qw_trial_result){0};
    }
}

static qw_status report_metrics(const course *self, qw_trial_result *out, qw_error *err) {
    const qw_trainer *first = self->folds.trainers[0];
    QW_CHECK(QW_CALLOC(&out->metrics, first->n_metrics, err));
    out->n_metrics = first->n_metrics;
    for (int32_t i = 0; i < first->n_metrics; i++) {
        out->metrics[i].higher_is_better = first->metrics[i].higher_is_better;
        QW_CHECK(qw_string_copy((char **)&out->metrics[i].name, first->metrics[i].name, err));
    }
    const bool keeps_history = self->run->trial->keeps_history;
    const int32_t end =
        out->best_iteration && !keeps_history ? out->best_iteration : self->n_reports;
    out->n_reports = has_all_rounds(self->run) ? end : QW_MIN(end, 1);
    if (end && keeps_history)
        QW_CHECK(
            QW_DUPLICATE(&out->n_rounds, self->n_rounds, (int64_t)end * self->folds.count, err));
    if (end == 0 || self->n_values == 0) return QW_OK;
    return QW_DUPLICATE(&out->values,
                        self->summaries + (int64_t)(end - out->n_reports) * self->n_values,
                        (int64_t)out->n_reports * self->n_values, err);
}

static int32_t best_round_of(const course *self, int32_t best_iteration, int32_t fold) {
    return best_iteration ? self->n_rounds[(best_iteration - 1LL) * self->folds.count + fold] : 0;
}

static qw_status fit_baselines(const course *self, int32_t best_iteration, qw_error *err) {
    for (int32_t i = 0; i < self->folds.count && !self->run->trial->discards_models; i++)
        QW_CHECK(qw_trainer_fit_baseline(self->folds.trainers[i],
                                         best_round_of(self, best_iteration, i), err));
    return QW_OK;
}

static qw_status report_models(const course *self, qw_trial_result *out, qw_error *err) {
    if (self->run->trial->discards_models) return QW_OK;
    QW_CHECK(QW_CALLOC(&out->models, self->folds.count, err));
    out->n_models = self->folds.count;
    for (int32_t i = 0; i < out->n_models; i++) {
        qw_trainer *trainer = self->folds.trainers[i];
        qw_trial_model *own = &out->models[i];
        own->best_round = best_round_of(self, out->best_iteration, i);
        QW_CHECK(qw_string_copy((char **)&own->device, qw_trainer_device(trainer), err));
        if (has_all_rounds(self->run) || !own->best_round ||
            own->best_round == qw_trainer_n_rounds(trainer))
            own->model = qw_trainer_model(trainer);
        else
            QW_CHECK(
                qw_model_copy(trainer->model, (qw_rounds){0, own->best_round}, &own->model, err));
    }
    return QW_OK;
}

qw_status qw_trial_train(qw_trial_run *run, bool is_alone, qw_trial_result *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_trial_result result = {0};
    course self = {.run = run,
                   .folds = {run->trainers, run->trial->n_folds},
                   .n_threads = run->n_threads,
                   .n_values = count_values(run)};
    run->n_done = 0;
    QW_TRY(begin(&self, is_alone, err));
    QW_TRY(iterate(&self, &result.best_iteration, err));
    QW_TRY(fit_baselines(&self, result.best_iteration, err));
    QW_TRY(qw_trainer_gate(run->trainers[0], report_metrics(&self, &result, err), err));
    QW_TRY(qw_trainer_gate(run->trainers[0], report_models(&self, &result, err), err));
    *out = result;
done:
    if (status != QW_OK) qw_trial_results_free(&result, 1);
    qw_trial_free_trainers(run);
    qw_free(self.n_rounds);
    qw_free(self.summaries);
    qw_free(self.stopping.metrics);
    qw_free(self.means);
    qw_free(self.of_folds);
    qw_free(self.measured);
    return status;
}
