/* A whole run: rounds, their reports, and early stopping. */
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "train/stopping.h"

typedef struct run_state {
    qw_trainer *trainer;
    qw_stopping stopping;
    double *values; /* of one set */
} run_state;

/* The callback may add sets, or change the metrics. */
static qw_status make_room(run_state *run, qw_error *err) {
    if (run->stopping.n_metrics != run->trainer->n_metrics)
        QW_CHECK(QW_RESIZE(&run->values, run->trainer->n_metrics, err));
    return qw_stopping_follow(&run->stopping, run->trainer, err);
}

static void report(const run_state *run, int32_t set, int32_t round) {
    char name[32] = "training";
    if (set > 0) (void)snprintf(name, sizeof name, "valid_%d", set);
    for (int32_t i = 0; i < run->stopping.n_metrics; i++) {
        char value[QW_NUMBER_BYTES];
        qw_format_double(value, run->values[i], 6);
        qw_log(run->trainer->params->verbosity, QW_LOG_INFO, "Iteration:%d, %s %s : %s", round,
               name, run->trainer->metrics[i].name, value);
    }
}

/* New rounds have to beat the model that the run starts from. */
static qw_status watch_start(run_state *run, qw_error *err) {
    qw_trainer *trainer = run->trainer;
    const int32_t round = qw_model_describe(trainer->model).n_rounds;
    QW_CHECK(make_room(run, err));
    for (int32_t set = 1; set < run->stopping.n_sets && round > 0; set++) {
        if (!qw_stopping_watches(trainer, set)) continue;
        QW_CHECK(qw_trainer_evaluate(trainer, set, run->values, err));
        qw_stopping_take(&run->stopping, trainer, set, run->values);
    }
    qw_stopping_judge(&run->stopping, trainer, round, false);
    return QW_OK;
}

/* Ranks may differ in what they print, but must evaluate together. */
static bool is_reported(const qw_trainer *trainer, int32_t round) {
    const qw_params *params = trainer->params;
    return params->verbosity >= QW_LOG_INFO && round % params->metric_freq == 0;
}

static qw_status assess(run_state *run, int32_t round, qw_error *err) {
    qw_trainer *trainer = run->trainer;
    QW_CHECK(make_room(run, err));
    for (int32_t set = !trainer->params->is_provide_training_metric; set < run->stopping.n_sets;
         set++) {
        if (!qw_stopping_watches(trainer, set) && !is_reported(trainer, round) && !trainer->cluster)
            continue;
        QW_CHECK(qw_trainer_evaluate(trainer, set, run->values, err));
        if (is_reported(trainer, round)) report(run, set, round);
        if (qw_stopping_watches(trainer, set))
            qw_stopping_take(&run->stopping, trainer, set, run->values);
    }
    qw_stopping_judge(&run->stopping, trainer, round, false);
    return QW_OK;
}

static qw_status stop_early(const run_state *run, int32_t round, qw_error *err) {
    qw_log(run->trainer->params->verbosity, QW_LOG_INFO,
           "Early stopping at iteration %d, the best iteration round is %d", round,
           run->stopping.best_round);
    QW_CHECK(qw_trainer_refresh(run->trainer, err));
    const int32_t n_rounds = qw_trainer_n_rounds(run->trainer);
    return qw_trainer_remove_rounds(run->trainer, n_rounds - run->stopping.best_round, err);
}

/* For a run that has no more rounds. It has not stopped early if its last is its best. */
static qw_status keep_best(run_state *run, qw_error *err) {
    const int32_t round = qw_model_describe(run->trainer->model).n_rounds;
    qw_stopping_judge(&run->stopping, run->trainer, round, true);
    if (run->stopping.best_round >= round) run->stopping.best_round = 0;
    return run->stopping.best_round ? stop_early(run, round, err) : QW_OK;
}

static qw_status train(run_state *run, qw_round_fn *on_round, void *context, qw_error *err) {
    qw_trainer *trainer = run->trainer;
    const double start = qw_seconds();
    QW_CHECK(watch_start(run, err));
    for (int32_t n_done = 0; n_done < trainer->params->num_iterations; n_done++) {
        const qw_round_request request = {NULL, n_done, trainer->params->num_iterations};
        bool no_split = false;
        const int32_t n_before = qw_model_describe(trainer->model).n_rounds;
        QW_CHECK(qw_trainer_round(trainer, &request, &no_split, err));
        const int32_t round = qw_trainer_n_rounds(trainer);
        if (round == n_before) break;
        QW_CHECK(assess(run, round, err));
        char seconds[QW_NUMBER_BYTES];
        qw_format_double(seconds, qw_seconds() - start, 6);
        qw_log(trainer->params->verbosity, QW_LOG_INFO, "%s seconds elapsed, finished iteration %d",
               seconds, round);
        const bool goes_on = !on_round || on_round(context, trainer, round);
        const bool is_last = n_done + 1 == trainer->params->num_iterations;
        if (run->stopping.best_round)
            return is_last ? keep_best(run, err) : stop_early(run, round, err);
        if (!goes_on) return QW_OK;
        if (no_split) break;
    }
    return keep_best(run, err);
}

qw_status qw_trainer_run(qw_trainer *trainer, qw_round_fn *on_round, void *context,
                         int32_t *best_round, qw_error *err) {
    if (best_round) *best_round = 0;
    QW_CHECK(qw_trainer_check(trainer, err));
    qw_stopping_advise(trainer);
    run_state run = {.trainer = trainer};
    qw_status status = train(&run, on_round, context, err);
    if (status == QW_OK) status = qw_trainer_fit_baseline(trainer, 0, err);
    if (status == QW_OK && best_round) *best_round = run.stopping.best_round;
    qw_free(run.stopping.metrics);
    qw_free(run.values);
    return status;
}

qw_status qw_trainer_step(qw_trainer *trainer, int32_t first_set, double *metrics,
                          int32_t *n_rounds, qw_error *err) {
    qw_progress_postpone();
    QW_CHECK(qw_trainer_check(trainer, err));
    QW_CHECK(qw_trainer_round(trainer, &(qw_round_request){0}, NULL, err));
    if (n_rounds) *n_rounds = qw_trainer_n_rounds(trainer);
    for (int32_t set = first_set; set < trainer->n_sets; set++) {
        QW_CHECK(qw_trainer_evaluate(trainer, set, metrics, err));
        if (metrics) metrics += trainer->n_metrics;
    }
    return QW_OK;
}
