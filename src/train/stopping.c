#include "train/stopping.h"

#include "base/log.h"
#include "base/memory.h"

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
    QW_CHECK(QW_RESIZE(&stopping->metrics, trainer->n_sets * n_metrics, err));
    for (int32_t i = stopping->n_sets * n_metrics; i < trainer->n_sets * n_metrics; i++)
        stopping->metrics[i] = (qw_watched_metric){.value = NAN};
    stopping->n_sets = trainer->n_sets;
    return QW_OK;
}

static bool has_improved(const qw_watched_metric *metric) {
    if (metric->best_round == 0) return !isnan(metric->value);
    return metric->higher_is_better ? metric->value > metric->best_value + metric->min_delta
                                    : metric->value < metric->best_value - metric->min_delta;
}

int32_t qw_watch_metrics(qw_watched_metric *metrics, int32_t count, int32_t round, int32_t patience,
                         bool is_last) {
    int32_t decisive = -1;
    for (int32_t i = 0; metrics && i < count; i++) {
        qw_watched_metric *metric = &metrics[i];
        if (has_improved(metric)) {
            metric->best_value = metric->value;
            metric->best_round = round;
        }
        if (decisive < 0 && metric->can_stop && metric->best_round &&
            (is_last || (int64_t)round - metric->best_round >= patience))
            decisive = i;
    }
    return decisive;
}

void qw_stopping_take(qw_stopping *stopping, const qw_trainer *trainer, int32_t set,
                      const double *values) {
    for (int32_t i = 0; i < stopping->n_metrics; i++) {
        qw_watched_metric *metric = &stopping->metrics[set * stopping->n_metrics + i];
        metric->value = values[i];
        metric->min_delta = trainer->params->early_stopping_min_delta;
        metric->higher_is_better = trainer->metrics[i].higher_is_better;
        metric->can_stop = i == 0 || !trainer->params->first_metric_only;
    }
}

void qw_stopping_judge(qw_stopping *stopping, const qw_trainer *trainer, int32_t round,
                       bool is_last) {
    if (!qw_stops_early(trainer->params)) return;
    const int32_t decisive =
        qw_watch_metrics(stopping->metrics, stopping->n_sets * stopping->n_metrics, round,
                         trainer->params->early_stopping_round, is_last);
    if (decisive >= 0) stopping->best_round = stopping->metrics[decisive].best_round;
}
