/* A whole run: rounds, their reports, and early stopping. */
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "train/trainer.h"

/* The best value so far of one metric on one set, as a number that should be high. */
typedef struct best_value {
    double merit;
    int32_t round; /* 0 while it has only been NaN */
} best_value;

typedef struct run_state {
    qw_trainer *trainer;
    int32_t n_sets; /* the callback may add sets, or change the metrics */
    int32_t n_metrics;
    best_value *bests; /* set after set */
    double *values;
    int32_t best_round; /* set when the run should stop */
} run_state;

static bool stops_early(const qw_params *params) {
    return params->early_stopping_round > 0 && params->boosting != QW_BOOSTING_DART;
}

static qw_status make_room(run_state *run, qw_error *err) {
    const qw_trainer *trainer = run->trainer;
    if (run->n_metrics != trainer->n_metrics) run->n_sets = 0;
    if (run->n_sets == trainer->n_sets) return QW_OK;
    run->n_metrics = trainer->n_metrics;
    QW_CHECK(QW_RESIZE(&run->values, run->n_metrics, err));
    QW_CHECK(QW_RESIZE(&run->bests, trainer->n_sets * run->n_metrics, err));
    for (int32_t i = run->n_sets * run->n_metrics; i < trainer->n_sets * run->n_metrics; i++)
        run->bests[i] = (best_value){0};
    run->n_sets = trainer->n_sets;
    return QW_OK;
}

static void report(const run_state *run, int32_t set, int32_t round) {
    char name[32] = "training";
    if (set > 0) (void)snprintf(name, sizeof name, "valid_%d", set);
    for (int32_t i = 0; i < run->n_metrics; i++) {
        char value[QW_NUMBER_BYTES];
        qw_format_double(value, run->values[i], 6);
        qw_log(run->trainer->params->verbosity, QW_LOG_INFO, "Iteration:%d, %s %s : %s", round,
               name, run->trainer->metrics[i].name, value);
    }
}

static void watch(run_state *run, int32_t set, int32_t round) {
    const qw_params *params = run->trainer->params;
    const int32_t n_watched =
        params->first_metric_only ? QW_MIN(run->n_metrics, 1) : run->n_metrics;
    for (int32_t i = 0; i < n_watched && !run->best_round; i++) {
        best_value *best = &run->bests[set * run->n_metrics + i];
        const double merit =
            run->trainer->metrics[i].higher_is_better ? run->values[i] : -run->values[i];
        if (!isnan(merit) &&
            (best->round == 0 || merit > best->merit + params->early_stopping_min_delta))
            *best = (best_value){merit, round};
        if (round - best->round >= params->early_stopping_round) run->best_round = best->round;
    }
}

static bool is_watched(const qw_trainer *trainer, int32_t set) {
    return set > 0 && stops_early(trainer->params) &&
           trainer->sets[set]->dataset != trainer->sets[0]->dataset;
}

/* New rounds have to beat the model that the run starts from. */
static qw_status watch_start(run_state *run, qw_error *err) {
    qw_trainer *trainer = run->trainer;
    const int32_t round = qw_model_describe(trainer->model).n_rounds;
    QW_CHECK(make_room(run, err));
    for (int32_t set = 1; set < run->n_sets && round > 0; set++) {
        if (!is_watched(trainer, set)) continue;
        QW_CHECK(qw_trainer_evaluate(trainer, set, run->values, err));
        watch(run, set, round);
    }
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
    for (int32_t set = !trainer->params->is_provide_training_metric; set < run->n_sets; set++) {
        if (!is_watched(trainer, set) && !is_reported(trainer, round) && !trainer->cluster)
            continue;
        QW_CHECK(qw_trainer_evaluate(trainer, set, run->values, err));
        if (is_reported(trainer, round)) report(run, set, round);
        if (is_watched(trainer, set)) watch(run, set, round);
    }
    return QW_OK;
}

static void advise(const qw_trainer *trainer) {
    const qw_params *params = trainer->params;
    if (params->early_stopping_round <= 0) return;
    if (!stops_early(params))
        qw_log(params->verbosity, QW_LOG_WARNING, "Early stopping is not available in dart mode");
    else if (trainer->n_sets == 1 || trainer->n_metrics == 0)
        qw_log(params->verbosity, QW_LOG_WARNING,
               "early_stopping_round has no effect without a validation set and a metric");
}

static qw_status stop_early(const run_state *run, int32_t round, qw_error *err) {
    qw_log(run->trainer->params->verbosity, QW_LOG_INFO,
           "Early stopping at iteration %d, the best iteration round is %d", round,
           run->best_round);
    QW_CHECK(qw_trainer_refresh(run->trainer, err));
    const int32_t n_rounds = qw_trainer_n_rounds(run->trainer);
    return qw_trainer_remove_rounds(run->trainer, n_rounds - run->best_round, err);
}

/* A run that ends before its patience does keeps the best round of the first metric with one. */
static qw_status keep_best(run_state *run, qw_error *err) {
    if (!stops_early(run->trainer->params)) return QW_OK;
    int32_t best_round = 0;
    for (int32_t i = 0; i < run->n_sets * run->n_metrics && !best_round; i++)
        best_round = run->bests[i].round;
    const int32_t round = qw_model_describe(run->trainer->model).n_rounds;
    if (best_round == 0 || best_round >= round) return QW_OK;
    run->best_round = best_round;
    return stop_early(run, round, err);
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
        if (run->best_round) return stop_early(run, round, err);
        if (!goes_on) return QW_OK;
        if (no_split) break;
    }
    return keep_best(run, err);
}

qw_status qw_trainer_run(qw_trainer *trainer, qw_round_fn *on_round, void *context,
                         int32_t *best_round, qw_error *err) {
    if (best_round) *best_round = 0;
    QW_CHECK(qw_trainer_check(trainer, err));
    advise(trainer);
    run_state run = {.trainer = trainer};
    const qw_status status = train(&run, on_round, context, err);
    if (status == QW_OK && best_round) *best_round = run.best_round;
    qw_free(run.bests);
    qw_free(run.values);
    return status;
}

qw_status qw_trainer_step(qw_trainer *trainer, int32_t first_set, double *metrics,
                          int32_t *n_rounds, qw_error *err) {
    qw_progress_postpone();
    QW_CHECK(qw_trainer_update(trainer, NULL, err));
    if (n_rounds) *n_rounds = qw_trainer_n_rounds(trainer);
    for (int32_t set = first_set; set < trainer->n_sets; set++) {
        QW_CHECK(qw_trainer_evaluate(trainer, set, metrics, err));
        if (metrics) metrics += trainer->n_metrics;
    }
    return QW_OK;
}
