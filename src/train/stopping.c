#include "train/stopping.h"

#include "base/log.h"
#include "base/memory.h"

/* The best value so far of one metric on one set, as a number that should be high. */
typedef struct qw_best_value {
    double merit;
    int32_t round; /* 0 while it has only been NaN */
} qw_best_value;

bool qw_stops_early(const qw_params *params) {
    return params->early_stopping_round > 0 && params->boosting != QW_BOOSTING_DART;
}

bool qw_stopping_watches(const qw_trainer *trainer, int32_t set) {
    return set > 0 && qw_stops_early(trainer->params) &&
           trainer->sets[set]->dataset != trainer->sets[0]->dataset;
}

void qw_stopping_advise(const qw_trainer *trainer) {
    const qw_params *params = trainer->params;
    if (params->early_stopping_round <= 0) return;
    if (!qw_stops_early(params))
        qw_log(params->verbosity, QW_LOG_WARNING, "Early stopping is not available in dart mode");
    else if (trainer->n_sets == 1 || trainer->n_metrics == 0)
        qw_log(params->verbosity, QW_LOG_WARNING,
               "early_stopping_round has no effect without a validation set and a metric");
}

qw_status qw_stopping_follow(qw_stopping *stopping, const qw_trainer *trainer, qw_error *err) {
    const int32_t n_metrics = trainer->n_metrics;
    if (stopping->n_metrics != n_metrics) stopping->n_sets = 0;
    if (stopping->n_sets == trainer->n_sets) return QW_OK;
    stopping->n_metrics = n_metrics;
    QW_CHECK(QW_RESIZE(&stopping->bests, trainer->n_sets * n_metrics, err));
    for (int32_t i = stopping->n_sets * n_metrics; i < trainer->n_sets * n_metrics; i++)
        stopping->bests[i] = (qw_best_value){0};
    stopping->n_sets = trainer->n_sets;
    return QW_OK;
}

void qw_stopping_watch(qw_stopping *stopping, const qw_trainer *trainer, int32_t set,
                       const double *values, int32_t round) {
    const qw_params *params = trainer->params;
    const int32_t n_watched =
        params->first_metric_only ? QW_MIN(stopping->n_metrics, 1) : stopping->n_metrics;
    for (int32_t i = 0; i < n_watched && !stopping->best_round; i++) {
        qw_best_value *best = &stopping->bests[set * stopping->n_metrics + i];
        const double merit = trainer->metrics[i].higher_is_better ? values[i] : -values[i];
        if (!isnan(merit) &&
            (best->round == 0 || merit > best->merit + params->early_stopping_min_delta))
            *best = (qw_best_value){merit, round};
        if (round - best->round >= params->early_stopping_round) stopping->best_round = best->round;
    }
}

int32_t qw_stopping_best_so_far(const qw_stopping *stopping) {
    for (int32_t i = 0; i < stopping->n_sets * stopping->n_metrics; i++)
        if (stopping->bests[i].round) return stopping->bests[i].round;
    return 0;
}
